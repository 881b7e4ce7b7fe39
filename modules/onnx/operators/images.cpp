#include "sinter/modules/onnx/operators/images.hpp"

#include <numeric>

#include "sinter/graph/graph_state.hpp"

namespace sinter::onnx {
namespace {

int checked_int(std::string_view name, std::int64_t value, int least) {
  if (value < least) reject("{} must be at least {}, not {}", name, least, value);
  if (!std::in_range<int>(value)) refuse("{} as large as {}", name, value);
  return static_cast<int>(value);
}

GraphTensor move_axis(const GraphTensor& x, int from, int to) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return permute(x, std::move(axes));
}

}  // namespace

Shape space_of(const GraphTensor& image) {
  if (image.rank() < 3) reject("{} is not [batch, channels] and at least one more axis", image.type());
  return {image.shape().begin() + 2, image.shape().end()};
}

GraphTensor channels_last(const GraphTensor& image) { return move_axis(image, 1, image.rank() - 1); }

GraphTensor channels_first(const GraphTensor& image) { return move_axis(image, image.rank() - 1, 1); }

GraphTensor along(const GraphTensor& vector, int axis, int rank) {
  Shape shape(rank - axis, 1);
  shape.front() = element_count(vector.shape());
  return reshape(vector, std::move(shape));
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

std::vector<int> per_axis(Call& call, std::string_view name, std::size_t count, int least) {
  std::vector<int> values(count, least);
  const std::optional<Extents> given = call.integers(name);
  if (!given || given->empty()) return values;
  if (given->size() != count) reject("{} has {} entries, not {}", name, given->size(), count);
  for (std::size_t i = 0; i < count; ++i) values[i] = checked_int(name, (*given)[i], least);
  return values;
}

Shape read_kernel_shape(Call& call, std::size_t count) {
  if (call.integers("kernel_shape").value_or(Extents{}).empty())
    reject("the attribute kernel_shape is missing");
  const std::vector<int> sizes = per_axis(call, "kernel_shape", count, 1);
  return {sizes.begin(), sizes.end()};
}

AutoPad read_auto_pad(Call& call) {
  if (call.string("auto_pad") == "") return AutoPad::none;
  return choice<AutoPad>(call, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Sliding::Sliding(Call& call, Shape window)
    : kernel(std::move(window)),
      strides(per_axis(call, "strides", kernel.size(), 1)),
      dilations(per_axis(call, "dilations", kernel.size(), 1)) {
  const std::vector<int> pads = per_axis(call, "pads", 2 * kernel.size(), 0);
  before.assign(pads.begin(), pads.begin() + rank());
  after.assign(pads.begin() + rank(), pads.end());
}

void Sliding::split_padding(int axis, const Dim& total, AutoPad mode) {
  const Dim padding = max(total, 0);
  before[axis] = mode == AutoPad::same_upper ? padding / 2 : padding - padding / 2;
  after[axis] = padding - before[axis];
}

void Sliding::pad_automatically(AutoPad mode, const Shape& space) {
  if (mode == AutoPad::none) return;
  for (int i = 0; i < rank(); ++i) {
    const Dim needed = (ceil_div(space[i], strides[i]) - 1) * strides[i] + reach(i);
    split_padding(i, mode == AutoPad::valid ? 0 : needed - space[i], mode);
  }
}

Sliding weight_sliding(Call& call, const GraphTensor& x, const GraphTensor& weight) {
  if (weight.rank() != x.rank()) reject("the weight {} does not suit {}", weight.type(), x.type());
  const Shape kernel = space_of(weight);
  const Shape stated = to_shape(call.integers("kernel_shape").value_or(Extents{}));
  if (!stated.empty() && is_static(kernel) && stated != kernel)
    reject("kernel_shape is {}, but the weight is {}", to_string(stated), weight.type());
  return {call, kernel};
}

int read_count(Call& call, std::string_view name) {
  return checked_int(name, call.integer(name).value_or(1), 1);
}

GraphTensor convolve(Call& call, const GraphTensor& x, const GraphTensor& weight) {
  Sliding sliding = weight_sliding(call, x, weight);
  sliding.pad_automatically(read_auto_pad(call), space_of(x));
  const ir::Conv op{sliding.strides, sliding.dilations, sliding.before, sliding.after,
                    read_count(call, "group")};
  return make_op(op, {channels_last(x), move_axis(channels_last(weight), 0, x.rank() - 1)}, {});
}

GraphTensor add_bias(Call& call, int index, const GraphTensor& x) {
  const std::optional<GraphTensor> bias = call.optional_input(index);
  return bias ? x + reshape(*bias, {x.dim(-1)}) : x;
}

GraphTensor cubic_weight(const GraphTensor& distance, double a) {
  const GraphTensor d = minimum(abs(distance), 2);
  return where(d <= 1, (d - 1) * ((d * (a + 2) - 1) * d - 1), (d - 1) * square(d - 2) * a);
}

}  // namespace sinter::onnx
