#include "sinter/graph/ir/ops/convolution.hpp"

#include "sinter/graph/ir/ops/movement.hpp"
#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

// The pixel that a tap of an output pixel reads, or nothing in the padding. All three are row-major
// positions.
std::optional<std::int64_t> source_pixel(const Conv& conv, const Evaluation& in, std::int64_t pixel,
                                         std::int64_t tap) {
  std::int64_t source = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = conv.strides.size(); axis-- > 0;) {
    const std::int64_t size = in[0].extents()[axis + 1];
    const std::int64_t count = in.extents[axis + 1];
    const std::int64_t taps = in[1].extents()[axis];
    const std::int64_t at = pixel % count * conv.strides[axis] + tap % taps * conv.dilations[axis] -
                            conv.before[axis].evaluate(in.bindings);
    if (at < 0 || at >= size) return std::nullopt;
    source += at * stride;
    stride *= size;
    pixel /= count;
    tap /= taps;
  }
  return source + pixel * stride;
}

template <typename T>
Tensor correlate(const Conv& conv, const Evaluation& in) {
  const Tensor x = in[0].cast(dtype_of<T>());
  const Tensor weight = in[1].cast(dtype_of<T>());
  Tensor result(dtype_of<T>(), in.extents);
  const std::int64_t features = in.extents.back();
  const std::int64_t depth = weight.extents().end()[-2];
  const std::int64_t width = features / conv.groups;
  const std::int64_t taps = element_count(std::span(weight.extents()).first(conv.strides.size()));
  T* sums = result.mutable_data<T>().data();
  for (std::int64_t pixel = 0; pixel * features < result.size(); ++pixel, sums += features) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::optional<std::int64_t> source = source_pixel(conv, in, pixel, tap);
      if (!source) continue;
      const T* channels = x.data<T>().data() + *source * depth * conv.groups;
      const T* matrix = weight.data<T>().data() + tap * depth * features;
      for (std::int64_t channel = 0; channel < depth * conv.groups; ++channel) {
        const T* row = matrix + channel % depth * features;
        for (std::int64_t j = channel / depth * width; j < (channel / depth + 1) * width; ++j)
          sums[j] = scalar::add(sums[j], scalar::multiply(channels[channel], row[j]));
      }
    }
  }
  return result.cast(in.dtype);
}

}  // namespace

TensorType Conv::infer(Inference& in) const {
  in.expect_operands(2);
  const DType dtype = in.common_dtype();
  if (dtype == DType::boolean) in.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  const Shape& x = in[0].shape;
  const Shape& weight = in[1].shape;
  if (x.size() < 3 || weight.size() != x.size())
    in.fail(ErrorCode::shape_mismatch, "the operands need one rank, of at least 3");
  const std::size_t spatial = x.size() - 2;
  if (strides.size() != spatial || dilations.size() != spatial || before.size() != spatial ||
      after.size() != spatial) {
    in.fail(ErrorCode::invalid_argument,
            fmt::format("needs a stride, a dilation and padding for each of {} spatial axes", spatial));
  }
  if (groups < 1) in.fail(ErrorCode::invalid_argument, "there must be at least one group");
  in.unify(x.back(), weight[spatial] * groups, "the input's channels do not match the weight's");
  in.unify(weight.back() % groups, 0, fmt::format("the features do not divide into {} groups", groups));
  in.expect_sizes(before);
  in.expect_sizes(after);
  Shape shape{x.front()};
  for (std::size_t axis = 0; axis < spatial; ++axis) {
    shape.push_back(count_windows(in, before[axis] + x[axis + 1] + after[axis], weight[axis], strides[axis],
                                  dilations[axis]));
  }
  shape.push_back(weight.back());
  return {dtype, std::move(shape)};
}

Tensor Conv::evaluate(const Evaluation& in) const {
  return scalar::in_widest_type(in.dtype, [&]<typename T>(T) { return correlate<T>(*this, in); });
}

Dim Conv::flops(const Workload& work) {
  const Shape& weight = work.operands[1].shape;
  return 2 * element_count(work.result.shape) * element_count(std::span(weight).first(weight.size() - 1));
}

}  // namespace sinter::ir
