// Matrix products. A task is a block of rows times one panel of columns, as wide as a register tile. The left
// matrix is read where it lies; the right one is a packed constant, or is copied a block at a time. Each tile
// goes through the epilogue while it is still in the first cache.
#include "sinter/codegen/cpu/schedule/matrix.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/tile.hpp"

namespace sinter::cpu {
namespace {

class MatMulSchedule {
 public:
  MatMulSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        node_(frame.graph()[frame.group().members.front().value]),
        dtype_(arithmetic_dtype(node_.type.dtype)),
        left_(frame, node_.input(0)),
        right_(frame, node_.input(1)),
        depth_(left_.shape().back()),
        columns_(node_.type.shape.back()),
        tile_(best_tile(machine, dtype_, columns_)) {
    split_batch_from_rows();
    choose_blocks(machine);
    sums_.emplace(k_, dtype_, depth_blocks_ == 1 ? Dim(tile_.rows) : most_block_rows_, tile_.columns(),
                  tile_.lanes);
    left_block_.emplace(k_, left_, dtype_, tile_.rows, block_depth_, tile_.lanes);
    if (frame.graph()[node_.input(1)].is<ir::Constant>() && right_.shape().size() == 2) {
      packed_ = frame.buffer({node_.input(1), tile_.columns()});
    } else {
      right_copy_.emplace(k_, dtype_, block_depth_, tile_.columns(), tile_.lanes);
    }
  }

  void emit() {
    const Shape tasks{element_count(batch_shape_), row_blocks_, ceil_div(columns_, tile_.columns())};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      batch_ = fusion::delinearize(k_.bounded(parts[0], tasks[0]), batch_shape_);
      first_row_ = k_.bounded(parts[1], tasks[1]) * block_rows_;
      first_column_ = k_.bounded(parts[2], tasks[2]) * tile_.columns();
      const Dim rows = min(rows_ - first_row_, block_rows_);
      k_.for_each(depth_blocks_, [&](const Dim& block) { emit_block(rows, block); });
    });
  }

 private:
  // Leading axes along which the right matrix does not change are just more rows.
  void split_batch_from_rows() {
    const Shape& result = node_.type.shape;
    const std::span<const Dim> right_batch = ir::batch_of(right_.shape());
    const auto varies =
        std::find_if(right_batch.rbegin(), right_batch.rend(), [](const Dim& dim) { return dim != 1; });
    const auto split =
        varies == right_batch.rend() ? result.begin() : result.end() - 2 - (varies - right_batch.rbegin());
    batch_shape_.assign(result.begin(), split);
    row_shape_.assign(split, result.end() - 1);
    rows_ = element_count(row_shape_);
  }

  // The L2 cache holds the block's rows, the panel in use and the next one, which is being fetched.
  void choose_blocks(const Machine& machine) {
    const std::int64_t width = size_of(dtype_);
    const std::int64_t deepest = machine.l2_bytes / 8 / (tile_.columns() * width);
    depth_blocks_ = max(ceil_div(depth_, deepest), 1);
    block_depth_ = depth_.is_static() ? ceil_div(depth_, depth_blocks_ * tile_.lanes) * tile_.lanes
                                      : deepest / tile_.lanes * tile_.lanes;
    if (depth_.is_static() && depth_ != 0) depth_blocks_ = ceil_div(depth_, block_depth_);
    if (!depth_.is_static()) depth_blocks_ = max(ceil_div(depth_, block_depth_), 1);

    const std::int64_t row_bytes = std::max<std::int64_t>(std::min(depth_.bounds().high, deepest), 1) * width;
    const std::int64_t tiles = std::clamp<std::int64_t>(machine.l2_bytes / 2 / row_bytes / tile_.rows, 1, 64);
    most_block_rows_ = tiles * tile_.rows;
    block_rows_ = most_block_rows_;
    row_blocks_ = ceil_div(rows_, block_rows_);
  }

  // The index in the result of one of the block's rows, without its column.
  Index row_index(const Dim& row) const {
    Index index = batch_;
    for (const Dim& part : fusion::delinearize(k_.bounded(first_row_ + row, rows_), row_shape_))
      index.push_back(part);
    return index;
  }

  Dim column_index(const Dim& column) const { return k_.bounded(first_column_ + column, columns_); }
  Dim panel_width() const {
    return may_leave_remainder(columns_, tile_.columns()) ? min(columns_ - first_column_, tile_.columns())
                                                          : tile_.columns();
  }

  void emit_block(const Dim& rows, const Dim& block) {
    block_ = block;
    first_step_ = block * block_depth_;
    steps_ = depth_blocks_ * block_depth_ == depth_ ? block_depth_ : min(depth_ - first_step_, block_depth_);
    if (right_copy_) copy_right_block();
    tiles_ = ceil_div(rows, tile_.rows);
    k_.for_each(tiles_, [&](const Dim& number) {
      const Dim first = number * tile_.rows;
      const Dim height = may_leave_remainder(rows_, tile_.rows) ? min(rows - first, tile_.rows) : tile_.rows;
      const BroadcastBlock::Reader left =
          left_block_->open({height, steps_, may_leave_remainder(depth_, tile_.lanes),
                             [&](const Dim& row, const Dim& step, const Lanes& lanes) {
                               Index index = row_index(first + row);
                               index.push_back(k_.bounded(first_step_ + step, depth_));
                               return left_.element(index, lanes);
                             }});
      const Dim first_sum = depth_blocks_ == 1 ? 0 : first;
      for_each_height(height, tile_.rows, [&](int exact) { multiply_tile(exact, number, first_sum, left); });
      k_.if_less(depth_blocks_ - 2, block, [&] { emit_epilogue(first, height, first_sum); });
    });
  }

  void copy_right_block() const {
    Index batch = batch_;
    batch.resize(node_.type.shape.size() - 2);
    const Block block{steps_, panel_width(), may_leave_remainder(columns_, tile_.lanes),
                      [&](const Dim& step, const Dim& column, const Lanes& lanes) {
                        return right_.element(
                            matrix_index(batch, k_.bounded(first_step_ + step, depth_), column_index(column)),
                            lanes);
                      }};
    if (right_.is_contiguous_along(-2) && !right_.is_contiguous_along(-1)) {
      right_copy_->fill_transposing(block);
    } else {
      right_copy_->fill(block);
    }
  }

  // A tile's registers are fixed when it is compiled, so each height that can occur is a variant.
  void for_each_height(const Dim& height, int tallest, const std::function<void(int)>& body) const {
    const auto occurs = [&](int rows) {
      if (!rows_.is_static()) return rows == tile_.rows || may_leave_remainder(rows_, tile_.rows);
      return rows == tile_.rows ? rows_.value() >= rows : rows_.value() % tile_.rows == rows;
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

  void multiply_tile(int height, const Dim& number, const Dim& first_sum,
                     const BroadcastBlock::Reader& left) const {
    const Tile tile(k_, {height, tile_.vectors, tile_.lanes}, dtype_);
    k_.if_less(0, block_, [&] {
      tile.assign([&](int row, const Dim& columns) { return sums_->load(first_sum + row, columns); });
    });
    for_unrolled(k_, steps_, 1, [&](const Dim& step) {
      if (packed_) prefetch_next_block(number * steps_ + step);
      tile.add_outer_product([&](int row) { return left(row, step); },
                             [&](const Dim& columns) {
                               return packed_
                                          ? k_.load(*packed_, packed_offset(step) + columns, {tile_.lanes})
                                          : right_copy_->load(step, columns);
                             });
    });
    tile.for_each(
        [&](int row, const Dim& columns, Value sums) { sums_->store(first_sum + row, columns, sums); });
  }

  Dim packed_offset(const Dim& step) const {
    return first_column_ * depth_ + (first_step_ + step) * tile_.columns();
  }

  // Packed blocks lie in the order of use. The tiles of one block fetch the next between them, at an even
  // rate, so that memory is never idle and no tile waits for it.
  void prefetch_next_block(const Dim& progress) const {
    const int lines = ceil_div(tile_.columns() * size_of(dtype_), Machine::cache_line).value();
    const Dim rate = ceil_div(tile_.columns(), tiles_);
    for (int line = 0; line < lines; ++line)
      k_.prefetch(*packed_, packed_offset(steps_) + progress * rate + rate * line / lines);
  }

  void emit_epilogue(const Dim& first, const Dim& height, const Dim& first_sum) const {
    k_.for_each(height, [&](const Dim& row) {
      const Index start = row_index(first + row);
      for_vectors(k_, panel_width(), tile_.lanes, may_leave_remainder(columns_, tile_.lanes),
                  [&](const Dim& column, const Lanes& lanes) {
                    Index point = start;
                    point.push_back(column_index(column));
                    Site site(frame_, lanes);
                    site.provide(frame_.group().members.front(), sums_->load(first_sum + row, column));
                    site.finish_members(point);
                  });
    });
  }

  Frame& frame_;
  Builder& k_;
  const ir::Node& node_;
  DType dtype_;
  MatrixOperand left_;
  MatrixOperand right_;
  Dim depth_;
  Dim columns_;
  TileShape tile_;

  Shape batch_shape_;
  Shape row_shape_;
  Dim rows_;
  Dim most_block_rows_;
  Dim block_rows_;
  Dim row_blocks_;
  Dim block_depth_;
  Dim depth_blocks_;

  std::optional<ScratchMatrix> sums_;
  std::optional<BroadcastBlock> left_block_;
  std::optional<Buffer> packed_;
  std::optional<ScratchMatrix> right_copy_;

  Index batch_;
  Dim first_row_;
  Dim first_column_;
  Dim block_;
  Dim first_step_;
  Dim steps_;
  Dim tiles_;
};

}  // namespace

void schedule_matmul(Frame& frame, const Machine& machine) { MatMulSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
