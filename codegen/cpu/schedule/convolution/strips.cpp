// Convolutions with few channels to a group, as in a network's first layer or a grouped one. A pixel then
// gives a register tile too few steps to be worth a test for the padding. So a thread first copies the input
// under a block of output pixels, padding and all, and its tiles run through the whole kernel without a
// break.
//
// The copy has a strip for each line of the kernel. A strip holds the input under the block's part of each
// output line, one part after another, so neighbouring windows share their pixels as they do in the image. A
// task is a block times one panel of features. An image whose channels lie in planes keeps them so, with a
// strip for each.
#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"
#include "sinter/codegen/cpu/schedule/epilogue.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/patches.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// With more, reading the image in place is as fast.
constexpr std::int64_t most_channels = 47;
// A sum is one chain, whose rounding error grows with its length. The limit also bounds the copy.
constexpr std::int64_t longest_window = 2048;
// Groups are copied together up to this many channels, so that the copy reads whole cache lines.
constexpr std::int64_t channels_per_bundle = 64;
// A block's strips take up to half of the first cache, within these limits.
constexpr std::int64_t least_tiles_per_block = 8;
constexpr std::int64_t most_tiles_per_block = 32;

// A line of the kernel is unrolled whole if it has no more steps than this. With few registers, LLVM spills
// in long straight code.
int most_unrolled_steps(const Machine& machine) { return machine.vector_registers > 16 ? 24 : 12; }

// Pixels from a window's first on its last axis to its last.
std::int64_t reach_of(const Product& product) {
  return (product.right().shape().end()[-3].value() - 1) * product.convolution()->dilations.back() + 1;
}

int groups_per_bundle(int groups, std::int64_t channels) {
  int count = static_cast<int>(std::clamp<std::int64_t>(channels_per_bundle / channels, 1, groups));
  while (groups % count != 0) --count;
  return count;
}

// One task's part of the result.
struct Place {
  Dim bundle;
  Dim member;  // the group's number in its bundle
  Stretch tiles;
  Stretch rows;
  Dim panel;
};

class StripSchedule {
 public:
  StripSchedule(Frame& frame, const Machine& machine)
      : k_(frame.builder()),
        memo_(k_),
        product_(frame),
        conv_(*product_.convolution()),
        patches_(k_, product_),
        lines_(patches_.kernel().begin(), patches_.kernel().end() - 1),
        channels_(patches_.channels().value()),
        bundle_(groups_per_bundle(conv_.groups, channels_)),
        planes_(conv_.groups == 1 && product_.left().is_contiguous_along(-2) ? channels_ : 1),
        pixel_size_(bundle_ * channels_ / planes_),
        stride_(conv_.strides.back()),
        reach_(reach_of(product_)),
        pitch_(std::min(stride_, reach_)),
        tile_(best_tile(machine, product_.dtype(), product_.columns())),
        tiles_(k_, product_.rows(), tile_.rows),
        blocks_(k_, tiles_.parts(), tiles_per_block(machine)),
        strip_size_(strip_size()),
        most_unrolled_steps_(most_unrolled_steps(machine)),
        weights_(frame.buffer({product_.node().input(1), tile_.columns(), conv_.groups})),
        strips_(k_.scratch(product_.dtype(), element_count(lines_) * planes_ * strip_size_)),
        starts_(k_.scratch(DType::i64, blocks_.longest() * tiles_.longest())),
        sums_(k_, product_.dtype(), tile_.rows, tile_.columns(), tile_.lanes),
        epilogue_(frame, product_, tile_) {}

  void emit() const {
    const Shape tasks{conv_.groups / bundle_, blocks_.parts(), bundle_, panels()};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      Place place{.bundle = k_.bounded(parts[0], tasks[0]),
                  .member = k_.bounded(parts[2], tasks[2]),
                  .tiles = blocks_[k_.bounded(parts[1], tasks[1])],
                  .panel = k_.bounded(parts[3], tasks[3])};
      place.rows = tiles_.joined(place.tiles);
      memo_.fill_for(task / (bundle_ * panels()), [&] { copy_block(place); });
      k_.for_each(place.tiles.length, [&](const Dim& number) { emit_tile(place, number); });
    });
  }

 private:
  Dim panels() const { return ceil_div(product_.columns(), tile_.columns()); }
  const Dim& width() const { return product_.node().type.shape.end()[-2]; }

  std::int64_t tiles_per_block(const Machine& machine) const {
    const Dim bytes =
        element_count(lines_) * planes_ * tile_.rows * pitch_ * pixel_size_ * size_of(product_.dtype());
    return std::clamp(machine.l1_bytes / 2 / bytes.value(), least_tiles_per_block, most_tiles_per_block);
  }

  // Each part is longer than its windows' pitches by the last one's overhang. A copy is made in whole
  // vectors, of which the last may reach beyond the strip.
  std::int64_t strip_size() const {
    const std::int64_t rows = blocks_.longest() * tiles_.longest();
    const std::int64_t parts = std::min(rows, rows / std::max<std::int64_t>(width().bounds().low, 1) + 2);
    return (rows * pitch_ + parts * (reach_ - pitch_)) * pixel_size_ + tile_.lanes;
  }

  void copy_block(const Place& place) const {
    const Dim line_width = held(k_, width());
    const Dim first_line = held(k_, place.rows.first / line_width);
    const Dim end = place.rows.first + place.rows.length;
    k_.for_each(held(k_, ceil_div(end, line_width) - first_line), [&](const Dim& part) {
      const Dim first = held(k_, max((first_line + part) * line_width, place.rows.first));
      const Dim count = held(k_, min((first_line + part + 1) * line_width, end) - first);
      const Dim top = first - place.rows.first;
      const Dim start = (top * pitch_ + part * (reach_ - pitch_)) * pixel_size_;
      k_.for_each(count, [&](const Dim& row) {
        k_.store(starts_, top + row, k_.index(start + row * pitch_ * pixel_size_));
      });
      const Patches::Window window = patches_.window(first);
      k_.for_each(element_count(lines_), [&](const Dim& line) {
        const Patches::Pixel source = patches_.pixel(window, fusion::delinearize(line, lines_));
        const Dim target = line * planes_ * strip_size_ + start;
        if (pitch_ == stride_)
          return copy_pixels(place, source, window.back(), (count - 1) * pitch_ + reach_, target);
        k_.for_each(count, [&](const Dim& row) {  // the windows leave pixels out
          copy_pixels(place, source, window.back() + k_.index(row * stride_), reach_,
                      target + row * pitch_ * pixel_size_);
        });
      });
    });
  }

  // Copies `count` pixels of the input's `line` from position `first` on. Each vector may overrun into what
  // is written next.
  void copy_pixels(const Place& place, const Patches::Pixel& line, Value first, const Dim& count,
                   const Dim& target) const {
    const Dim& line_length = product_.left().shape().end()[-2];
    const Value length = k_.index(count);
    const auto clamp = [&](Value x) { return lesser_of(greater_of(x, like(x, 0)), length); };
    const Dim skipped = k_.as_index(clamp(-first), Interval::unbounded);
    const Dim copied =
        k_.as_index(select(line.inside, clamp(k_.index(line_length) - first) - k_.index(skipped), 0),
                    Interval::unbounded);
    const Dim source = k_.as_index(first + k_.index(skipped), line_length);

    k_.for_each(planes_, [&](const Dim& plane) {
      const Dim strip = target + plane * strip_size_;
      // Elements that are neighbours in the line and in the strip.
      const auto copy = [&](const Dim& pixel, const Dim& elements) {
        for_vectors(k_, elements, tile_.lanes, [&](const Dim& along, const Lanes& lanes) {
          const Index index =
              source_index(line.index, source + pixel, place.bundle * pixel_size_ + plane, along);
          k_.store(strips_, strip + (skipped + pixel) * pixel_size_ + along,
                   product_.left().element(index, lanes), {tile_.lanes});
        });
      };
      clear(strip, skipped);
      if (bundle_ == conv_.groups) {
        copy(0, copied * pixel_size_);
      } else {
        k_.for_each(copied, [&](const Dim& pixel) { copy(pixel, pixel_size_); });
      }
      clear(strip + (skipped + copied) * pixel_size_, held(k_, count - skipped - copied));
    });
  }

  // In the input, of the element that lies `along` a strip from (`x`, `channel`) of `line`.
  Index source_index(Index line, const Dim& x, const Dim& channel, const Dim& along) const {
    const std::span<const Dim> shape = std::span(product_.left().shape()).last(2);
    const Index rest =
        planes_ > 1
            ? Index{k_.bounded(x + along, shape[0]), channel}
            : fusion::delinearize(k_.bounded(x * shape[1] + channel + along, element_count(shape)), shape);
    line.insert(line.end(), rest.begin(), rest.end());
    return line;
  }

  void clear(const Dim& first, const Dim& pixels) const {
    for_masked_vectors(k_, pixels * pixel_size_, tile_.lanes, false,
                       [&](const Dim& along, const Lanes& lanes) {
                         k_.store(strips_, first + along, k_.constant(product_.dtype(), 0), lanes);
                       });
  }

  void emit_tile(const Place& place, const Dim& number) const {
    const TilePlace result{place.bundle * bundle_ + place.member, tiles_[place.tiles.first + number],
                           place.panel * tile_.columns()};
    epilogue_.prefetch_below(result);
    tiles_.with_static_length(result.rows.length, [&](int height) {
      const Tile tile = multiply(place, result, number, height);
      if (epilogue_.can_take_registers()) return epilogue_.finish(result, tile);
      sums_.accumulate(tile, 0, 0, 0);
    });
    if (!epilogue_.can_take_registers()) epilogue_.finish(result, sums_, 0);
  }

  Tile multiply(const Place& place, const TilePlace& result, const Dim& number, int height) const {
    std::vector<Dim> starts;
    starts.reserve(height);
    for (int row = 0; row < height; ++row) {
      const Value start = k_.load(starts_, result.rows.first - place.rows.first + row);
      starts.push_back(k_.as_index(start, strip_size_) + place.member * channels_);
    }
    const TileShape shape{height, tile_.vectors, tile_.lanes};
    Tile tile(k_, shape, product_.dtype());
    const std::int64_t taps = patches_.kernel().back().value();
    const std::int64_t line_weights = taps * channels_ * tile_.columns();
    const Dim panel = (result.batch * panels() + place.panel) * element_count(lines_);
    const bool whole_lines = taps * channels_ <= most_unrolled_steps_ && shape.rows + 1 >= tile_.rows;
    const auto unroll = static_cast<int>(
        whole_lines ? channels_
                    : std::min<std::int64_t>(channels_, std::int64_t{2} * steps_per_iteration(shape, tile_)));
    k_.for_each(element_count(lines_), [&](const Dim& line) {
      prefetch_next_panel((panel + element_count(lines_) + line) * line_weights, line_weights, number);
      for_unrolled(k_, taps, whole_lines ? static_cast<int>(taps) : 1, [&](const Dim& tap) {
        for_unrolled(k_, channels_, unroll, [&](const Dim& channel) {
          const Dim input = line * planes_ * strip_size_ + tap * conv_.dilations.back() * pixel_size_ +
                            channel * (planes_ > 1 ? strip_size_ : 1);
          const Dim weights = (panel + line) * line_weights + (tap * channels_ + channel) * tile_.columns();
          tile.add_outer_product(
              [&](int row) { return k_.load(strips_, starts[row] + input); },
              [&](const Dim& columns) { return k_.load(weights_, weights + columns, {tile_.lanes}); });
        });
      });
    });
    return tile;
  }

  // The block's tiles fetch the next panel between them, a share of each line of the kernel at a time.
  void prefetch_next_panel(const Dim& first, std::int64_t count, const Dim& number) const {
    if (product_.batches() * panels() == 1) return;
    const std::int64_t share = ceil_div(count, std::max<std::int64_t>(blocks_.longest() - 1, 1)).value();
    prefetch_stream(k_, weights_, first + number * share, share);
  }

  Builder& k_;
  ScratchMemo memo_;
  Product product_;
  const ir::Conv& conv_;
  Patches patches_;
  Shape lines_;            // the kernel's axes but the last
  std::int64_t channels_;  // of one group
  int bundle_;             // how many groups are copied together
  std::int64_t planes_;
  std::int64_t pixel_size_;  // in a strip
  std::int64_t stride_;
  std::int64_t reach_;
  std::int64_t pitch_;  // pixels from one window to the next in a strip
  TileShape tile_;
  EvenSplit tiles_;   // of the output pixels
  EvenSplit blocks_;  // of the tiles
  std::int64_t strip_size_;
  int most_unrolled_steps_;
  Buffer weights_;
  Buffer strips_;
  Buffer starts_;  // in a strip, of the block's windows
  ScratchMatrix sums_;
  TileEpilogue epilogue_;
};

}  // namespace

bool suits_strips(const Frame& frame, const Product& product) {
  if (!frame.graph()[product.node().input(1)].is<ir::Constant>()) return false;
  if (element_count(product.left().shape()) == 0 || element_count(product.right().shape()) == 0) return false;
  const Shape& weight = product.right().shape();
  const Dim window = product.depth() / weight.end()[-3] * reach_of(product);
  return weight.end()[-2].value() <= most_channels && window.value() <= longest_window;
}

void schedule_strips(Frame& frame, const Machine& machine) { StripSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
