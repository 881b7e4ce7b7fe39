// The layers that ONNX Runtime's optimiser fuses. They are taken apart here, and Sinter fuses them again.
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

double epsilon_of(Call& call) { return call.real("epsilon").value_or(1e-12F); }

std::optional<GraphTensor> widened_input(Call& call, int index) {
  return call.has_input(index) ? std::optional(widened(call.input(index))) : std::nullopt;
}

// `x` plus input `index`, if there is one.
GraphTensor plus_input(Call& call, const GraphTensor& x, int index) {
  return call.has_input(index) ? x + widened(call.input(index)) : x;
}

template <bool approximate>
Results import_gelu(Call& call) {
  const GraphTensor x = plus_input(call, widened(call.input(0)), 1);
  return cast(gelu(x, {.approximate = approximate}), call.input(0).dtype());
}

Results import_quick_gelu(Call& call) {
  const GraphTensor x = widened(call.input(0));
  return cast(x * sigmoid(x * call.real("alpha").value_or(1.702F)), call.input(0).dtype());
}

Results import_fused_matmul(Call& call) {
  if (call.flag("transBatchA") || call.flag("transBatchB")) refuse("transposed batch axes");
  const GraphTensor a = call.flag("transA") ? transpose(call.input(0)) : call.input(0);
  const GraphTensor b = call.flag("transB") ? transpose(call.input(1)) : call.input(1);
  const double alpha = call.real("alpha").value_or(1);
  if (alpha == 1) return stretching_matmul(a, b);
  if (a.dtype() != b.dtype()) reject("the inputs are {} and {}", a.dtype(), b.dtype());
  // A 16-bit product may overflow where its multiple does not.
  return cast(stretching_matmul(widened(a), widened(b)) * alpha, a.dtype());
}

// The outputs are the result, the mean, the inverse deviation and the sum that was normalised. The simplified
// form has no beta and takes the mean to be 0.
template <bool simplified>
Results import_skip_norm(Call& call) {
  const DType dtype = call.input(0).dtype();
  const GraphTensor x = plus_input(call, widened(call.input(0)), simplified ? 3 : 4) + widened(call.input(1));
  const NormOptions options{.weight = widened(call.input(2)),
                            .bias = simplified ? std::nullopt : widened_input(call, 3),
                            .epsilon = epsilon_of(call)};
  const GraphTensor y = simplified ? rms_norm(x, options) : layer_norm(x, options);
  const GraphTensor centre = simplified ? zeros_like(mean(x, -1, true)) : mean(x, -1, true);
  const GraphTensor deviation = sqrt(mean(square(x - centre), -1, true) + options.epsilon);
  return std::vector{cast(y, dtype), cast(centre, DType::f32), cast(1 / deviation, DType::f32),
                     cast(x, dtype)};
}

// Its second output is each sequence's length, by the mask.
Results import_embed_norm(Call& call) {
  call.ignore("mask_index_type");  // which says whether that output is wanted
  const GraphTensor words = call.input(0);
  if (words.rank() != 2) reject("the ids {} are not a matrix", words.type());
  const GraphTensor positions = call.has_input(8) ? call.input(8) : call.graph().iota(words.dim(1));
  GraphTensor x = widened(gather(call.input(2), words));
  x = x + widened(gather(call.input(3), positions));
  if (call.has_input(1)) x = x + widened(gather(call.input(4), call.input(1)));
  const GraphTensor y = layer_norm(x, {widened(call.input(5)), widened(call.input(6)), epsilon_of(call)});
  const GraphTensor lengths = call.has_input(7) ? sum(cast(equal(call.input(7), 1), DType::i32), 1)
                                                : zeros(call.graph(), {words.dim(0)}, DType::i32);
  const DType dtype = call.input(2).dtype();
  return std::vector{cast(y, dtype), lengths, cast(x, dtype)};
}

constexpr auto table = std::to_array<Operator>({
    {"com.microsoft.Gelu", 1, import_gelu<false>},
    {"com.microsoft.BiasGelu", 1, import_gelu<false>},
    {"com.microsoft.FastGelu", 1, import_gelu<true>},
    {"com.microsoft.QuickGelu", 1, import_quick_gelu},
    {"com.microsoft.FusedMatMul", 1, import_fused_matmul, "No transposed batch axes."},
    {"com.microsoft.SkipLayerNormalization", 1, import_skip_norm<false>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, import_skip_norm<true>},
    {"com.microsoft.EmbedLayerNormalization", 1, import_embed_norm},
});

}  // namespace

std::span<const Operator> microsoft_layer_operators() { return table; }

}  // namespace sinter::onnx
