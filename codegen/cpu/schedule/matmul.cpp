// Matrix products. A task is a block of rows times a few panels of columns, each as wide as a register tile.
// The left matrix is read where it lies; the right one is a packed constant, or is copied a block at a time.
// Each tile goes through the epilogue while it is still in registers or in the first cache.
#include "sinter/codegen/cpu/schedule/epilogue.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/single_row.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Products are summed in runs of this many, each from zero, and the runs are then added up. One chain over
// the whole depth would round several times as badly. It is the same for every tile, so no sum depends on the
// tiling.
constexpr std::int64_t run_length = 128;
// More tiles to a block would save next to nothing on the right matrix, and leave fewer tasks to share out.
constexpr std::int64_t most_tiles_per_block = 64;
// The same where the whole right matrix stays in cache anyway.
constexpr std::int64_t tiles_per_block_in_cache = 8;

std::optional<PackedMatrix> pack(Frame& frame, const Product& product, const Machine& machine) {
  const std::optional<Binding> layout = panel_layout(frame.graph(), product.node(), machine);
  if (!layout) return std::nullopt;
  return PackedMatrix(frame, product, *layout, machine.lanes(product.dtype()));
}

// A block's rows take up to half of the L2 cache. Its panels, and the next that are being fetched, take an
// eighth each. Both stream from there fast enough, so nothing is blocked for the L1 cache.
struct Blocking {
  Blocking(const Frame& frame, const Product& product, const Dim& steps, bool packed, const TileShape& tile,
           const Machine& machine) {
    const std::int64_t bytes = size_of(product.dtype());
    depth = round_up(machine.l2_bytes / 8 / (tile.columns() * bytes), run_length);
    if (steps.is_static()) {  // then the blocks can be even
      const std::int64_t whole = std::max<std::int64_t>(steps.value(), 1);
      const std::int64_t blocks = ceil_div(whole, depth).value();
      depth = blocks == 1 ? whole : round_up(ceil_div(whole, blocks).value(), run_length);
    }
    depth_blocks = max(ceil_div(steps, depth), 1);
    tiles =
        std::clamp<std::int64_t>(machine.l2_bytes / 2 / (depth * bytes * tile.rows), 1, most_tiles_per_block);
    if (!packed || depth_blocks != 1) return;
    // A shallow product spends its time on the result, which several panels write in longer stretches.
    const std::int64_t least =
        has_short_epilogue(frame) ? 1 : std::max(vectors_per_long_epilogue / tile.vectors, 1);
    panels =
        std::max<std::int64_t>(machine.l2_bytes / 8 / (depth * bytes * tile.columns()) / least, 1) * least;
    if (depth * bytes * product.columns().value() <= machine.l2_bytes)
      tiles = std::min(tiles, tiles_per_block_in_cache);
  }

  std::int64_t tiles = 0;
  std::int64_t panels = 1;
  std::int64_t depth = 0;
  Dim depth_blocks;
};

// One block of one task.
struct Place {
  Dim batch;
  Stretch tiles;
  Stretch panels;
  Dim number;  // along the depth
  Dim first_step;
  Dim steps;
};

// One tile of a block.
struct Turn {
  TilePlace result;
  Dim tile;   // its number in the block
  Dim panel;  // likewise
};

class MatMulSchedule {
 public:
  MatMulSchedule(Frame& frame, const Machine& machine)
      : k_(frame.builder()),
        product_(frame),
        tile_(best_tile(machine, product_.dtype(), product_.columns())),
        packed_(pack(frame, product_, machine)),
        steps_(packed_ ? packed_->steps() : product_.depth()),
        blocking_(frame, product_, steps_, packed_.has_value(), tile_, machine),
        tiles_(k_, product_.rows(), tile_.rows),
        row_blocks_(k_, tiles_.parts(), blocking_.tiles),
        column_blocks_(k_, ceil_div(product_.columns(), tile_.columns()), blocking_.panels),
        sums_(k_, product_.dtype(), (blocking_.depth_blocks == 1 ? 1 : blocking_.tiles) * tile_.rows,
              column_blocks_.longest() * tile_.columns(), tile_.lanes),
        left_(k_, product_, packed_ ? packed_->interleave() : 1, tile_.rows, blocking_.depth, tile_.lanes),
        epilogue_(frame, product_, tile_),
        from_registers_(provably_at_most(steps_, run_length) && epilogue_.can_take_registers()) {
    if (packed_) {
      if (SingleRow::suits(product_, tile_))
        single_row_.emplace(frame, product_, *packed_, tile_, run_length);
    } else {
      right_copy_.emplace(k_, product_.dtype(), blocking_.depth, tile_.columns(), tile_.lanes);
    }
  }

  void emit() const {
    const Shape tasks{product_.batches(), row_blocks_.parts(), column_blocks_.parts()};
    const auto multiply = [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      Place place{.batch = parts[0],
                  .tiles = row_blocks_[k_.bounded(parts[1], tasks[1])],
                  .panels = column_blocks_[k_.bounded(parts[2], tasks[2])]};
      k_.for_each(blocking_.depth_blocks, [&](const Dim& number) {
        place.number = number;
        place.first_step = number * blocking_.depth;
        place.steps = min(steps_ - place.first_step, blocking_.depth);
        if (right_copy_) copy_right_block(place);
        k_.for_each(place.tiles.length, [&](const Dim& tile) { emit_rows(place, tile); });
      });
    };
    if (single_row_) return single_row_->for_tasks_or(element_count(tasks), multiply);
    k_.for_tasks(element_count(tasks), multiply);
  }

 private:
  // One tile's rows, times each of the block's panels.
  void emit_rows(const Place& place, const Dim& tile) const {
    const Stretch rows = tiles_[place.tiles.first + tile];
    const BroadcastBlock::Reader left =
        left_.open(place.batch, rows.first, rows.length, place.first_step, place.steps);
    locate_rows(place, rows);
    const auto in_last_block = [&](const Builder::Body& body) {
      k_.if_less(blocking_.depth_blocks - 2, place.number, body);
    };
    k_.for_each(place.panels.length, [&](const Dim& panel) {
      const Turn turn{{place.batch, rows, (place.panels.first + panel) * tile_.columns()}, tile, panel};
      in_last_block([&] { epilogue_.prefetch_below(turn.result); });
      tiles_.with_static_length(rows.length, [&](int height) { multiply_tile(place, turn, height, left); });
    });
    if (from_registers_) return;
    in_last_block([&] {
      const TilePlace result{place.batch, rows, place.panels.first * tile_.columns()};
      epilogue_.finish(result, sums_, first_sum(tile), place.panels.length);
    });
  }

  bool skips_pixels() const {
    const ir::Conv* conv = product_.convolution();
    return conv != nullptr && std::ranges::max(conv->strides) > 1;
  }

  // A convolution with a stride finds its rows by dividing. Doing so here keeps that out of the panels' loop.
  void locate_rows(const Place& place, const Stretch& rows) const {
    if (!skips_pixels()) return;
    for (int row = 0; row < tile_.rows; ++row) {
      for (const Dim& part : product_.left_index(place.batch, rows.first + row, 0)) k_.index(part);
    }
  }

  void copy_right_block(const Place& place) const {
    const MatrixOperand& right = product_.right();
    const Dim first_column = place.panels.first * tile_.columns();
    const Block block{place.steps, part_length(product_.columns(), first_column, tile_.columns()),
                      may_leave_remainder(product_.columns(), tile_.lanes),
                      [&](const Dim& step, const Dim& column, const Lanes& lanes) {
                        return right.element(
                            product_.right_index(place.batch, place.first_step + step, first_column + column),
                            lanes);
                      }};
    if (right.is_contiguous_along(-2) && !right.is_contiguous_along(-1)) {
      right_copy_->fill_transposing(block);
    } else {
      right_copy_->fill(block);
    }
  }

  // Sums must outlast their tile only where there is another block to add.
  Dim first_sum(const Dim& tile) const { return blocking_.depth_blocks == 1 ? 0 : tile * tile_.rows; }

  void multiply_tile(const Place& place, const Turn& turn, int height,
                     const BroadcastBlock::Reader& left) const {
    const TileShape shape{height, tile_.vectors, tile_.lanes};
    const int unroll = steps_per_iteration(shape, tile_);
    // An empty product still takes one run, which writes its zeros.
    k_.for_each(max(ceil_div(place.steps, run_length), 1), [&](const Dim& run) {
      const Dim first = run * run_length;
      const bool whole = !may_leave_remainder(steps_, run_length) && steps_.bounds().low > 0;
      const Dim steps = whole ? run_length : min(place.steps - first, run_length);
      const Tile tile(k_, shape, product_.dtype());
      const auto add_step = [&](const Dim& offset) {
        const Dim step = first + offset;
        tile.add_outer_product([&](int row) { return left(row, step); },
                               [&](const Dim& columns) { return right_vector(place, turn, step, columns); });
      };
      for_unrolled(k_, steps, unroll, add_step, [&](const Dim& offset) {
        for (int i = 0; right_copy_ && i < unroll; ++i) prefetch_next_copy(place, turn, first + offset + i);
        if (packed_)
          prefetch_next_block(
              place, (turn.tile * place.panels.length + turn.panel) * place.steps + first + offset, unroll);
        if (packed_ && unroll > 1) prefetch_next_rows(place, turn, first + offset, unroll);
      });
      if (from_registers_) return epilogue_.finish(turn.result, tile);
      sums_.accumulate(tile, first_sum(turn.tile), turn.panel * tile_.columns(), place.number + run);
    });
  }

  Value right_vector(const Place& place, const Turn& turn, const Dim& step, const Dim& columns) const {
    if (right_copy_) return right_copy_->load(step, columns);
    return packed_->load(place.panels.first + turn.panel, place.first_step + step, columns);
  }

  // Packed blocks lie in the order of use. The tiles of one block fetch the next between them, at an even
  // rate, so that memory is never idle and no tile waits for it. `progress` counts the steps of all those
  // tiles, and this call is for the next `steps`.
  void prefetch_next_block(const Place& place, const Dim& progress, int steps) const {
    const Dim last_panel = place.panels.first + place.panels.length - 1;
    const Dim next = (last_panel * steps_ + place.first_step + place.steps) * tile_.columns();
    const Dim rate = ceil_div(tile_.columns(), place.tiles.length);
    const std::int64_t greatest_rate = ceil_div(tile_.columns(), row_blocks_.shortest()).value();
    packed_->prefetch(next + progress * rate, steps * greatest_rate);
  }

  // The rows of the next tile follow this one's in memory, if they are whole and dense.
  void prefetch_next_rows(const Place& place, const Turn& turn, const Dim& step, int steps) const {
    if (blocking_.depth_blocks != 1 || provably_at_most(product_.rows(), tile_.rows) || skips_pixels())
      return;
    const Stretch& rows = turn.result.rows;
    const int line = Machine::cache_line / size_of(product_.left().dtype());
    const int per_step = tile_.rows * packed_->interleave();
    for (int element = 0; element < steps * per_step; element += line) {
      product_.left().prefetch(
          product_.left_index(place.batch, rows.first + rows.length, step * per_step + element));
    }
  }

  // The same for a block that will be copied from short rows, which the processor does not foresee. Each of
  // the first tiles fetches one line of every row.
  void prefetch_next_copy(const Place& place, const Turn& turn, const Dim& step) const {
    if (!product_.right().is_contiguous_along(-1) || product_.batches() != 1) return;
    const Dim is_last = (place.number + 1) / blocking_.depth_blocks;
    const Dim first_step = held(k_, (1 - is_last) * (place.first_step + blocking_.depth));
    const int line = Machine::cache_line / size_of(product_.right().dtype());
    const Dim column =
        turn.result.first_column + is_last * tile_.columns() + min(turn.tile * line, tile_.columns() - 1);
    product_.right().prefetch(product_.right_index(0, first_step + step, column));
  }

  Builder& k_;
  Product product_;
  TileShape tile_;
  std::optional<PackedMatrix> packed_;
  Dim steps_;  // along the depth
  Blocking blocking_;
  EvenSplit tiles_;          // of the rows
  EvenSplit row_blocks_;     // of the tiles
  EvenSplit column_blocks_;  // of the panels
  ScratchMatrix sums_;
  LeftRows left_;
  TileEpilogue epilogue_;
  bool from_registers_;
  std::optional<SingleRow> single_row_;
  std::optional<ScratchMatrix> right_copy_;
};

}  // namespace

void schedule_matmul(Frame& frame, const Machine& machine) { MatMulSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
