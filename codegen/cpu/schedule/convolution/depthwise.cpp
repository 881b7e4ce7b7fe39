// Depthwise convolutions. A task is a stretch of one output line. Each of its tiles goes through all the
// channels, a vector at a time. The tiles at a line's ends have variants that leave out the padding's taps.
#include "sinter/codegen/kernel/depthwise.hpp"

#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"
#include "sinter/codegen/cpu/schedule/epilogue.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// As many chains of FMAs as keep a core busy. They leave registers for a line of a 7 by 7 kernel.
constexpr int most_pixels = 8;
// Enough to hide a task's index arithmetic.
constexpr std::int64_t tiles_per_task = 16;
// Tiles at a line's ends that get a variant each. Any more share one, which tests each input.
constexpr std::int64_t most_variants = 3;

int pixels_per_tile(const Dim& width) {
  if (!width.is_static() || width == 0) return most_pixels;
  return static_cast<int>(ceil_div(width, ceil_div(width, most_pixels)).value());
}

class DepthwiseSchedule {
 public:
  DepthwiseSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        product_(frame),
        conv_(*product_.convolution()),
        lines_(product_.node().type.shape.begin(), product_.node().type.shape.end() - 2),
        width_(product_.node().type.shape.end()[-2]),
        lanes_(lanes_for(conv_.groups, machine.lanes(product_.dtype()))),
        pixels_(pixels_per_tile(width_)),
        tiles_(ceil_div(width_, pixels_)),
        sums_(k_, product_.dtype(), pixels_, has_short_epilogue(frame) ? 0 : conv_.groups, lanes_) {
    const Dim step = Dim(pixels_) * conv_.strides.back();
    const Dim reach = Dim(pixels_ - 1) * conv_.strides.back() +
                      (product_.right().shape().end()[-3] - 1) * conv_.dilations.back() + 1;
    const Dim room = conv_.before.back() + product_.left().shape().end()[-2] - reach;
    first_interior_ = ceil_div(conv_.before.back(), step);
    interior_end_ = held(k_, max(room + step, 0) / step);
  }

  void emit() const {
    Shape tasks = lines_;
    tasks.push_back(ceil_div(tiles_, tiles_per_task));
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      Index line = fusion::delinearize(task, tasks);
      for (std::size_t axis = 0; axis < line.size(); ++axis)
        line[axis] = tasks[axis] == 1 ? 0 : k_.as_index(k_.index(line[axis]), tasks[axis]);
      const Dim first = line.back() * tiles_per_task;
      line.pop_back();
      k_.for_each(min(tiles_ - first, tiles_per_task), [&](const Dim& number) {
        emit_tile(line, first + number);
        if (!has_short_epilogue(frame_)) finish_tile(line, (first + number) * pixels_);
      });
    });
  }

 private:
  // Those at the ends whose place is static.
  std::vector<std::int64_t> tiles_with_variants() const {
    std::vector<std::int64_t> numbers;
    if (!first_interior_.is_static()) return numbers;
    const std::int64_t start = std::min({first_interior_.value(), tiles_.bounds().high, most_variants});
    for (std::int64_t number = 0; number < start; ++number) numbers.push_back(number);
    if (!tiles_.is_static() || !interior_end_.is_static()) return numbers;
    for (std::int64_t number = std::max(start, interior_end_.value());
         number < tiles_.value() && std::ssize(numbers) < most_variants; ++number) {
      numbers.push_back(number);
    }
    return numbers;
  }

  void emit_tile(const Index& line, const Dim& number) const {
    const std::vector<std::int64_t> variants = tiles_with_variants();
    const Dim interior_tiles = max(interior_end_ - first_interior_, 0);
    const auto only = [&](const Dim& tile, const Builder::Body& body) {
      k_.if_less(tile - 1, number, [&] { k_.if_less(number, tile + 1, body); });
    };
    const auto at = [&](const Dim& tile, bool interior) { emit_channels(line, tile * pixels_, interior); };
    for (const std::int64_t variant : variants) only(variant, [&] { at(variant, false); });
    if (interior_tiles != 0)
      k_.if_less(first_interior_ - 1, number,
                 [&] { k_.if_less(number, interior_end_, [&] { at(number, true); }); });
    if (interior_tiles + std::ssize(variants) == tiles_) return;

    Value remains =
        (k_.index(number) < k_.index(first_interior_)) | (k_.index(number) >= k_.index(interior_end_));
    for (const std::int64_t variant : variants)
      remains = remains & not_equal(k_.index(number), k_.index(variant));
    k_.branch(remains, [&] { at(number, false); });
  }

  void emit_channels(const Index& line, const Dim& first, bool interior) const {
    const DepthwiseTile tile(k_, product_, line, first, pixels_, interior);
    const bool ragged = may_leave_remainder(conv_.groups, lanes_);
    for_masked_vectors(k_, conv_.groups, lanes_, ragged, [&](const Dim& channels, const Lanes& lanes) {
      prefetch_next_line(line, first, channels - k_.lane(lanes_));
      const std::vector<Value> sums = tile.sums(channels, lanes);
      for (int pixel = 0; pixel < pixels_; ++pixel) {
        if (has_short_epilogue(frame_)) {
          tile.if_in_line(pixel, channels,
                          [&](const Index& point) { emit_epilogue(frame_, point, sums[pixel], lanes); });
        } else {
          sums_.store(pixel, channels, sums[pixel]);
        }
      }
    });
  }

  void finish_tile(const Index& line, const Dim& first) const {
    const bool ragged = may_leave_remainder(conv_.groups, lanes_);
    k_.for_each(part_length(width_, first, pixels_), [&](const Dim& pixel) {
      for_epilogue_vectors(
          frame_, conv_.groups, lanes_, ragged, [&](const Dim& channels, const Lanes& lanes) {
            Index point = line;
            point.insert(point.end(),
                         {k_.bounded(first + pixel, width_), k_.bounded(channels, conv_.groups)});
            emit_epilogue(frame_, point, sums_.load(pixel, channels, lanes), lanes);
          });
    });
  }

  // A tile reads many short streams, which the processor does not foresee. So in the order of memory, it
  // fetches the inputs that the tile below it will be the first to read, and that tile's outputs.
  void prefetch_next_line(const Index& line, const Dim& first, const Dim& channel) const {
    if (line.size() < 2) return;
    const std::size_t axis = line.size() - 2;
    const Dim last_tap = (product_.right().shape()[axis] - 1) * conv_.dilations[axis];
    const int line_elements = Machine::cache_line / size_of(product_.node().type.dtype);
    const int stride = std::min(conv_.strides.back(), 2);
    Index input = line;
    for (std::size_t i = 0; i <= axis; ++i) input[i + 1] = line[i + 1] * conv_.strides[i] - conv_.before[i];
    input.insert(input.end(), {first * conv_.strides.back(), 0});
    for (int below = 1; below <= std::min(conv_.strides[axis], 2); ++below) {
      Index index = input;
      index[axis + 1] = index[axis + 1] + last_tap + below;
      for (int element = 0; element < pixels_ * stride * lanes_; element += line_elements) {
        index.back() = channel * pixels_ * stride + element;
        product_.left().prefetch(index);
      }
    }
    Index output = line;
    output.back() = output.back() + 1;
    output.insert(output.end(), {first, channel * pixels_});
    prefetch_epilogue(frame_, output, pixels_ * lanes_);
  }

  Frame& frame_;
  Builder& k_;
  Product product_;
  const ir::Conv& conv_;
  Shape lines_;  // the result's axes before its last spatial one
  Dim width_;
  int lanes_;
  int pixels_;  // of a tile
  Dim tiles_;   // in a line
  // The tiles whose windows meet no padding along the line.
  Dim first_interior_;
  Dim interior_end_;
  ScratchMatrix sums_;  // of one tile, for a long epilogue
};

}  // namespace

void schedule_depthwise(Frame& frame, const Machine& machine) { DepthwiseSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
