#include "sinter/modules/nn/layers/attention.hpp"

#include <cmath>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/activations.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {
namespace {

constexpr std::string_view layer = "MultiheadAttention";

std::int64_t checked_heads(std::int64_t width, std::int64_t heads, Location location) {
  if (width % checked_size(layer, "the number of heads", heads, location) != 0)
    reject_setting(layer, fmt::format("{} heads cannot share a width of {}", heads, width), location);
  return heads;
}

bool is_same(const GraphTensor& a, const GraphTensor& b) {
  const GraphState& state = GraphState::of(a);
  return state.value_of(a, {}) == state.value_of(b, {});
}

// [..., length, width] to [..., heads, length, width / heads].
GraphTensor split_heads(const GraphTensor& x, std::int64_t heads) {
  Shape shape = x.shape();
  shape.back() = heads;
  shape.push_back(x.dim(-1) / heads);
  return swapaxes(reshape(x, std::move(shape)), -3, -2);
}

GraphTensor as_bias(const GraphTensor& mask, DType dtype) {
  return mask.dtype() == DType::boolean ? cast(where(mask, -HUGE_VAL, 0.0), dtype) : mask;
}

// What the masks add to scores of this shape.
std::optional<GraphTensor> bias_of(const Masks& masks, const Shape& scores, DType dtype) {
  const Shape batch(scores.begin(), scores.end() - 3);
  const Dim& keys = scores.back();
  std::optional<GraphTensor> bias;
  if (masks.attn_mask) {
    bias = as_bias(*masks.attn_mask, dtype);
    if (bias->rank() > std::ssize(scores))
      reject_input(layer, "attn_mask has more axes than the scores", *bias);
    if (bias->rank() < 4) expect_sizes(layer, *bias, -2, {scores.end() - 2, scores.end()});
    if (bias->rank() == 3) {
      expect_sizes(layer, *bias, 0, {element_count(std::span(scores).first(scores.size() - 2))});
      bias = reshape(*bias, scores);
    }
  }
  if (const std::optional<GraphTensor>& padding = masks.key_padding_mask) {
    Shape shape = batch;
    shape.push_back(keys);
    if (padding->rank() != std::ssize(shape))
      reject_input(layer, fmt::format("key_padding_mask must be {}", to_string(shape)), *padding);
    expect_sizes(layer, *padding, 0, shape);
    const GraphTensor hidden = unsqueeze(unsqueeze(as_bias(*padding, dtype), -2), -2);
    bias = bias ? *bias + hidden : hidden;
  }
  return bias;
}

// Dropout acts on the weights, which the `attention` op never lays out.
GraphTensor attention_with_dropout(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                                   const AttentionOptions& options, double probability) {
  GraphTensor scores = matmul(q, transpose(k)) * (1 / std::sqrt(q.dim(-1).value()));
  if (options.mask) scores = scores + *options.mask;
  if (options.causal) {
    Graph graph = q.graph();
    scores = where(graph.iota(k.dim(-2)) <= unsqueeze(graph.iota(q.dim(-2)), 1), scores, -HUGE_VAL);
  }
  return matmul(dropout(softmax(scores), probability), v);
}

}  // namespace

MultiheadAttention::MultiheadAttention(Graph& graph, std::int64_t width, std::int64_t heads,
                                       const MultiheadAttentionOptions& options, Location location)
    : ModuleOf(Builtin{std::string(layer)}),
      width_(checked_size(layer, "the width", width, location)),
      heads_(checked_heads(width, heads, location)),
      dropout_(checked_fraction(layer, "the dropout", options.dropout, location)),
      out_(add("out_proj", Linear(graph, width, width, {options.bias, options.dtype}, location))) {
  const auto add_weight = [&](const std::string& name, std::int64_t rows, std::int64_t columns) {
    const double xavier =
        std::sqrt(6.0 / static_cast<double>(rows + checked_size(layer, "a width", columns, location)));
    weights_.push_back(
        parameter(graph, name, init::uniform(graph, {rows, columns}, xavier, options.dtype), location));
  };
  const std::int64_t key_width = options.key_width.value_or(width);
  const std::int64_t value_width = options.value_width.value_or(width);
  if (key_width == width && value_width == width) {
    add_weight("in_proj_weight", 3 * width, width);
  } else {
    add_weight("q_proj_weight", width, width);
    add_weight("k_proj_weight", width, key_width);
    add_weight("v_proj_weight", width, value_width);
  }
  if (!options.bias) return;
  bias_ = parameter(graph, "in_proj_bias", Tensor(options.dtype, {3 * width}), location);
  out_.bias()->set(Tensor(options.dtype, {width}));
}

// Neighbours among the queries, keys and values that are the same tensor share one matmul.
Tensors MultiheadAttention::project(const Tensors& inputs) const {
  const bool packed = weights_.size() == 1;
  Tensors projected;
  for (std::int64_t first = 0, count = 1; first < 3; first += count) {
    for (count = 1; packed && first + count < 3 && is_same(inputs[first], inputs[first + count]);) ++count;
    const auto rows = [&](const GraphTensor& all) {
      return count == 3 ? all : slice(all, 0, {first * width_, (first + count) * width_});
    };
    const GraphTensor product = linear(inputs[first], packed ? rows(weights_.front()) : weights_[first],
                                       bias_ ? std::optional(rows(*bias_)) : std::nullopt);
    for (const GraphTensor& piece : count == 1 ? Tensors{product} : split(product, count, -1))
      projected.push_back(split_heads(piece, heads_));
  }
  return projected;
}

GraphTensor MultiheadAttention::forward(const GraphTensor& query, const GraphTensor& key,
                                        const GraphTensor& value, const Masks& masks) const {
  for (const GraphTensor& input : {query, key, value}) {
    if (input.rank() < 2 || input.rank() > 3 || input.rank() != query.rank())
      reject_input(layer, "the inputs must all be [batch, length, width], or all [length, width]", input);
    if (input.rank() == 3) expect_sizes(layer, input, 0, {query.dim(0)});
  }
  const Tensors heads = project({query, key, value});
  Shape scores = heads[0].shape();
  scores.back() = key.dim(-2);
  const AttentionOptions options{.mask = bias_of(masks, scores, query.dtype()), .causal = masks.causal};
  const GraphTensor mixed = training() && dropout_ > 0
                                ? attention_with_dropout(heads[0], heads[1], heads[2], options, dropout_)
                                : attention(heads[0], heads[1], heads[2], options);
  return out_(flatten(swapaxes(mixed, -3, -2), -2));
}

}  // namespace sinter::nn
