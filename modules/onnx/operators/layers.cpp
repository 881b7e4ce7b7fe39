// Matrix products, softmax, the norms and attention.
#include <cmath>
#include <numeric>

#include "sinter/modules/onnx/operators/table.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

Results import_matmul(Call& call) { return matmul(call.input(0), call.input(1)); }

GraphTensor scaled(const GraphTensor& x, double factor) {
  if (!is_float(x.dtype()) && factor != std::trunc(factor)) refuse("a fractional factor on integers");
  return factor == 1 ? x : x * factor;
}

Results import_gemm(Call& call) {
  GraphTensor a = call.input(0);
  GraphTensor b = call.input(1);
  if (b.rank() != 2 || (call.opset() < 29 && a.rank() != 2))
    reject("{} and {} are not both matrices", a.type(), b.type());
  if (call.flag("transA")) a = transpose(a);
  if (call.flag("transB")) b = transpose(b);
  const GraphTensor product = scaled(matmul(a, b), call.real("alpha").value_or(1));
  const double beta = call.real("beta").value_or(1);
  const std::optional<GraphTensor> c = call.optional_input(2);
  if (!c || beta == 0) return product;
  const GraphTensor result = product + scaled(*c, beta);
  if (result.rank() != product.rank()) reject("{} does not stretch to {}", c->type(), product.type());
  return result;
}

GraphTensor plain_softmax(const GraphTensor& x, int axis) { return softmax(x, axis); }

GraphTensor log_softmax(const GraphTensor& x, int axis) {
  const GraphTensor wide = cast(x, arithmetic_dtype(x.dtype()));
  const GraphTensor shifted = wide - max(wide, axis, true);
  return cast(shifted - log(sum(exp(shifted), axis, true)), x.dtype());
}

// Before opset 13, all the axes from `axis` on count as one.
template <GraphTensor (*function)(const GraphTensor&, int)>
Results import_softmax(Call& call) {
  const GraphTensor x = call.input(0);
  const int axis = to_axis(call.integer("axis").value_or(call.opset() < 13 ? 1 : -1), x.rank());
  if (call.opset() >= 13) return function(x, axis);
  Shape merged(x.shape().begin(), x.shape().begin() + axis);
  merged.push_back(element_count(std::span(x.shape()).subspan(axis)));
  return reshape(function(reshape(x, merged), axis), x.shape());
}

// Sinter computes in f32 or wider, which serves any precision that a model may ask for but f64.
GraphTensor at_precision(const GraphTensor& x, DType wanted) {
  if (!is_float(x.dtype()) || !is_float(wanted)) reject("it cannot compute {} in {}", x.type(), wanted);
  return wanted == DType::f64 ? cast(x, wanted) : x;
}

DType stash_dtype(Call& call) { return to_dtype(call.integer("stash_type").value_or(1)); }

NormOptions norm_options(Call& call) {
  return {.epsilon = call.real("epsilon").value_or(1e-5F),
          .axis = to_axis(call.integer("axis").value_or(-1), call.input(0).rank())};
}

Results import_layer_norm(Call& call) {
  const DType stash = stash_dtype(call);
  const GraphTensor x = at_precision(call.input(0), stash);
  const NormOptions options = norm_options(call);
  GraphTensor y = cast(layer_norm(x, options), call.input(0).dtype()) * call.input(1);
  if (call.has_input(2)) y = y + call.input(2);
  if (!call.wants_output(1) && !call.wants_output(2)) return y;

  std::vector<int> axes(x.rank() - options.axis);
  std::iota(axes.begin(), axes.end(), options.axis);
  const GraphTensor wide = cast(x, arithmetic_dtype(x.dtype()));
  const GraphTensor centre = mean(wide, axes, true);
  const GraphTensor centred = wide - centre;
  const GraphTensor deviation = sqrt(mean(centred * centred, axes, true) + options.epsilon);
  return std::vector{y, cast(centre, stash), cast(1 / deviation, stash)};
}

Results import_rms_norm(Call& call) {
  const GraphTensor weight = call.input(1);
  return cast(rms_norm(at_precision(call.input(0), stash_dtype(call)), norm_options(call)), weight.dtype()) *
         weight;
}

// Input `index` as [batch, heads, length, depth], which it may be already.
GraphTensor split_heads(Call& call, int index, std::string_view attribute) {
  GraphTensor x = call.input(index);
  const std::optional<std::int64_t> heads = call.integer(attribute);
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads.value_or(0) < 1)
    reject("{} needs four axes, or three and {}", x.type(), attribute);
  return permute(reshape(x, {x.dim(0), x.dim(1), *heads, x.dim(2) / *heads}), {0, 2, 1, 3});
}

// What the mask and causality add to the scores of `q` and `k`, if anything.
std::optional<GraphTensor> attention_bias(Call& call, const GraphTensor& q, const GraphTensor& k,
                                          const Dim& past) {
  Graph& graph = call.graph();
  std::optional<GraphTensor> bias = call.optional_input(3);
  if (bias) {
    if (bias->rank() > 4) reject("the mask {} has more than four axes", bias->type());
    if (call.opset() >= 24 && bias->rank() > 0 && provably_at_most(bias->dim(-1) + 1, k.dim(2)))
      refuse("a mask shorter than the keys");
    bias = bias->dtype() == DType::boolean ? where(*bias, graph.scalar(0, q.dtype()), -HUGE_VAL)
                                           : cast(*bias, q.dtype());
  }
  if (call.flag("is_causal")) {
    const GraphTensor last_seen = unsqueeze(graph.iota(q.dim(2)), 1) + graph.dim_value(past);
    bias = where(graph.iota(k.dim(2)) <= last_seen, bias ? *bias : graph.scalar(0, q.dtype()), -HUGE_VAL);
  }
  return bias;
}

// Repeats each head of the keys or values for the query heads that share it.
GraphTensor share_heads(const GraphTensor& x, const Dim& heads) {
  if (x.dim(1) == heads || x.dim(1) == 1) return x;
  const Shape grouped{x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)};
  return reshape(broadcast_to(unsqueeze(x, 2), grouped), {x.dim(0), heads, x.dim(2), x.dim(3)});
}

void refuse_attention_variants(Call& call) {
  if (call.real("softcap").value_or(0) != 0) refuse("a softcap");
  if (call.wants_output(3)) refuse("the qk_matmul_output");
  call.ignore("qk_matmul_output_mode");
  if (call.has_input(6)) refuse("nonpad_kv_seqlen");
  for (const std::string_view side : {"left_window_size", "right_window_size"}) {
    if (call.integer(side).value_or(-1) != -1) refuse("a window");
  }
}

Results import_attention(Call& call) {
  refuse_attention_variants(call);
  const DType precision = to_dtype(call.integer("softmax_precision").value_or(1));
  const GraphTensor q = at_precision(split_heads(call, 0, "q_num_heads"), precision);
  GraphTensor k = split_heads(call, 1, "kv_num_heads");
  GraphTensor v = split_heads(call, 2, "kv_num_heads");
  Dim past = 0;
  if (call.has_input(4) || call.has_input(5)) {
    past = call.input(4).dim(2);
    k = concat({call.input(4), k}, 2);
    v = concat({call.input(5), v}, 2);
  }
  const AttentionOptions options{.mask = attention_bias(call, q, k, past), .scale = call.real("scale")};
  if (!options.scale && !q.dim(3).is_static()) refuse("a symbolic head size and no scale");
  const auto prepared = [&](const GraphTensor& x) { return share_heads(cast(x, q.dtype()), q.dim(1)); };
  GraphTensor y = attention(q, prepared(k), prepared(v), options);
  if (call.has_input(3)) {  // a query that may see no key gives zeros, not NaN
    const GraphTensor peak = options.mask->rank() == 0 ? *options.mask : max(*options.mask, -1, true);
    y = where(equal(peak, -HUGE_VAL), 0, y);
  }
  if (call.input(0).rank() == 3)
    y = reshape(permute(y, {0, 2, 1, 3}), {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
  return std::vector{cast(y, call.input(0).dtype()), k, v};
}

constexpr auto table = std::to_array<Operator>({
    {"MatMul", 1, import_matmul},
    {"Gemm", 7, import_gemm, "On integers, alpha and beta must be whole."},
    {"Softmax", 1, import_softmax<plain_softmax>},
    {"LogSoftmax", 1, import_softmax<log_softmax>},
    {"LayerNormalization", 17, import_layer_norm},
    {"RMSNormalization", 23, import_rms_norm},
    {"Attention", 23, import_attention,
     "No softcap, window, `nonpad_kv_seqlen`, `qk_matmul_output`, or mask shorter than the keys."},
});

}  // namespace

std::span<const Operator> layer_operators() { return table; }

}  // namespace sinter::onnx
