#include "sinter/codegen/kernel/depthwise.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {

// The leading entries of an index in the input and of one in the weight.
struct DepthwiseTile::Place {
  Index input;
  Index tap;
  Dim channels;
  Lanes lanes;
};

DepthwiseTile::DepthwiseTile(Builder& k, const Product& product, Index line, Dim first, int pixels,
                             bool interior)
    : k_(k),
      product_(product),
      conv_(*product.convolution()),
      line_(std::move(line)),
      first_(std::move(first)),
      pixels_(pixels),
      interior_(interior) {}

std::vector<Value> DepthwiseTile::sums(const Dim& channels, const Lanes& lanes) const {
  std::vector<Variable> sums;
  sums.reserve(pixels_);
  for (int pixel = 0; pixel < pixels_; ++pixel)
    sums.push_back(k_.variable(k_.splat(k_.constant(product_.dtype(), 0), lanes.count)));
  if (element_count(product_.left().shape()) != 0) add_axis({{line_.front()}, {}, channels, lanes}, sums);
  std::vector<Value> values(sums.size());
  std::ranges::transform(sums, values.begin(), &Variable::get);
  return values;
}

// On the axes before the last, a loop takes just the taps that lie in the image.
void DepthwiseTile::add_axis(const Place& place, std::span<const Variable> sums) const {
  const std::size_t axis = place.tap.size();
  if (axis + 1 == line_.size()) return add_line(place, sums);
  const Dim& length = product_.left().shape()[axis + 1];
  const Dim& taps = product_.right().shape()[axis];
  const Dim start = line_[axis + 1] * conv_.strides[axis] - conv_.before[axis];
  const auto taps_within = [&](const Dim& distance) {
    return k_.as_index(k_.index(min(ceil_div(max(distance, 0), conv_.dilations[axis]), taps)), taps + 1);
  };
  const Dim first = conv_.before[axis] == 0 ? 0 : taps_within(-start);
  const Dim end = conv_.after[axis] == 0 ? taps : taps_within(length - start);
  k_.for_each(end - first, [&](const Dim& number) {
    Place inner = place;
    inner.tap.push_back(k_.bounded(first + number, taps));
    inner.input.push_back(k_.bounded(start + (first + number) * conv_.dilations[axis], length));
    add_axis(inner, sums);
  });
}

void DepthwiseTile::add_line(const Place& place, std::span<const Variable> sums) const {
  const auto extended = [](Index index, std::initializer_list<Dim> rest) {
    index.insert(index.end(), rest);
    return index;
  };
  // By each input's distance from the first: the pixels that read it, with their weights.
  std::map<std::int64_t, std::vector<std::pair<int, Value>>> readers;
  for (std::int64_t tap = 0; tap < product_.right().shape().end()[-3].value(); ++tap) {
    const Value weight = product_.right().element(extended(place.tap, {tap, 0, place.channels}), place.lanes);
    for (int pixel = 0; pixel < pixels_; ++pixel)
      readers[std::int64_t{pixel} * conv_.strides.back() + tap * conv_.dilations.back()].emplace_back(pixel,
                                                                                                      weight);
  }
  const Dim& length = product_.left().shape().end()[-2];
  for (const auto& entry : readers) {
    const Dim x = first_ * conv_.strides.back() - conv_.before.back() + entry.first;
    const auto add = [&] {
      const Value input = product_.left().element(
          extended(place.input, {k_.bounded(x, length), place.channels}), place.lanes);
      for (const auto& [pixel, weight] : entry.second) sums[pixel].set(fma(input, weight, sums[pixel].get()));
    };
    if (interior_) {
      add();
    } else {
      k_.if_less(-1, x, [&] { k_.if_less(x, length, add); });
    }
  }
}

void DepthwiseTile::if_in_line(const Dim& pixel, const Dim& channels,
                               const std::function<void(const Index&)>& body) const {
  const Dim& width = product_.node().type.shape.end()[-2];
  Index point = line_;
  point.insert(point.end(), {k_.bounded(first_ + pixel, width), channels});
  if (interior_) return body(point);
  k_.if_less(first_ + pixel, width, [&] { body(point); });
}

}  // namespace sinter::kernel
