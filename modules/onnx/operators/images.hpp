// What the operators on images share. An image is [batch, channels, space...] in ONNX. They work on a
// channels-last view of it, so that the permutes between two layers cancel.
#pragma once

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/call.hpp"

namespace sinter::onnx {

// An image's sizes after the first two, of which there is at least one.
Shape space_of(const GraphTensor& image);
GraphTensor channels_last(const GraphTensor& image);
GraphTensor channels_first(const GraphTensor& image);

// `vector`, shaped to run along `axis` of a tensor with `rank` axes.
GraphTensor along(const GraphTensor& vector, int axis, int rank);
Shape joined(std::initializer_list<Shape> parts);

// The position among `names` of a string attribute, whose default is the first.
template <typename Enum>
Enum choice(Call& call, std::string_view attribute, std::initializer_list<std::string_view> names) {
  const std::string_view given = call.string(attribute).value_or(*names.begin());
  const auto* found = std::ranges::find(names, given);
  if (found == names.end()) reject("{} is no {}", quote(given), attribute);
  return static_cast<Enum>(found - names.begin());
}

// An attribute of `count` numbers. `least` is their lower bound and their default.
std::vector<int> per_axis(Call& call, std::string_view name, std::size_t count, int least);
// The required attribute kernel_shape.
Shape read_kernel_shape(Call& call, std::size_t count);

enum class AutoPad { none, valid, same_upper, same_lower };
AutoPad read_auto_pad(Call& call);

// How a window slides over an image. Each list has an entry for each spatial axis.
struct Sliding {
  // From the attributes strides, dilations and pads.
  Sliding(Call& call, Shape window);

  int rank() const { return static_cast<int>(kernel.size()); }
  // From a window's first tap to its last, both included.
  Dim reach(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Dim padded(int axis, const Dim& length) const { return before[axis] + length + after[axis]; }
  Dim count(int axis, const Dim& length) const {
    return (padded(axis, length) - reach(axis)) / strides[axis] + 1;
  }
  // Shares `total` out between an axis's two ends.
  void split_padding(int axis, const Dim& total, AutoPad mode);
  void pad_automatically(AutoPad mode, const Shape& space);

  Shape kernel;
  std::vector<int> strides;
  std::vector<int> dilations;
  Shape before;
  Shape after;
};

// The sliding of a convolution's weight, which the attribute kernel_shape may repeat.
Sliding weight_sliding(Call& call, const GraphTensor& x, const GraphTensor& weight);
// A count, such as that of the groups, whose default is 1.
int read_count(Call& call, std::string_view name);

// The convolution that the node's attributes describe, with the channels last in the result alone.
GraphTensor convolve(Call& call, const GraphTensor& x, const GraphTensor& weight);
// Adds input `index`, if there is one, along the last axis.
GraphTensor add_bias(Call& call, int index, const GraphTensor& x);

// The weight of a pixel at `distance` in Keys' cubic interpolation, whose slope at a distance of 1 is `a`.
GraphTensor cubic_weight(const GraphTensor& distance, double a);

}  // namespace sinter::onnx
