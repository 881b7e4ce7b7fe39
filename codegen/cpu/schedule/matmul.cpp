// Matrix products. A task is a block of rows times one panel of columns, as wide as a register tile. The left
// matrix is read where it lies; the right one is a packed constant, or is copied a block at a time. Each tile
// goes through the epilogue while it is still in the first cache.
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// FMAs in the inner loop's body, enough to make its counter, branch and prefetches negligible.
constexpr int fmas_per_iteration = 48;
// Products are summed in runs of this many, each from zero, and the runs are then added up. One chain over
// the whole depth would round several times as badly. It is the same for every tile, so no sum depends on the
// tiling.
constexpr std::int64_t run_length = 128;
// More tiles to a block would save next to nothing on the right matrix, and leave fewer tasks to share out.
constexpr std::int64_t most_tiles_per_block = 64;

// A block's rows take up to half of the L2 cache. Its panel, and the next that is being fetched, take an
// eighth each. Both stream from there fast enough, so nothing is blocked for the L1 cache.
struct Blocking {
  Blocking(const Product& product, const TileShape& tile, const Machine& machine) {
    const std::int64_t bytes = size_of(product.dtype());
    depth = round_up(machine.l2_bytes / 8 / (tile.columns() * bytes), run_length);
    if (product.depth().is_static()) {  // then the blocks can be even
      const std::int64_t whole = std::max<std::int64_t>(product.depth().value(), 1);
      const std::int64_t blocks = ceil_div(whole, depth).value();
      depth = blocks == 1 ? whole : round_up(ceil_div(whole, blocks).value(), run_length);
    }
    depth_blocks = max(ceil_div(product.depth(), depth), 1);
    rows = std::clamp<std::int64_t>(machine.l2_bytes / 2 / (depth * bytes * tile.rows), 1,
                                    most_tiles_per_block) *
           tile.rows;
  }

  std::int64_t rows = 0;
  std::int64_t depth = 0;
  Dim depth_blocks;
};

// One block of one task.
struct Place {
  Dim batch;
  Dim first_row;
  Dim rows;
  Dim first_column;
  Dim columns;
  Dim number;  // along the depth
  Dim first_step;
  Dim steps;
};

class MatMulSchedule {
 public:
  MatMulSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        product_(frame),
        tile_(best_tile(machine, product_.dtype(), product_.columns())),
        blocking_(product_, tile_, machine),
        sums_(k_, product_.dtype(), blocking_.depth_blocks == 1 ? tile_.rows : blocking_.rows,
              tile_.columns(), tile_.lanes),
        left_(k_, product_.left(), product_.dtype(), tile_.rows, blocking_.depth, tile_.lanes) {
    const ir::Value right = product_.node().input(1);
    if (frame.graph()[right].is<ir::Constant>() && product_.right().shape().size() == 2) {
      packed_ = frame.buffer({right, tile_.columns()});
    } else {
      right_copy_.emplace(k_, product_.dtype(), blocking_.depth, tile_.columns(), tile_.lanes);
    }
  }

  void emit() const {
    const Shape tasks{product_.batches(), ceil_div(product_.rows(), blocking_.rows),
                      ceil_div(product_.columns(), tile_.columns())};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      Place place{.batch = parts[0],
                  .first_row = k_.bounded(parts[1], tasks[1]) * blocking_.rows,
                  .first_column = k_.bounded(parts[2], tasks[2]) * tile_.columns()};
      place.rows = part_length(product_.rows(), place.first_row, blocking_.rows);
      place.columns = part_length(product_.columns(), place.first_column, tile_.columns());
      k_.for_each(blocking_.depth_blocks, [&](const Dim& number) {
        place.number = number;
        place.first_step = number * blocking_.depth;
        place.steps = min(product_.depth() - place.first_step, blocking_.depth);
        emit_block(place);
      });
    });
  }

 private:
  void emit_block(const Place& place) const {
    if (right_copy_) copy_right_block(place);
    k_.for_each(ceil_div(place.rows, tile_.rows), [&](const Dim& number) {
      const Dim first = number * tile_.rows;
      const Dim height =
          may_leave_remainder(product_.rows(), tile_.rows) ? min(place.rows - first, tile_.rows) : tile_.rows;
      const BroadcastBlock::Reader left = left_.open(
          {height, place.steps, may_leave_remainder(product_.depth(), tile_.lanes),
           [&](const Dim& row, const Dim& step, const Lanes& lanes) {
             return product_.left().element(
                 product_.left_index(place.batch, place.first_row + first + row, place.first_step + step),
                 lanes);
           }});
      k_.if_less(blocking_.depth_blocks - 2, place.number, [&] { prefetch_epilogue(place, number, height); });
      for_each_height(height, tile_.rows, [&](int exact) { multiply_tile(place, number, exact, left); });
      k_.if_less(blocking_.depth_blocks - 2, place.number, [&] { finish_tile(place, number, height); });
    });
  }

  void copy_right_block(const Place& place) const {
    const MatrixOperand& right = product_.right();
    const Block block{
        place.steps, place.columns, may_leave_remainder(product_.columns(), tile_.lanes),
        [&](const Dim& step, const Dim& column, const Lanes& lanes) {
          return right.element(
              product_.right_index(place.batch, place.first_step + step, place.first_column + column), lanes);
        }};
    if (right.is_contiguous_along(-2) && !right.is_contiguous_along(-1)) {
      right_copy_->fill_transposing(block);
    } else {
      right_copy_->fill(block);
    }
  }

  // A tile's registers are fixed when it is compiled, so each height that can occur is a variant.
  void for_each_height(const Dim& height, int tallest, const std::function<void(int)>& body) const {
    const Dim rows = product_.rows();
    const auto occurs = [&](int variant) {
      if (variant == tile_.rows) return rows.bounds().high >= variant;
      const Dim rest = rows % tile_.rows;
      return rest.is_static() ? rest == variant : rest.bounds().high >= variant;
    };
    while (tallest > 1 && !occurs(tallest)) --tallest;
    int next = tallest - 1;
    while (next > 0 && !occurs(next)) --next;
    if (next == 0) {
      body(tallest);
    } else {
      k_.if_less(next, height, [&] { body(tallest); }, [&] { for_each_height(height, next, body); });
    }
  }

  // Sums must outlast their tile only where there is another block to add.
  Dim first_sum(const Dim& number) const { return blocking_.depth_blocks == 1 ? 0 : number * tile_.rows; }

  void multiply_tile(const Place& place, const Dim& number, int height,
                     const BroadcastBlock::Reader& left) const {
    const int unroll = height == tile_.rows ? std::max(fmas_per_iteration / (height * tile_.vectors), 1) : 1;
    // An empty product still takes one run, which writes its zeros.
    k_.for_each(max(ceil_div(place.steps, run_length), 1), [&](const Dim& run) {
      const Dim first = run * run_length;
      const bool whole =
          !may_leave_remainder(product_.depth(), run_length) && product_.depth().bounds().low > 0;
      const Dim steps = whole ? run_length : min(place.steps - first, run_length);
      const Tile tile(k_, {height, tile_.vectors, tile_.lanes}, product_.dtype());
      for_unrolled(k_, steps, unroll, [&](const Dim& offset) {
        const Dim step = first + offset;
        if (packed_) {
          prefetch_next_block(place, number * place.steps + step);
        } else {
          prefetch_next_copy(place, number, step);
        }
        tile.add_outer_product([&](int row) { return left(row, step); },
                               [&](const Dim& columns) { return right_vector(place, step, columns); });
      });
      const Dim top = first_sum(number);
      k_.if_less(
          0, place.number + run,
          [&] {
            tile.for_each([&](int row, const Dim& columns, Value sums) {
              sums_.store(top + row, columns, sums_.load(top + row, columns) + sums);
            });
          },
          [&] {
            tile.for_each(
                [&](int row, const Dim& columns, Value sums) { sums_.store(top + row, columns, sums); });
          });
    });
  }

  Value right_vector(const Place& place, const Dim& step, const Dim& columns) const {
    return packed_ ? k_.load(*packed_, packed_offset(place, step) + columns, {tile_.lanes})
                   : right_copy_->load(step, columns);
  }

  Dim packed_offset(const Place& place, const Dim& step) const {
    return place.first_column * product_.depth() + (place.first_step + step) * tile_.columns();
  }

  // Packed blocks lie in the order of use. The tiles of one block fetch the next between them, at an even
  // rate, so that memory is never idle and no tile waits for it. `progress` counts the steps of all those
  // tiles.
  void prefetch_next_block(const Place& place, const Dim& progress) const {
    const std::int64_t lines =
        ceil_div(Dim(tile_.columns()) * size_of(product_.dtype()), Machine::cache_line).value();
    const Dim rate = ceil_div(tile_.columns(), ceil_div(place.rows, tile_.rows));
    for (int line = 0; line < lines; ++line) {
      k_.prefetch(*packed_, packed_offset(place, place.steps) + progress * rate + rate * line / lines);
    }
  }

  // The same for a block that will be copied from short rows, which the processor does not foresee. Each of
  // the first tiles fetches one line of every row.
  void prefetch_next_copy(const Place& place, const Dim& number, const Dim& step) const {
    if (!product_.right().is_contiguous_along(-1) || product_.batches() != 1) return;
    const Dim is_last = (place.number + 1) / blocking_.depth_blocks;
    const Dim first_step =
        k_.as_index(k_.index((1 - is_last) * (place.first_step + blocking_.depth)), Interval::unbounded);
    const int line = Machine::cache_line / size_of(product_.node().type.dtype);
    const Dim column =
        place.first_column + is_last * tile_.columns() + min(number * line, tile_.columns() - 1);
    const Index index =
        fusion::broadcast_index(product_.right_index(0, first_step + step, column), product_.right().shape());
    const auto [base, at] = resolve_views(frame_.plan(), product_.node().input(1), index);
    if (frame_.plan().in_memory(base))
      k_.prefetch(frame_.buffer({base}), fusion::linearize(at, frame_.graph().type(base).shape));
  }

  // A tile's rows are short and far apart, so the processor does not foresee the epilogue's reads of tensors
  // as large as the result: a residual, or an optimiser's state. They arrive while the tile is multiplied.
  void prefetch_epilogue(const Place& place, const Dim& number, const Dim& height) const {
    const fusion::Group& group = frame_.group();
    std::map<ir::Value, Dim> offsets;
    for (const fusion::Read& read : group.reads) {
      const bool is_large =
          element_count(frame_.graph().type(read.source).shape) == element_count(group.space);
      if (read.regular && is_large && group.find(read.source) == nullptr)
        offsets.emplace(read.source, read.offset);
    }
    if (offsets.empty()) return;
    k_.for_each(height, [&](const Dim& row) {
      const Index point =
          product_.result_index(place.batch, place.first_row + number * tile_.rows + row, place.first_column);
      for (const auto& [source, offset] : offsets) {
        const Dim first = fusion::replace_counters(offset, fusion::counters_over(group.space), point);
        const int line = Machine::cache_line / size_of(frame_.graph().type(source).dtype);
        for (int column = 0; column < tile_.columns(); column += line)
          k_.prefetch(frame_.buffer({source}), first + column);
      }
    });
  }

  void finish_tile(const Place& place, const Dim& number, const Dim& height) const {
    const bool ragged = may_leave_remainder(product_.columns(), tile_.lanes);
    k_.for_each(height, [&](const Dim& row) {
      for_vectors(k_, place.columns, tile_.lanes, ragged, [&](const Dim& column, const Lanes& lanes) {
        const Index point = product_.result_index(place.batch, place.first_row + number * tile_.rows + row,
                                                  place.first_column + column);
        emit_epilogue(frame_, point, sums_.load(first_sum(number) + row, column), lanes);
      });
    });
  }

  Frame& frame_;
  Builder& k_;
  Product product_;
  TileShape tile_;
  Blocking blocking_;
  ScratchMatrix sums_;
  BroadcastBlock left_;
  std::optional<Buffer> packed_;
  std::optional<ScratchMatrix> right_copy_;
};

}  // namespace

void schedule_matmul(Frame& frame, const Machine& machine) { MatMulSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
