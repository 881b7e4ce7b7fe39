// The standard's attention, and the operators that serve it.
#include <cmath>

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/heads.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Input `index` as [batch, heads, length, depth], which it may be already.
GraphTensor input_heads(Call& call, int index, std::string_view attribute) {
  GraphTensor x = call.input(index);
  const std::optional<std::int64_t> heads = call.integer(attribute);
  if (x.rank() == 4) return x;
  if (!heads) reject("{} needs four axes, or three and {}", x.type(), attribute);
  return split_heads(x, *heads);
}

// From opset 24, a mask that is too short hides the keys beyond it. So a last size of 1 does not stretch.
void apply_mask(Call& call, Scoring& scoring, DType dtype, const Dim& keys) {
  const GraphTensor mask = call.input(3);
  if (mask.rank() > 4) reject("the mask {} has more than four axes", mask.type());
  if (mask.dtype() == DType::boolean) {
    scoring.hide_unless(mask, dtype);
  } else {
    scoring.add(cast(mask, dtype));
  }
  if (call.opset() < 24 || mask.rank() == 0 || mask.dim(-1) == keys) return;
  if (mask.dim(-1) == 1 || provably_at_most(mask.dim(-1) + 1, keys))
    scoring.bias = pad(*scoring.bias, {{0, keys - mask.dim(-1)}}, {.value = -HUGE_VAL});
}

// Hides the keys that are padding, or that lie too far before or after a query.
void apply_positions(Call& call, Scoring& scoring, const GraphTensor& q, const Dim& keys, const Dim& past) {
  Graph& graph = call.graph();
  const GraphTensor key = graph.iota(keys);
  GraphTensor first_query = graph.dim_value(past);
  if (call.opset() >= 24 && call.has_input(6)) {
    if (call.has_input(4)) reject("it has both nonpad_kv_seqlen and a past");
    const GraphTensor lengths = reshape(call.input(6), {q.dim(0), 1, 1, 1});
    scoring.hide_unless(key < lengths, q.dtype());
    first_query = lengths - graph.dim_value(q.dim(2));
  }
  const GraphTensor query = unsqueeze(graph.iota(q.dim(2)), 1) + first_query;
  if (call.flag("is_causal")) scoring.hide_unless(key <= query, q.dtype());
  if (call.opset() < 25) return;
  const std::int64_t left = call.integer("left_window_size").value_or(-1);
  const std::int64_t right = call.integer("right_window_size").value_or(-1);
  if (left < -1 || right < -1) reject("a window's size is below -1");
  if (left >= 0) scoring.hide_unless(query - key <= left, q.dtype());
  if (right >= 0) scoring.hide_unless(key - query <= right, q.dtype());
}

// A query that may see no key gives zeros, not NaN.
GraphTensor zero_blind_queries(Call& call, const Scoring& scoring, const GraphTensor& x) {
  const bool windowed = call.opset() >= 25 && call.integer("left_window_size").value_or(-1) >= 0;
  if (!scoring.bias || (!call.has_input(3) && !call.has_input(6) && !windowed)) return x;
  const GraphTensor peak = scoring.bias->rank() == 0 ? *scoring.bias : max(*scoring.bias, -1, true);
  return where(equal(peak, -HUGE_VAL), 0, x);
}

// The scores after as many steps as the mode says: none, the softcap, the bias, the softmax. ONNX 1.21 and
// earlier swap the middle two in the same opsets, and a file does not say which order it means.
GraphTensor score_output(Call& call, const GraphTensor& q, const GraphTensor& k, Scoring scoring) {
  const std::int64_t mode = call.integer("qk_matmul_output_mode").value_or(0);
  if (mode < 0 || mode > 3) reject("there is no qk_matmul_output_mode {}", mode);
  const bool capped = scoring.softcap > 0;
  const bool biased = scoring.bias.has_value();
  if (call.opset() < 25 && (mode == 1 ? capped || biased : capped && biased))
    refuse("a qk_matmul_output whose meaning differs between releases of ONNX");
  if (mode < 2) scoring.bias.reset();
  if (mode < 1) scoring.softcap = 0;
  const GraphTensor scores = attention_scores(q, k, scoring);
  return mode == 3 ? zero_blind_queries(call, scoring, softmax(scores)) : scores;
}

Results import_attention(Call& call) {
  const DType dtype = call.input(0).dtype();
  const GraphTensor q = at_precision(input_heads(call, 0, "q_num_heads"),
                                     dtype_attribute(call, "softmax_precision", DType::f32));
  GraphTensor k = input_heads(call, 1, "kv_num_heads");
  GraphTensor v = input_heads(call, 2, "kv_num_heads");
  Dim past = 0;
  if (call.has_input(4) || call.has_input(5)) {
    past = call.input(4).dim(2);
    k = concat({call.input(4), k}, 2);
    v = concat({call.input(5), v}, 2);
  }
  Scoring scoring{.scale = call.real("scale"), .softcap = call.real("softcap").value_or(0)};
  if (call.has_input(3)) apply_mask(call, scoring, q.dtype(), k.dim(2));
  apply_positions(call, scoring, q, k.dim(2), past);

  const GraphTensor y = cast(zero_blind_queries(call, scoring, attend(q, k, v, scoring)), dtype);
  std::vector outputs{call.input(0).rank() == 3 ? merge_heads(y) : y, k, v};
  call.ignore("qk_matmul_output_mode");
  if (call.wants_output(3)) outputs.push_back(cast(score_output(call, q, k, scoring), dtype));
  return outputs;
}

Results import_rotary_embedding(Call& call) {
  const GraphTensor x = input_heads(call, 0, "num_heads");
  const std::int64_t turned = call.integer("rotary_embedding_dim").value_or(0);
  const Dim pairs = (turned == 0 ? x.dim(3) : turned) / 2;
  const auto angles = [&](int index) {
    const GraphTensor cache =
        call.has_input(3) ? gather(call.input(index), call.input(3)) : call.input(index);
    return split_sizes(cache, {pairs, cache.dim(-1) - pairs}, -1).front();
  };
  const GraphTensor cosines = angles(1);
  const GraphTensor y = rotate_pairs(x, cosines, angles(2), call.flag("interleaved"));
  return call.input(0).rank() == 3 ? merge_heads(y) : y;
}

Results import_tensor_scatter(Call& call) {
  const GraphTensor cache = call.input(0);
  const GraphTensor update = call.input(1);
  const int axis = to_axis(call.integer("axis").value_or(-2), cache.rank());
  if (axis == 0) reject("the axis is the batch's");
  Shape along(cache.rank() - axis, 1);
  along.front() = update.dim(axis);
  GraphTensor places = reshape(call.graph().iota(along.front()), along);
  if (call.has_input(2)) {
    Shape batches(cache.rank(), 1);
    batches.front() = cache.dim(0);
    places = places + reshape(call.input(2), batches);
  }
  const std::string_view mode = call.string("mode").value_or("linear");
  if (mode != "linear" && mode != "circular") reject("there is no mode {}", quote(mode));
  if (mode == "circular") places = mod(places, call.graph().dim_value(cache.dim(axis)));
  Shape shape = cache.shape();
  shape[axis] = along.front();
  return scatter_elements(cache, broadcast_to(places, shape), update, axis);
}

constexpr auto table = std::to_array<Operator>({
    {"Attention", 23, import_attention,
     "The softcap comes before the mask. ONNX 1.21 has it after, so before opset 25 a `qk_matmul_output` "
     "that depends on the order is refused."},
    {"RotaryEmbedding", 23, import_rotary_embedding},
    {"TensorScatter", 24, import_tensor_scatter},
});

}  // namespace

std::span<const Operator> attention_operators() { return table; }

}  // namespace sinter::onnx
