// Convolutions by Winograd's minimal filtering. The result is cut into patches of a few pixels each way. A
// patch's inputs are transformed, and then each position in the transformed patch is a matrix product of its
// own: patches by channels, times a weight that was transformed when it was packed. The products are
// transformed back into pixels, which go through the epilogue.
//
// A task is a block of patches times one panel of features. A thread transforms a block's inputs once for all
// the panels that it takes. A one-dimensional image is taken as a single line.
#include <cmath>

#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"
#include "sinter/codegen/cpu/schedule/epilogue.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;
using Values = std::vector<Value>;

// A block takes up to half of the L2 cache, but has at least enough tiles to hide the weights' way from
// memory.
constexpr std::int64_t least_tiles_per_block = 5;
constexpr std::int64_t most_tiles_per_block = 8;
// Channels that go through both axes' transforms together, while they are in the first cache.
constexpr std::int64_t channels_per_pass = 128;
// The output transform magnifies the sums' rounding errors, so they are taken in runs no longer than this.
constexpr std::int64_t run_length = 128;
constexpr int line_floats = Machine::cache_line / sizeof(float);

struct Term {
  double factor;
  Value value;
};

// Their sum, over the last one's factor.
Term gathered(std::span<const Term> terms) {
  Term total = terms.back();
  for (const Term& term : terms.first(terms.size() - 1)) {
    const double ratio = term.factor / total.factor;
    if (std::abs(ratio) == 1) {
      total.value = ratio > 0 ? total.value + term.value : total.value - term.value;
    } else {
      total.value = fma(term.value, ratio, total.value);
    }
  }
  return total;
}

Value sum_of(std::vector<Term> terms) {
  std::ranges::stable_partition(terms, [](const Term& term) { return term.factor != 1; });
  if (terms.back().factor != 1) terms.back() = {1, terms.back().value * terms.back().factor};
  return gathered(terms).value;
}

// Each row is summed in groups. The rows of opposite points have groups that differ only by a factor, and the
// builder computes those once.
Values transform(const MinimalFilter::Matrix& matrix, const Values& values, int (*group_of)(int column)) {
  Values results;
  results.reserve(matrix.size());
  for (const std::vector<double>& row : matrix) {
    std::map<int, std::vector<Term>> groups;
    for (int column = 0; column < std::ssize(row); ++column) {
      if (row[column] != 0) groups[group_of(column)].push_back({row[column], values[column]});
    }
    std::vector<Term> terms;
    terms.reserve(groups.size());
    for (const auto& [number, group] : groups) terms.push_back(gathered(group));
    results.push_back(sum_of(std::move(terms)));
  }
  return results;
}

// One spatial axis.
struct Axis {
  MinimalFilter filter;
  Dim before = 0;
  Dim inputs = 1;
  Dim outputs = 1;

  int size() const { return filter.size(); }
  Dim patches() const { return ceil_div(outputs, filter.outputs); }

  // By even and odd powers.
  Values transform_inputs(const std::function<Value(int)>& input) const {
    return transform(filter.input_transform(), read(input), [](int power) { return power % 2; });
  }
  // By pairs of opposite points.
  Values transform_products(const std::function<Value(int)>& product) const {
    return transform(filter.output_transform(), read(product), [](int point) { return (point + 1) / 2; });
  }

  Values read(const std::function<Value(int)>& element) const {
    Values values;
    values.reserve(size());
    for (int i = 0; i < size(); ++i) values.push_back(element(i));
    return values;
  }
};

Axis axis_of(const Product& product, std::span<const MinimalFilter> filters, std::ptrdiff_t axis) {
  if (axis < 0) return {};
  return {filters[axis], product.convolution()->before[axis], product.left().shape()[axis + 1],
          product.node().type.shape[axis + 1]};
}

// A patch's first output pixel.
struct Patch {
  Dim image;
  Dim y;
  Dim x;
};

// One task's part of the result.
struct Place {
  Dim group;
  Stretch tiles;
  Stretch patches;
  Dim panel;
};

class WinogradSchedule {
 public:
  WinogradSchedule(Frame& frame, const Machine& machine, std::span<const MinimalFilter> filters)
      : frame_(frame),
        k_(frame.builder()),
        memo_(k_),
        product_(frame),
        y_(axis_of(product_, filters, std::ssize(filters) - 2)),
        x_(axis_of(product_, filters, std::ssize(filters) - 1)),
        positions_(std::int64_t{y_.size()} * x_.size()),
        channels_(product_.right().shape().end()[-2].value()),
        tile_(winograd_tile(product_, machine)),
        patch_shape_{product_.left().shape().front(), y_.patches(), x_.patches()},
        tiles_(k_, element_count(patch_shape_), tile_.rows),
        blocks_(k_, tiles_.parts(),
                std::clamp(machine.l2_bytes / 2 / (positions_ * channels_ * size_of(DType::f32) * tile_.rows),
                           least_tiles_per_block, most_tiles_per_block)),
        block_patches_(blocks_.longest() * tiles_.longest()),
        patch_stride_(round_up(channels_, tile_.lanes)),
        // An odd number of lines, so that one patch's positions fall in different sets of the cache.
        position_stride_((round_up(block_patches_ * patch_stride_, line_floats) / line_floats | 1) *
                         line_floats),
        weights_(frame.buffer({product_.node().input(1),
                               tile_.columns(),
                               product_.convolution()->groups,
                               {filters.begin(), filters.end()}})),
        origins_(k_.scratch(DType::i64, block_patches_ * 3)),
        lines_(k_, DType::f32, positions_, channels_per_pass, tile_.lanes),
        inputs_(k_.scratch(DType::f32, positions_ * position_stride_)),
        products_(k_, DType::f32, x_.size() * block_patches_, tile_.columns(), tile_.lanes),
        columns_(k_, DType::f32, block_patches_ * x_.filter.outputs * y_.size(), tile_.columns(),
                 tile_.lanes),
        pixels_(k_, DType::f32, y_.filter.outputs, tile_.columns(), tile_.lanes) {}

  void emit() const {
    const Shape tasks{product_.batches(), blocks_.parts(), panels()};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      Place place{.group = k_.bounded(parts[0], tasks[0]),
                  .tiles = blocks_[k_.bounded(parts[1], tasks[1])],
                  .panel = k_.bounded(parts[2], tasks[2])};
      place.patches = tiles_.joined(place.tiles);
      memo_.fill_for(task / panels(), [&] {
        k_.for_each(place.patches.length, [&](const Dim& patch) { locate_patch(place, patch); });
        k_.for_each(place.patches.length, [&](const Dim& patch) { transform_patch(place, patch); });
      });
      k_.for_each(y_.size(), [&](const Dim& line) {
        k_.for_each(x_.size(), [&](const Dim& column) { multiply(place, line, column); });
        transform_line_back(place, line);
      });
      k_.for_each(place.patches.length, [&](const Dim& patch) { finish_patch(place, patch); });
    });
  }

 private:
  Dim panels() const { return ceil_div(product_.columns(), tile_.columns()); }
  Dim lane() const { return k_.lane(tile_.lanes); }

  Index index_of(const Dim& image, const Dim& y, const Dim& x, const Dim& channel) const {
    return product_.node().type.rank() == 3 ? Index{image, x, channel} : Index{image, y, x, channel};
  }

  // Finding a patch takes divisions, so it is done once for all the panels.
  void locate_patch(const Place& place, const Dim& number) const {
    const Index at = fusion::delinearize(held(k_, place.patches.first + number), patch_shape_);
    k_.store(origins_, number * 3, k_.index(at[0]));
    k_.store(origins_, number * 3 + 1, k_.index(at[1] * y_.filter.outputs));
    k_.store(origins_, number * 3 + 2, k_.index(at[2] * x_.filter.outputs));
  }

  Patch patch_of(const Dim& number) const {
    const auto part = [&](int i, const Dim& extent) {
      return k_.as_index(k_.load(origins_, number * 3 + i), extent);
    };
    return {part(0, patch_shape_.front()), part(1, y_.outputs), part(2, x_.outputs)};
  }

  // As an unsigned number, a negative position lies beyond the axis.
  Value lies_in_image(const Axis& axis, const Dim& position) const {
    return convert(k_.index(position), DType::u64) < convert(k_.index(axis.inputs), DType::u64);
  }

  void transform_patch(const Place& place, const Dim& number) const {
    const Patch patch = patch_of(number);
    k_.for_each(ceil_div(channels_, channels_per_pass), [&](const Dim& pass) {
      const Dim first = pass * channels_per_pass;
      const Stretch channels{place.group * channels_ + first,
                             part_length(channels_, first, channels_per_pass)};
      k_.for_each(y_.size(), [&](const Dim& line) { transform_line(patch, line, channels); });
      k_.for_each(x_.size(), [&](const Dim& column) {
        for_masked_vectors(
            k_, channels.length, tile_.lanes, false, [&](const Dim& channel, const Lanes& lanes) {
              const Values results = y_.transform_inputs(
                  [&](int line) { return lines_.load(Dim(line) * x_.size() + column, channel); });
              for (int line = 0; line < y_.size(); ++line) {
                const Dim position = Dim(line) * x_.size() + column;
                k_.store(inputs_, position * position_stride_ + number * patch_stride_ + first + channel,
                         results[line], lanes);
              }
            });
      });
    });
  }

  // A pixel in the padding reads the line's first instead, and a mask clears what it reads.
  void transform_line(const Patch& patch, const Dim& line, const Stretch& channels) const {
    const Dim y = patch.y + line - y_.before;
    const auto store = [&](const Dim& channel, const Values& results) {
      for (int i = 0; i < x_.size(); ++i) lines_.store(line * x_.size() + i, channel, results[i]);
    };
    const auto transform_pixels = [&](bool padded) {
      const bool ragged = may_leave_remainder(channels_, tile_.lanes);
      for_masked_vectors(
          k_, channels.length, tile_.lanes, ragged, [&](const Dim& channel, const Lanes& lanes) {
            store(channel, x_.transform_inputs([&](int i) {
              const Dim x = patch.x + i - x_.before;
              const Value inside = lies_in_image(x_, x);
              const Dim column =
                  padded ? k_.as_index(select(inside, k_.index(x), 0), x_.inputs) : k_.bounded(x, x_.inputs);
              const Index index =
                  index_of(patch.image, k_.bounded(y, y_.inputs), column, channels.first + channel);
              if (!padded && i >= x_.filter.taps - 1) prefetch_input(index, x_.filter.outputs);
              const Value pixel = product_.left().element(index, lanes);
              if (!padded) return pixel;
              return bitcast(bits_of(pixel) & (0 - convert(inside, DType::u32)), DType::f32);
            }));
          });
    };
    const auto clear = [&] {
      for_masked_vectors(k_, channels.length, tile_.lanes, false, [&](const Dim& channel, const Lanes&) {
        store(channel, Values(x_.size(), k_.constant(DType::f32, 0)));
      });
    };
    const Dim left = patch.x - x_.before;
    const Value whole = lies_in_image(x_, left) & lies_in_image(x_, left + x_.size() - 1);
    k_.branch(
        lies_in_image(y_, y) & (k_.index(x_.inputs) > 0),
        [&] { k_.branch(whole, [&] { transform_pixels(false); }, [&] { transform_pixels(true); }); }, clear);
  }

  // For the next patch along the line.
  void prefetch_input(Index index, int ahead) const {
    index.back() = index.back() - lane();
    index.end()[-2] = index.end()[-2] + ahead;
    product_.left().prefetch(index);
  }

  void multiply(const Place& place, const Dim& line, const Dim& column) const {
    const Dim position = line * x_.size() + column;
    const Dim weights =
        ((place.group * panels() + place.panel) * positions_ + position) * channels_ * tile_.columns();
    // The next position's weights follow this one's. The block's tiles fetch them between them.
    const std::int64_t greatest_rate = ceil_div(tile_.columns(), blocks_.shortest()).value();
    const Dim rate = held(k_, ceil_div(tile_.columns(), max(place.tiles.length, 1)), tile_.columns());
    k_.for_each(place.tiles.length, [&](const Dim& number) {
      const Stretch rows = tiles_[place.tiles.first + number];
      const Dim top = held(k_, rows.first - place.patches.first, block_patches_);
      const Dim inputs = position * position_stride_ + top * patch_stride_;
      const Dim upcoming = weights + channels_ * (tile_.columns() + number * rate);
      prefetch_results(place, position * place.tiles.length + number);
      tiles_.with_static_length(rows.length, [&](int height) {
        const TileShape shape{height, tile_.vectors, tile_.lanes};
        k_.for_each(ceil_div(channels_, run_length), [&](const Dim& run) {
          const Tile tile(k_, shape, DType::f32);
          const int unroll = steps_per_iteration(shape, tile_);
          for_unrolled(
              k_, part_length(channels_, run * run_length, run_length), unroll,
              [&](const Dim& offset) {
                const Dim step = run * run_length + offset;
                tile.add_outer_product(
                    [&](int row) { return k_.load(inputs_, inputs + row * patch_stride_ + step); },
                    [&](const Dim& columns) {
                      return k_.load(weights_, weights + step * tile_.columns() + columns, {tile_.lanes});
                    });
              },
              [&](const Dim& offset) {
                const Dim step = run * run_length + offset;
                prefetch_stream(k_, weights_, upcoming + step * rate, unroll * greatest_rate);
                prefetch_stream(k_, inputs_, inputs + height * (patch_stride_ + step),
                                std::int64_t{unroll} * height);
              });
          products_.accumulate(tile, column * block_patches_ + top, 0, run);
        });
      });
    });
  }

  // The products take long enough to fetch all that the epilogue will touch. Each of their turns takes one
  // line of one patch.
  void prefetch_results(const Place& place, const Dim& turn) const {
    const Dim number = turn / y_.filter.outputs;
    k_.if_less(number, place.patches.length, [&] {
      const Patch patch = patch_of(number);
      for (int x = 0; x < x_.filter.outputs; ++x) {
        const Index point = result_index(place, patch, turn % y_.filter.outputs, x, 0);
        prefetch_epilogue(frame_, point, tile_.columns());
      }
    });
  }

  Dim column_row(const Dim& patch, const Dim& x, const Dim& line) const {
    return (patch * x_.filter.outputs + x) * y_.size() + line;
  }

  void transform_line_back(const Place& place, const Dim& line) const {
    k_.for_each(place.patches.length, [&](const Dim& patch) {
      for (int first = 0; first < tile_.columns(); first += tile_.lanes) {
        const Values results = x_.transform_products(
            [&](int column) { return products_.load(column * block_patches_ + patch, first + lane()); });
        for (int x = 0; x < x_.filter.outputs; ++x)
          columns_.store(column_row(patch, x, line), first + lane(), results[x]);
      }
    });
  }

  Index result_index(const Place& place, const Patch& patch, const Dim& y, const Dim& x,
                     const Dim& column) const {
    const Dim feature = k_.bounded(place.panel * tile_.columns() + column, product_.columns());
    return index_of(patch.image, k_.bounded(patch.y + y, y_.outputs), k_.bounded(patch.x + x, x_.outputs),
                    place.group * product_.columns() + feature);
  }

  void finish_patch(const Place& place, const Dim& number) const {
    const Patch patch = patch_of(number);
    const Dim height = part_length(y_.outputs, patch.y, y_.filter.outputs);
    const Dim features = part_length(product_.columns(), place.panel * tile_.columns(), tile_.columns());
    const bool ragged = may_leave_remainder(product_.columns(), tile_.lanes);
    k_.for_each(part_length(x_.outputs, patch.x, x_.filter.outputs), [&](const Dim& x) {
      for_masked_vectors(k_, features, tile_.lanes, ragged, [&](const Dim& column, const Lanes& lanes) {
        const Values results = y_.transform_products(
            [&](int line) { return columns_.load(column_row(number, x, line), column); });
        const auto finish = [&](const Dim& y, Value sums) {
          emit_epilogue(frame_, result_index(place, patch, y, x, column), sums, lanes);
        };
        if (has_short_epilogue(frame_)) {
          for (int y = 0; y < y_.filter.outputs; ++y) k_.if_less(y, height, [&] { finish(y, results[y]); });
          return;
        }
        for (int y = 0; y < y_.filter.outputs; ++y) pixels_.store(y, column, results[y]);
        k_.for_each(height, [&](const Dim& y) { finish(y, pixels_.load(y, column)); });
      });
    });
  }

  Frame& frame_;
  Builder& k_;
  ScratchMemo memo_;
  Product product_;
  Axis y_;
  Axis x_;
  std::int64_t positions_;  // in a transformed patch
  std::int64_t channels_;   // of one group
  TileShape tile_;
  Shape patch_shape_;
  EvenSplit tiles_;   // of the patches
  EvenSplit blocks_;  // of the tiles
  std::int64_t block_patches_;
  std::int64_t patch_stride_;
  std::int64_t position_stride_;
  Buffer weights_;
  Buffer origins_;          // of the block's patches
  ScratchMatrix lines_;     // one patch's inputs, transformed along x
  Buffer inputs_;           // [position][patch][channel], transformed both ways
  ScratchMatrix products_;  // of one line of positions
  ScratchMatrix columns_;   // of all the lines, transformed back along x
  ScratchMatrix pixels_;    // one column of one patch
};

}  // namespace

void schedule_winograd(Frame& frame, const Machine& machine, std::span<const MinimalFilter> filters) {
  WinogradSchedule(frame, machine, filters).emit();
}

}  // namespace sinter::cpu
