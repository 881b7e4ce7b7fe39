// Products with few rows, whose time goes in reading the right matrix. Each element of it is used by one
// thread, so it goes straight to registers. A block takes only a few columns, so that there are many blocks,
// and most of its threads are spread along the depth.
#include "sinter/codegen/cuda/schedule/panel.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int threads_across = 4;
constexpr int threads_deep = 64;
// The loads of the right matrix that a thread has in flight.
constexpr int vectors_at_a_time = 4;

// What one thread takes of the right matrix at a time. Neighbouring threads follow each other along `axis`.
struct Layout {
  explicit Layout(const Product& product) : axis(ProductBlock::contiguous_axis(product, Side::right)) {
    const int lanes = size_of(product.right().dtype()) <= 2 ? 2 * vector_lanes : vector_lanes;
    (axis == Along::depth ? steps : columns) = lanes;
  }

  // The difference in thread number between neighbours along the depth, and how many of them share a warp.
  int stride() const { return axis == Along::depth ? 1 : threads_across; }
  int in_a_warp() const { return warp_size / stride(); }

  Along axis;
  int steps = vectors_at_a_time;
  int columns = vectors_at_a_time;
};

class FewRowsSchedule {
 public:
  FewRowsSchedule(const ProductBlock& block, const Layout& layout)
      : block_(block),
        k_(block.builder()),
        layout_(layout),
        level_(block.thread() / layout.stride() % threads_deep),
        first_column_(
            (layout.axis == Along::depth ? block.thread() / threads_deep : block.thread() % threads_across) *
            layout.columns),
        sums_(k_, {block.size().rows, layout.columns / vector_lanes, vector_lanes}, block.product().dtype()) {
  }

  void emit() const {
    k_.for_each(ceil_div(block_.product().depth(), block_.size().depth),
                [&](const Dim& turn) { add_patch((turn * threads_deep + level_) * layout_.steps); });
    std::vector<PartialSums> parts;
    sums_.for_each([&](int row, const Dim& columns, Value sums) {
      parts.push_back(
          {level_ / layout_.in_a_warp(), row, first_column_ + first_of(columns), sum_over_warp(sums)});
    });
    block_.finish(k_.shared(block_.product().dtype(), block_.finishing_space()), parts,
                  equal(k_.index(level_ % layout_.in_a_warp()), 0));
  }

 private:
  int first_of(const Dim& columns) const {
    return static_cast<int>((columns - k_.lane(vector_lanes)).value());
  }

  Patch fetch(Side side, const Dim& position, int positions, const Dim& step, Along axis) const {
    Patch patch{{}, axis};
    for (int i = 0; i < (axis == Along::depth ? positions : layout_.steps); ++i) {
      patch.vectors.push_back(axis == Along::depth
                                  ? block_.fetch(side, position + i, step, axis, layout_.steps)
                                  : block_.fetch(side, position, step + i, axis, positions));
    }
    return patch;
  }

  void add_patch(const Dim& first_step) const {
    Patch right = fetch(Side::right, first_column_, layout_.columns, first_step, layout_.axis);
    Patch left = fetch(Side::left, 0, block_.size().rows, first_step, Along::depth);
    // Only now, with every load under way, is the first of them waited for.
    for (Value& vector : right.vectors) vector = block_.decode(Side::right, vector);
    for (Value& vector : left.vectors) vector = block_.decode(Side::left, vector);
    for (int step = 0; step < layout_.steps; ++step) {
      sums_.add_outer_product([&](int row) { return left.at(row, step); },
                              [&](const Dim& columns) { return right.across(first_of(columns), step); });
    }
  }

  Value sum_over_warp(Value sums) const {
    std::array<Value, vector_lanes> lanes;
    for (int lane = 0; lane < vector_lanes; ++lane) {
      Value sum = extract(sums, lane, 1);
      for (int mask = layout_.stride(); mask < warp_size; mask *= 2) sum = sum + k_.exchange(sum, mask);
      lanes[lane] = sum;
    }
    return k_.join(lanes);
  }

  const ProductBlock& block_;
  Builder& k_;
  Layout layout_;
  Dim level_;  // this thread's place among those along the depth
  Dim first_column_;
  Tile sums_;
};

}  // namespace

void schedule_few_rows(Frame& frame, const Dim& selected) {
  const Product product(frame);
  const Layout layout(product);
  const ProductBlock::Size size{
      .rows = static_cast<int>(std::clamp<std::int64_t>(product.rows().bounds().high, 1, few_product_rows)),
      .columns = threads_across * layout.columns,
      .depth = threads_deep * layout.steps,
      .slices = threads_deep / layout.in_a_warp(),
      .threads = threads_across * threads_deep};
  ProductBlock::launch(frame, size, selected,
                       [&](const ProductBlock& block) { FewRowsSchedule(block, layout).emit(); });
}

}  // namespace sinter::cuda
