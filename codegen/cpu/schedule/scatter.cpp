// Scatter kernels. A task owns a tile of the result: some rows of the scattered axis, by some columns of the
// axes after it. It fills the tile in scratch, goes through all the indices in order for the updates that
// land there, and then runs the epilogue. So no two tasks write one element.
#include "sinter/codegen/kernel/scatter.hpp"

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Columns in a tile: enough to pay for the look at a row's index, and a multiple of any vector.
constexpr std::int64_t widest_tile = 256;
// Elements in a tile, where the indices allow: it stays in the second cache.
constexpr std::int64_t tile_elements = 1 << 14;
// Each tile looks at every index, so the axis is cut no finer than leaves this many elements for each look.
constexpr std::int64_t elements_per_look = 32;

Dim choose_rows(const Scatterer& scatter, const Dim& width) {
  const Dim elements = (scatter.length() + scatter.entries()) * (scatter.shares_indices() ? width : 1);
  const Dim affordable = elements / (max(scatter.entries(), 1) * elements_per_look);
  const Dim parts = max(min(scatter.length() * width / tile_elements, affordable), 1);
  return max(ceil_div(scatter.length(), parts), 1);
}

class ScatterSchedule {
 public:
  ScatterSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        scatter_(frame),
        columns_(scatter_.axes_after().extent()),
        width_(min(columns_, widest_tile)),
        height_(choose_rows(scatter_, width_)),
        widest_vector_(machine.lanes()),
        tile_(k_.scratch(storage_dtype(scatter_.held_dtype()), height_ * width_)) {}

  void emit() {
    const Shape tasks{scatter_.axes_before().extent(), ceil_div(scatter_.length(), height_),
                      ceil_div(columns_, widest_tile)};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      outer_ = scatter_.axes_before().place(Index(frame_.group().space.size()), held(parts[0], tasks[0]));
      first_row_ = held(parts[1] * height_, scatter_.length());
      rows_ = held(min(scatter_.length() - first_row_, height_), Interval::unbounded);
      first_column_ = held(parts[2], tasks[2]) * widest_tile;

      sweep([&](Site& site, const Index& point, const Dim& slot) {
        write(slot, scatter_.initial(site, point), site.lanes());
      });
      k_.for_each(scatter_.entries(), [&](const Dim& entry) { apply(entry); });
      sweep([&](Site& site, const Index& point, const Dim& slot) {
        scatter_.finish(site, point, read(slot, site.lanes()));
      });
    });
  }

 private:
  // As one value, since a symbolic tile's place would be slow to simplify in every address.
  Dim held(const Dim& index, const Dim& extent) const {
    return index.is_static() ? index : k_.as_index(k_.index(index), extent);
  }

  Value read(const Dim& slot, const Lanes& lanes) const {
    return from_storage(k_.load(tile_, slot, lanes), scatter_.held_dtype());
  }

  void write(const Dim& slot, Value element, const Lanes& lanes) const {
    k_.store(tile_, slot, to_storage(element, scatter_.held_dtype()), lanes);
  }

  Index point_at(const Dim& row, const Dim& column) const {
    Index point = scatter_.axes_after().place(outer_, k_.bounded(first_column_ + column, columns_));
    point[scatter_.axis()] = k_.bounded(first_row_ + row, scatter_.length());
    return point;
  }

  Dim tile_columns() const { return max(part_length(columns_, first_column_, widest_tile), 0); }

  void for_columns(const VectorBody& body) const {
    const int lanes = lanes_for(columns_, widest_vector_);
    for_vectors(k_, tile_columns(), lanes, may_leave_remainder(columns_, lanes), body);
  }

  // Covers the tile with vectors, which run along its rows unless it has only one column.
  void sweep(const std::function<void(Site&, const Index& point, const Dim& slot)>& body) const {
    const auto visit = [&](const Dim& row, const Dim& column, const Lanes& lanes) {
      Site site(frame_, lanes);
      body(site, point_at(row, column), row * width_ + column);
    };
    if (columns_ == 1) {
      return for_vectors(k_, rows_, lanes_for(height_, widest_vector_),
                         [&](const Dim& row, const Lanes& lanes) { visit(row, 0, lanes); });
    }
    k_.for_each(rows_, [&](const Dim& row) {
      for_columns([&](const Dim& column, const Lanes& lanes) { visit(row, column, lanes); });
    });
  }

  // Runs `body` with the row on which an entry of a column's list lands, if that is in the tile.
  void if_in_tile(const Dim& entry, const Dim& column, const Builder::LoopBody& body) const {
    Site site(frame_);
    const Value row = scatter_.destination(site, point_at(0, column), entry) - k_.index(first_row_);
    k_.branch(convert(row, DType::u64) < convert(k_.index(rows_), DType::u64),
              [&] { body(k_.as_index(row, rows_)); });
  }

  void apply(const Dim& entry) const {
    const auto update = [&](const Dim& row, const Dim& column, const Lanes& lanes) {
      Site site(frame_, lanes);
      const Dim slot = row * width_ + column;
      write(slot, scatter_.updated(read(slot, lanes), site, point_at(row, column), entry), lanes);
    };
    if (scatter_.shares_indices()) {
      return if_in_tile(entry, 0, [&](const Dim& row) {
        for_columns([&](const Dim& column, const Lanes& lanes) { update(row, column, lanes); });
      });
    }
    k_.for_each(tile_columns(), [&](const Dim& column) {
      scatter_.if_listed(point_at(0, column), [&] {
        if_in_tile(entry, column, [&](const Dim& row) { update(row, column, {}); });
      });
    });
  }

  Frame& frame_;
  Builder& k_;
  Scatterer scatter_;
  Dim columns_;
  Dim width_;  // of a whole tile
  Dim height_;
  int widest_vector_;
  Buffer tile_;

  Index outer_;
  Dim first_row_;
  Dim rows_;  // of this task's tile
  Dim first_column_;
};

}  // namespace

void schedule_scatter(Frame& frame, const Machine& machine) { ScatterSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
