#include "sinter/codegen/cpu/schedule/single_row.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {

using namespace kernel;

namespace {

// Two streams reach the memory's rate. More would only leave fewer tasks to share out.
constexpr int panels_per_task = 2;
// Widening bytes takes so many instructions that the processor no longer looks far enough ahead by itself.
constexpr int prefetched_steps = 32;

}  // namespace

bool SingleRow::suits(const Product& product, const TileShape& tile) {
  const Interval rows = product.rows().bounds();
  return product.convolution() == nullptr && rows.low <= 1 && rows.high >= 1 && product.rows() % 2 != 0 &&
         product.depth().is_static() && product.columns().value() > tile.columns();
}

SingleRow::SingleRow(Frame& frame, const Product& product, const PackedMatrix& packed, const TileShape& tile,
                     std::int64_t run_length)
    : frame_(frame),
      k_(frame.builder()),
      product_(product),
      packed_(packed),
      panel_width_(tile.columns()),
      tile_{1, panels_per_task * tile.vectors, tile.lanes},
      run_length_(run_length),
      sums_(k_.scratch(product.dtype(), tile_.columns())),
      left_(k_, product, packed.interleave(), 1, packed.steps(), tile.lanes) {}

void SingleRow::for_tasks_or(const Dim& count, const Builder::LoopBody& body) const {
  const Dim own = ceil_div(product_.columns(), tile_.columns());
  const Dim is_single = min(product_.rows(), 1) - min(max(product_.rows() - 1, 0), 1);
  k_.for_tasks(is_single * own + (1 - is_single) * count, [&](const Dim& task) {
    k_.if_less(
        0, is_single, [&] { multiply(k_.bounded(task, own)); }, [&] { body(k_.bounded(task, count)); });
  });
}

void SingleRow::prefetch(const Dim& task, const Dim& step) const {
  for (int panel = 0; panel < panels_per_task; ++panel) {
    packed_.prefetch(((task * panels_per_task + panel) * packed_.steps() + step) * panel_width_,
                     panel_width_);
  }
}

void SingleRow::multiply(const Dim& task) const {
  const Dim first_column = task * tile_.columns();
  const Dim last_panel = ceil_div(product_.columns(), panel_width_) - 1;
  const auto weights = [&](const Dim& step, const Dim& columns) {
    const Dim panel =
        min(task * panels_per_task + columns / panel_width_, last_panel);  // an odd one is repeated
    return packed_.load(panel, step, columns % panel_width_);
  };
  const BroadcastBlock::Reader left = left_.open(0, 0, 1, 0, packed_.steps());
  const Value nothing = k_.splat(k_.constant(product_.dtype(), -0.0), tile_.lanes);
  for_vectors(k_, tile_.columns(), tile_.lanes,
              [&](const Dim& columns, const Lanes& lanes) { k_.store(sums_, columns, nothing, lanes); });
  // An empty product still takes one run, which writes its zeros.
  k_.for_each(max(ceil_div(packed_.steps(), run_length_), 1), [&](const Dim& run) {
    const Tile tile(k_, tile_, product_.dtype());
    k_.for_each(min(packed_.steps() - run * run_length_, run_length_), [&](const Dim& offset) {
      const Dim step = run * run_length_ + offset;
      if (size_of(product_.right().dtype()) * packed_.interleave() == 1)
        prefetch(task, step + prefetched_steps);
      tile.add_outer_product([&](int) { return left(0, step); },
                             [&](const Dim& columns) { return weights(step, columns); });
    });
    tile.for_each([&](int, const Dim& columns, Value sums) {
      k_.store(sums_, columns, k_.load(sums_, columns, {tile_.lanes}) + sums, {tile_.lanes});
    });
  });
  for_masked_vectors(k_, part_length(product_.columns(), first_column, tile_.columns()), tile_.lanes,
                     may_leave_remainder(product_.columns(), tile_.lanes),
                     [&](const Dim& columns, const Lanes& lanes) {
                       emit_epilogue(frame_, product_.result_index(0, 0, first_column + columns),
                                     k_.load(sums_, columns, {tile_.lanes}), lanes);
                     });
}

}  // namespace sinter::cpu
