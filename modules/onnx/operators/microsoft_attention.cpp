// ONNX Runtime's attention operators, which its optimiser and its model builders write.
#include "sinter/modules/onnx/operators/heads.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Here a scale of 0 asks for the default.
Scoring scoring_of(Call& call) {
  const double scale = call.real("scale").value_or(0);
  return {.scale = scale == 0 ? std::nullopt : std::optional(scale)};
}

void refuse_flag(Call& call, std::string_view name) {
  if (call.flag(name)) refuse("{}", name);
}

// A mask holds a flag for each key, or for each query and key; or else each sequence's end, followed perhaps
// by each one's start.
GraphTensor visible_keys(const GraphTensor& mask, const Dim& batch, const Dim& keys) {
  if (mask.rank() == 2) return unsqueeze(unsqueeze(mask > 0, 1), 1);
  if (mask.rank() == 3) return unsqueeze(mask > 0, 1);
  const Dim length = mask.rank() == 1 ? mask.dim(0) : 0;
  if (mask.rank() != 1 || length == 3 * batch + 2) refuse("a mask of {}", mask.type());
  const GraphTensor key = mask.graph().iota(keys);
  const GraphTensor bounds = cast(mask, DType::i64);
  if (length == batch || length != 2 * batch) return key < reshape(bounds, {batch, 1, 1, 1});
  const std::vector<GraphTensor> ends = split(reshape(bounds, {length, 1, 1, 1}), 2, 0);
  return (key < ends[0]) & (key >= ends[1]);
}

// What Attention and MultiHeadAttention share. Both have their additive bias in input 5.
GraphTensor attend_masked(Call& call, const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                          const Dim& past, int mask_input) {
  Graph& graph = call.graph();
  Scoring scoring = scoring_of(call);
  const double penalty = call.real("mask_filter_value").value_or(-10000);
  if (call.has_input(mask_input)) {
    const GraphTensor visible = visible_keys(call.input(mask_input), q.dim(0), k.dim(2));
    scoring.add(where(visible, graph.scalar(0, q.dtype()), penalty));
  }
  if (call.has_input(5)) scoring.add(call.input(5));
  if (call.flag("unidirectional")) {
    const Dim keys = past + q.dim(2);
    if (keys.is_static() && k.dim(2).is_static() && keys != k.dim(2))
      refuse("causality between two sequences");
    const GraphTensor query = unsqueeze(graph.iota(q.dim(2)), 1) + graph.dim_value(past);
    scoring.hide_unless(graph.iota(keys) <= query, q.dtype());
  }
  return merge_heads(attend(q, k, v, scoring));
}

// The past and the present are the keys stacked on the values.
Results import_attention(Call& call) {
  refuse_flag(call, "do_rotary");
  refuse_flag(call, "past_present_share_buffer");
  call.ignore("rotary_embedding_dim");
  GraphTensor packed = matmul(call.input(0), call.input(1));
  if (call.has_input(2)) packed = packed + call.input(2);
  const std::optional<Extents> sizes = call.integers("qkv_hidden_sizes");
  if (sizes && sizes->size() != 3) reject("qkv_hidden_sizes has {} sizes", sizes->size());
  std::vector<GraphTensor> qkv = sizes ? split_sizes(packed, to_shape(*sizes), -1) : split(packed, 3, -1);
  for (GraphTensor& part : qkv) part = split_heads(part, call.required_integer("num_heads"));
  Dim past = 0;
  if (call.has_input(4)) {
    past = call.input(4).dim(3);
    const std::vector<GraphTensor> before = split(call.input(4), 2, 0);
    for (int i = 1; i < 3; ++i) qkv[i] = concat({squeeze(before[i - 1], 0), qkv[i]}, 2);
  }
  GraphTensor y = attend_masked(call, qkv[0], qkv[1], qkv[2], past, 3);
  if (!call.wants_output(1)) return y;
  return std::vector{y, stack({qkv[1], qkv[2]})};
}

// Keys and values that are split into heads already have had their bias.
Results import_multi_head_attention(Call& call) {
  if (call.input(0).rank() != 3 || !call.has_input(2)) refuse("packed inputs");
  std::vector qkv{call.input(0), call.input(1), call.input(2)};
  Dim start = 0;
  for (GraphTensor& part : qkv) {
    if (part.rank() == 4) continue;
    const Dim end = start + part.dim(-1);
    if (call.has_input(3)) part = part + slice(call.input(3), 0, {start, end});
    part = split_heads(part, call.required_integer("num_heads"));
    start = end;
  }
  Dim past = 0;
  if (call.has_input(6) || call.has_input(7)) {
    past = call.input(6).dim(2);
    for (int i = 1; i < 3; ++i) qkv[i] = concat({call.input(5 + i), qkv[i]}, 2);
  }
  return std::vector{attend_masked(call, qkv[0], qkv[1], qkv[2], past, 4), qkv[1], qkv[2]};
}

// Input 0 holds all three if there are no others.
std::vector<GraphTensor> grouped_heads(Call& call) {
  const Dim heads = call.required_integer("num_heads");
  const Dim shared = call.required_integer("kv_num_heads");
  if (!call.has_input(1))
    return split_sizes(split_heads(call.input(0), heads + 2 * shared), {heads, shared, shared}, 1);
  return {split_heads(call.input(0), heads), split_heads(call.input(1), shared),
          split_heads(call.input(2), shared)};
}

// The cache in input `index`, grown to `total` entries if it has fewer, with `x` at `positions`.
GraphTensor written_cache(Call& call, int index, const GraphTensor& x, const GraphTensor& positions,
                          const Dim& total) {
  const GraphTensor past = call.has_input(index) ? call.input(index) : slice(x, 2, {0, 0});
  const GraphTensor cache = pad(past, {{0, max(total - past.dim(2), 0)}, {0, 0}});
  return scatter_elements(cache, broadcast_to(positions, x.shape()), x, 2);
}

// A model may state these attributes, if it leaves them at their defaults.
void refuse_grouped_variants(Call& call) {
  if (call.integer("local_window_size").value_or(-1) != -1) refuse("a local window");
  if (call.integer("smooth_softmax").value_or(0) == 1) refuse("smooth_softmax");
  if (!call.flag("causal", true)) refuse("queries that see later keys");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (call.string(name).value_or("NONE") != "NONE") refuse("a quantised cache");
  }
  refuse_flag(call, "sliding_window_cache");
  refuse_flag(call, "qk_output");
  call.ignore("qk_norm_epsilon");  // which serves only inputs that are refused
}

// Input 5 is each sequence's last position. A prompt that is padded still starts at 0.
Results import_group_query_attention(Call& call) {
  Graph& graph = call.graph();
  refuse_grouped_variants(call);
  std::vector<GraphTensor> qkv = grouped_heads(call);
  const Dim batch = qkv[0].dim(0);
  const Dim length = qkv[0].dim(2);
  const std::vector<Dim> total = call.input_dims(6);
  if (total.size() != 1) reject("it needs one total length, not {}", total.size());
  const GraphTensor last = reshape(cast(call.input(5), DType::i64), {batch, 1});
  const GraphTensor positions = maximum(last + 1 - graph.dim_value(length), 0) + graph.iota(length);

  const bool interleaved = call.flag("rotary_interleaved");
  if (call.flag("do_rotary")) {
    const GraphTensor cosines = gather(call.input(7), positions);
    const GraphTensor sines = gather(call.input(8), positions);
    for (int i = 0; i < 2; ++i) qkv[i] = rotate_pairs(qkv[i], cosines, sines, interleaved);
  }
  const GraphTensor query = reshape(positions, {batch, 1, length, 1});
  const GraphTensor k = written_cache(call, 3, qkv[1], query, total.front());
  const GraphTensor v = written_cache(call, 4, qkv[2], query, total.front());
  Scoring scoring = scoring_of(call);
  scoring.softcap = call.real("softcap").value_or(0);
  scoring.hide_unless(graph.iota(k.dim(2)) <= minimum(query, reshape(last, {batch, 1, 1, 1})), k.dtype());
  return std::vector{merge_heads(attend(qkv[0], k, v, scoring)), k, v};
}

// The positions are [batch, length], or else just the first of them.
Results import_rotary_embedding(Call& call) {
  refuse_flag(call, "is_packed_batching");
  if (call.real("scale").value_or(1) != 1) refuse("a scale");
  const GraphTensor input = call.input(0);
  const std::int64_t turned = call.integer("rotary_embedding_dim").value_or(0);
  const Dim pairs = turned == 0 ? call.input(2).dim(1) : turned / 2;
  const std::int64_t heads = call.integer("num_heads").value_or(0);
  if (pairs == 0) reject("it turns nothing");
  const GraphTensor x =
      input.rank() == 4 ? input : split_heads(input, heads == 0 ? input.dim(2) / (2 * pairs) : heads);
  GraphTensor positions = call.input(1);
  if (positions.rank() < 2) positions = reshape(positions, {1, 1}) + call.graph().iota(x.dim(2));
  const GraphTensor cosines = slice(gather(call.input(2), positions), -1, {0, pairs});
  const GraphTensor sines = slice(gather(call.input(3), positions), -1, {0, pairs});
  const GraphTensor y = rotate_pairs(x, cosines, sines, call.flag("interleaved"));
  return input.rank() == 4 ? y : merge_heads(y);
}

constexpr auto table = std::to_array<Operator>({
    {"com.microsoft.Attention", 1, import_attention,
     "No rotary embedding, shared buffer or mask of four axes."},
    {"com.microsoft.MultiHeadAttention", 1, import_multi_head_attention,
     "No packed inputs or shared buffer."},
    {"com.microsoft.GroupQueryAttention", 1, import_group_query_attention,
     "No local window, smooth softmax, quantised cache or input after `sin_cache`. What a cache holds beyond "
     "a sequence's end is kept."},
    {"com.microsoft.RotaryEmbedding", 1, import_rotary_embedding, "No scale or packed batches."},
});

}  // namespace

std::span<const Operator> microsoft_attention_operators() { return table; }

}  // namespace sinter::onnx
