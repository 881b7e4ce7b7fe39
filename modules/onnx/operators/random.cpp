// Operators that draw random numbers. ONNX leaves the generator open, so the draws are Sinter's own.
#include <bit>

#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

using Distribution = GraphTensor (*)(Call& call, const Shape& shape, DType dtype);

RandomOptions random_options(Call& call, DType dtype) {
  const std::optional<double> seed = call.real("seed");
  return {.dtype = dtype, .seed = seed ? std::optional(std::bit_cast<std::uint64_t>(*seed)) : std::nullopt};
}

GraphTensor draw_uniform(Call& call, const Shape& shape, DType dtype) {
  const double low = call.real("low").value_or(0);
  const double high = call.real("high").value_or(1);
  return uniform(call.graph(), shape, random_options(call, dtype)) * (high - low) + low;
}

GraphTensor draw_normal(Call& call, const Shape& shape, DType dtype) {
  const GraphTensor standard = normal(call.graph(), shape, random_options(call, dtype));
  return standard * call.real("scale").value_or(1) + call.real("mean").value_or(0);
}

template <Distribution draw>
Results import_random(Call& call) {
  const std::optional<Extents> extents = call.integers("shape");
  if (!extents) reject("the attribute shape is missing");
  return draw(call, to_shape(*extents), dtype_attribute(call, "dtype", DType::f32));
}

template <Distribution draw>
Results import_random_like(Call& call) {
  const TensorType type = call.input(0).type();
  return draw(call, type.shape, dtype_attribute(call, "dtype", type.dtype));
}

Results import_bernoulli(Call& call) {
  const GraphTensor chance = widened(call.input(0));
  const GraphTensor draws = uniform(call.graph(), chance.shape(), random_options(call, chance.dtype()));
  return cast(draws < chance, dtype_attribute(call, "dtype", call.input(0).dtype()));
}

// A sample's class is the number of running totals that its draw has passed.
Results import_multinomial(Call& call) {
  const GraphTensor logits = widened(call.input(0));
  if (logits.rank() != 2) reject("{} is not a matrix", logits.type());
  if (logits.dim(1) == 0) reject("{} has no classes to draw from", logits.type());
  const GraphTensor totals = unsqueeze(cumsum(softmax(logits)), 1);
  const Shape shape{logits.dim(0), call.integer("sample_size").value_or(1), 1};
  const GraphTensor draws = uniform(call.graph(), shape, random_options(call, logits.dtype()));
  const GraphTensor passed = slice(totals, 2, {.stop = -1}) <= draws * slice(totals, 2, {.start = -1});
  return sum(cast(passed, dtype_attribute(call, "dtype", DType::i32)), 2);
}

Results keep_everything(Call& call) {
  const GraphTensor x = call.input(0);
  return std::vector{x, ones(call.graph(), x.shape(), call.opset() < 10 ? x.dtype() : DType::boolean)};
}

Results import_inference_dropout(Call& call) {
  call.ignore("ratio");
  return keep_everything(call);
}

Results import_dropout(Call& call) {
  const auto is_zero = [&](int index) {
    const std::optional<Tensor> value = call.has_input(index) ? call.input_constant(index) : std::nullopt;
    return value && value->size() == 1 && value->as_double(0) == 0;
  };
  const std::optional<std::int64_t> seed = call.integer("seed");
  const bool inference = !call.has_input(2) || is_zero(2);
  if (is_zero(1) || inference) return keep_everything(call);

  const GraphTensor x = widened(call.input(0));
  const GraphTensor wanted =
      call.has_input(1) ? cast(reshape(call.input(1), {}), x.dtype()) : call.graph().scalar(0.5, x.dtype());
  const GraphTensor ratio = where(reshape(call.input(2), {}), wanted, 0);
  const GraphTensor kept = uniform(call.graph(), x.shape(), {.dtype = x.dtype(), .seed = seed}) >= ratio;
  return std::vector{cast(where(kept, x / (1 - ratio), 0), call.input(0).dtype()), kept};
}

constexpr auto table = std::to_array<Operator>({
    {"RandomUniform", 1, import_random<draw_uniform>},
    {"RandomUniformLike", 1, import_random_like<draw_uniform>},
    {"RandomNormal", 1, import_random<draw_normal>},
    {"RandomNormalLike", 1, import_random_like<draw_normal>},
    {"Bernoulli", 15, import_bernoulli},
    {"Multinomial", 7, import_multinomial},
    {"Dropout", 7, import_inference_dropout},
    {"Dropout", 12, import_dropout},
});

}  // namespace

std::span<const Operator> random_operators() { return table; }

}  // namespace sinter::onnx
