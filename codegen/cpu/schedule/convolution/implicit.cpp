// Any convolution, as products of patches with the weight. A task is a block of output pixels times one panel
// of features, as wide as a register tile. It walks the depth in short runs, and each of its tiles in turn
// multiplies a run from zero and adds that to the block's sums. So a run's weights are fetched once for the
// block, and no sum depends on the tiling.
//
// With many channels, a run lies within one pixel and is read in place; a row whose pixel is in the padding
// leaves that run out. With few, a run spans several pixels, and one tile's worth of it is copied first.
#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"
#include "sinter/codegen/cpu/schedule/epilogue.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/patches.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// The most steps in a run. Its weights then fill no more than the first cache.
constexpr std::int64_t longest_run = 128;
// With fewer channels, adding a tile to the sums after each pixel would cost more than the copy does.
constexpr std::int64_t least_channels_in_place = 48;
// More tiles to a block would save next to nothing on the weights, and leave fewer tasks to share out.
constexpr std::int64_t most_tiles_per_block = 16;
// A small result, such as a weight's gradient, takes smaller blocks in order to have this many tasks.
constexpr std::int64_t enough_tasks = 8;
constexpr std::int64_t least_tiles_per_block = 6;

// The last tile repeats the last row to fill itself, so a known count of rows may suit a shorter tile.
TileShape tile_for(const Product& product, const Machine& machine) {
  TileShape tile = best_tile(machine, product.dtype(), product.columns());
  if (!product.rows().is_static()) return tile;
  const std::int64_t rows = std::max<std::int64_t>(product.rows().value(), 1);
  tile.rows = static_cast<int>(std::min<std::int64_t>(tile.rows, rows));
  // A shorter tile is a little slower, so it must save a twentieth of the rows.
  if (tile.rows > 1 && round_up(rows, tile.rows) - round_up(rows, tile.rows - 1) > rows / 20) --tile.rows;
  return tile;
}

std::int64_t rows_per_block(const Product& product, const TileShape& tile) {
  const Dim tiles = ceil_div(product.rows(), tile.rows);
  const Dim all_tiles = product.batches() * tiles * ceil_div(product.columns(), tile.columns());
  if (!all_tiles.is_static() || all_tiles == 0) return most_tiles_per_block * tile.rows;
  const std::int64_t most =
      std::clamp(all_tiles.value() / enough_tasks, least_tiles_per_block, most_tiles_per_block);
  return ceil_div(tiles, ceil_div(tiles, most)).value() * tile.rows;
}

// The depth as stretches whose elements are neighbours in the image: the channels of one pixel, or of all the
// pixels along the kernel's last axis.
struct Segments {
  Segments(const Product& product, const Patches& patches)
      : in_place(patches.channels().bounds().low >= least_channels_in_place && product.left().is_direct()),
        whole_lines(!in_place && product.batches() == 1 && product.convolution()->dilations.back() == 1),
        shape(patches.kernel().begin(), patches.kernel().end() - (whole_lines ? 1 : 0)),
        length(patches.channels() * (whole_lines ? patches.kernel().back() : 1)) {}

  bool in_place;
  bool whole_lines;
  Shape shape;  // the kernel's axes that tell them apart
  Dim length;
};

// One task's part of the result.
struct Place {
  Dim group;
  Dim first_row;
  Dim rows;
  Dim tiles;
  Dim first_column;
  Dim columns;
};

// Some whole segments, or a piece of one.
struct Run {
  Dim first_segment;
  Dim segments;
  Dim start;   // within each segment
  Dim length;  // of each
  Dim first_step;
  Dim steps;
};

class ImplicitSchedule {
 public:
  ImplicitSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        product_(frame),
        patches_(k_, product_),
        segments_(product_, patches_),
        tile_(tile_for(product_, machine)),
        block_rows_(rows_per_block(product_, tile_)),
        sums_(k_, product_.dtype(), block_rows_, tile_.columns(), tile_.lanes),
        windows_(k_.scratch(DType::i64, block_rows_ * window_size())) {
    // A copy is made in whole vectors, of which the last may reach beyond the run.
    if (!segments_.in_place)
      left_copy_.emplace(k_, product_.dtype(), tile_.rows, longest_run + tile_.lanes, tile_.lanes);
    const ir::Value weight = product_.node().input(1);
    if (frame.graph()[weight].is<ir::Constant>()) {
      packed_ = frame.buffer({weight, tile_.columns(), product_.convolution()->groups});
    } else {
      right_copy_.emplace(k_, product_.dtype(), longest_run, tile_.columns(), tile_.lanes);
    }
  }

  void emit() const {
    const Shape tasks{product_.batches(), ceil_div(product_.rows(), block_rows_),
                      ceil_div(product_.columns(), tile_.columns())};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      Place place{.group = k_.bounded(parts[0], tasks[0]),
                  .first_row = k_.bounded(parts[1], tasks[1]) * block_rows_,
                  .first_column = k_.bounded(parts[2], tasks[2]) * tile_.columns()};
      place.rows = held(k_, part_length(product_.rows(), place.first_row, block_rows_), block_rows_);
      place.tiles = ceil_div(place.rows, tile_.rows);
      place.columns = part_length(product_.columns(), place.first_column, tile_.columns());
      start_block(place);
      if (element_count(product_.left().shape()) != 0)
        for_each_run([&](const Run& run) { add_run(place, run); });
      finish_block(place);
    });
  }

 private:
  using LeftReader = std::function<Value(int row, const Dim& step)>;

  std::int64_t window_size() const { return std::ssize(patches_.kernel()) + 1; }

  Patches::Window window_of(const Dim& row) const {
    Patches::Window window;
    window.reserve(window_size());
    for (int i = 0; i < window_size(); ++i) window.push_back(k_.load(windows_, row * window_size() + i));
    return window;
  }

  // Finding a row's window takes divisions, so it is done once for all the runs.
  void start_block(const Place& place) const {
    k_.for_each(place.tiles * tile_.rows, [&](const Dim& row) {
      const Patches::Window window = patches_.window(min(place.first_row + row, product_.rows() - 1));
      for (int i = 0; i < window_size(); ++i) k_.store(windows_, row * window_size() + i, window[i]);
      for (int column = 0; column < tile_.columns(); column += tile_.lanes)
        sums_.store(row, column + k_.lane(tile_.lanes), k_.constant(product_.dtype(), 0));
    });
  }

  void for_each_run(const std::function<void(const Run&)>& body) const {
    const Dim count = element_count(segments_.shape);
    const Dim& length = segments_.length;
    const Dim together = segments_.in_place ? 1 : held(k_, max(longest_run / max(length, 1), 1), longest_run);
    k_.for_each(ceil_div(count, together), [&](const Dim& turn) {
      k_.for_each(ceil_div(length, longest_run), [&](const Dim& piece) {
        Run run{.first_segment = turn * together, .start = piece * longest_run};
        run.segments = count % together == 0
                           ? together
                           : held(k_, min(count - run.first_segment, together), longest_run);
        run.length = held(k_, part_length(length, run.start, longest_run), longest_run);
        run.first_step = run.first_segment * length + run.start;
        run.steps = run.segments * run.length;
        body(run);
      });
    });
  }

  Index tap_of(const Dim& segment) const {
    return fusion::delinearize(k_.bounded(segment, element_count(segments_.shape)), segments_.shape);
  }

  void add_run(const Place& place, const Run& run) const {
    if (right_copy_) copy_right(place, run);
    k_.for_each(place.tiles, [&](const Dim& number) {
      if (segments_.in_place) return add_in_place(place, run, number);
      const Dim top = number * tile_.rows;
      k_.for_each(run.segments, [&](const Dim& segment) {
        k_.for_each(tile_.rows, [&](const Dim& row) { copy_left(place, run, segment, top, row); });
      });
      const Tile tile =
          multiply(place, run, number, [&](int row, const Dim& step) { return left_copy_->load(row, step); });
      tile.for_each([&](int row, const Dim& columns, Value sums) { add_to_sums(top + row, columns, sums); });
    });
  }

  void add_in_place(const Place& place, const Run& run, const Dim& number) const {
    const Dim top = number * tile_.rows;
    const Index tap = tap_of(run.first_segment);
    std::vector<Patches::Pixel> pixels;
    pixels.reserve(tile_.rows);
    Value any_inside = k_.constant(DType::boolean, 0);
    for (int row = 0; row < tile_.rows; ++row) {
      pixels.push_back(patches_.pixel(window_of(top + row), tap));
      any_inside = any_inside | pixels.back().inside;
    }
    const auto left = [&](int row, const Dim& step) {
      Index index = pixels[row].index;
      index.push_back(place.group * patches_.channels() + run.start + step);
      return product_.left().element(index);
    };
    k_.branch(any_inside, [&] {
      multiply(place, run, number, left).for_each([&](int row, const Dim& columns, Value sums) {
        add_to_sums(top + row, columns, select(pixels[row].inside, sums, 0));
      });
    });
  }

  void add_to_sums(const Dim& row, const Dim& columns, Value more) const {
    sums_.store(row, columns, sums_.load(row, columns) + more);
  }

  // Copies one row's part of one segment, with zeros for the padding. A line is what the segment lies in.
  void copy_left(const Place& place, const Run& run, const Dim& segment, const Dim& top,
                 const Dim& row) const {
    const Patches::Window window = window_of(top + row);
    const Patches::Pixel pixel = patches_.pixel(window, tap_of(run.first_segment + segment));
    const std::span<const Dim> line_shape = std::span(product_.left().shape()).subspan(pixel.index.size());
    const Dim line = element_count(line_shape);
    const Value first = segments_.whole_lines ? window.back() : k_.index(place.group);
    const Value start = first * k_.index(patches_.channels()) + k_.index(run.start);
    const Value length = k_.index(run.length);
    const Dim target = segment * run.length;

    const auto copy = [&](const Dim& skipped, const Dim& count) {
      const Dim source = k_.as_index(start + k_.index(skipped), line);
      for_vectors(k_, count, tile_.lanes, [&](const Dim& along, const Lanes& lanes) {
        Index index = pixel.index;
        for (Dim& part : fusion::delinearize(k_.bounded(source + along, line), line_shape))
          index.push_back(std::move(part));
        const Value elements = product_.left().element(index, lanes);
        left_copy_->store(row, target + skipped + along,
                          lanes.mask ? select(*lanes.mask, elements, 0) : elements);
      });
    };
    const auto copy_what_exists = [&] {
      for_masked_vectors(k_, run.length, tile_.lanes, false, [&](const Dim& along, const Lanes&) {
        left_copy_->store(row, target + along, k_.constant(product_.dtype(), 0));
      });
      if (!segments_.whole_lines) return;
      const auto clamp = [&](Value x) { return lesser_of(greater_of(x, like(x, 0)), length); };
      const Value skipped = clamp(-start);
      const Value count = select(pixel.inside, clamp(k_.index(line) - start) - skipped, 0);
      copy(k_.as_index(skipped, longest_run + 1), k_.as_index(count, longest_run + 1));
    };
    const Value whole = pixel.inside & (start >= 0) & (start + length <= k_.index(line));
    k_.branch(whole, [&] { copy(0, run.length); }, copy_what_exists);
  }

  void copy_right(const Place& place, const Run& run) const {
    right_copy_->fill(
        {run.steps, place.columns, may_leave_remainder(product_.columns(), tile_.lanes),
         [&](const Dim& step, const Dim& column, const Lanes& lanes) {
           return product_.right().element(
               product_.right_index(place.group, run.first_step + step, place.first_column + column), lanes);
         }});
  }

  Tile multiply(const Place& place, const Run& run, const Dim& number, const LeftReader& left) const {
    Tile tile(k_, tile_, product_.dtype());
    const Dim group_columns = ceil_div(product_.columns(), tile_.columns()) * tile_.columns();
    const Dim panel = (place.group * group_columns + place.first_column) * product_.depth();
    const Dim weights = panel + run.first_step * tile_.columns();
    // The next run's weights follow this one's. The block's tiles fetch them between them, at an even rate.
    const Dim rate = held(k_, ceil_div(tile_.columns(), max(place.tiles, 1)), tile_.columns());
    const int unroll = steps_per_iteration(tile_, tile_);
    const auto add_step = [&](const Dim& step) {
      tile.add_outer_product([&](int row) { return left(row, step); },
                             [&](const Dim& columns) {
                               return packed_ ? k_.load(*packed_, weights + step * tile_.columns() + columns,
                                                        {tile_.lanes})
                                              : right_copy_->load(step, columns);
                             });
    };
    for_unrolled(k_, run.steps, unroll, add_step, [&](const Dim& first) {
      for (int i = 0; packed_ && i < unroll; ++i) {
        k_.prefetch(*packed_,
                    weights + run.steps * tile_.columns() + (number * run.steps + first + i) * rate);
      }
    });
    return tile;
  }

  void finish_block(const Place& place) const {
    const bool ragged = may_leave_remainder(product_.columns(), tile_.lanes);
    k_.for_each(place.rows, [&](const Dim& row) {
      for_vectors(k_, place.columns, tile_.lanes, ragged, [&](const Dim& column, const Lanes& lanes) {
        const Index point =
            product_.result_index(place.group, place.first_row + row, place.first_column + column);
        emit_epilogue(frame_, point, sums_.load(row, column), lanes);
      });
    });
  }

  Frame& frame_;
  Builder& k_;
  Product product_;
  Patches patches_;
  Segments segments_;
  TileShape tile_;
  std::int64_t block_rows_;
  ScratchMatrix sums_;
  Buffer windows_;  // of the block's rows
  std::optional<ScratchMatrix> left_copy_;
  std::optional<Buffer> packed_;
  std::optional<ScratchMatrix> right_copy_;
};

}  // namespace

void schedule_implicit_product(Frame& frame, const Machine& machine) {
  ImplicitSchedule(frame, machine).emit();
}

}  // namespace sinter::cpu
