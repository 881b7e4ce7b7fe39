#include "sinter/modules/nn/layers/decoding.hpp"

#include <cmath>

#include "sinter/graph/ops.hpp"
#include "sinter/graph/origin_scope.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/growing_state.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {
namespace {

constexpr int head_axis = 1;
constexpr int token_axis = 2;

void expect_heads(std::string_view layer, std::string_view what, const GraphTensor& x) {
  if (x.rank() != 4 || !x.dim(head_axis).is_static() || !x.dim(-1).is_static()) {
    reject_input(
        layer, fmt::format("{} must be [batch, heads, tokens, depth], with fixed heads and depth", what), x);
  }
}

std::vector<double> frequencies_for(const GraphTensor& x, const RotaryOptions& options, Location location) {
  const std::int64_t depth = x.dim(-1).value();
  if (2 * std::ssize(options.frequencies) > depth)
    reject_input("rotary", fmt::format("there are frequencies for {} pairs", options.frequencies.size()), x);
  if (!options.frequencies.empty()) return options.frequencies;
  if (depth % 2 != 0) reject_input("rotary", "the depth must be even", x);
  if (!std::isfinite(options.base) || options.base <= 0)
    reject_setting("rotary", fmt::format("the base must be positive, not {}", options.base), location);
  std::vector<double> frequencies(depth / 2);
  for (std::int64_t pair = 0; pair < depth / 2; ++pair)
    frequencies[pair] = std::pow(options.base, static_cast<double>(-2 * pair) / static_cast<double>(depth));
  return frequencies;
}

// A pair (a, b) becomes (a cos t - b sin t, b cos t + a sin t). With the angle -t for `a`, both halves are
// `own * cos + partner * sin`.
Tensor signed_frequencies(const std::vector<double>& frequencies, bool interleaved) {
  const std::int64_t pairs = std::ssize(frequencies);
  std::vector<double> features(2 * pairs);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    features[interleaved ? 2 * pair : pair] = -frequencies[pair];
    features[interleaved ? 2 * pair + 1 : pair + pairs] = frequencies[pair];
  }
  return Tensor::of<double>({2 * pairs}, features);
}

GraphTensor partners(const GraphTensor& x, bool interleaved) {
  Shape paired = x.shape();
  paired.back() = x.dim(-1) / 2;
  paired.insert(paired.end() - (interleaved ? 0 : 1), 2);
  return reshape(flip(reshape(x, std::move(paired)), interleaved ? -1 : -2), x.shape());
}

// [tokens, keys], or [batch, 1, tokens, keys] if there is padding.
GraphTensor visible_keys(const GraphTensor& q, const Dim& keys, const CausalOptions& options) {
  Graph graph = q.graph();
  const Dim tokens = q.dim(token_axis);
  const GraphTensor key = graph.iota(keys);
  const GraphTensor own = unsqueeze(make_op(ir::Slice{0, keys - tokens, tokens}, {key}, {}), 1);
  GraphTensor visible = key <= own;
  if (options.window) visible = visible & (own - key < *options.window);
  if (!options.keep) return visible;
  if (options.keep->rank() != 2 || options.keep->dtype() != DType::boolean)
    reject_input("causal_attention", "`keep` must be bool [batch, keys]", *options.keep);
  expect_sizes("causal_attention", *options.keep, 0, {q.dim(0), keys});
  const GraphTensor keep = make_op(ir::Slice{1, 0, keys}, {*options.keep}, {});
  return visible & (unsqueeze(unsqueeze(keep, 1), 1) | equal(key, own));
}

}  // namespace

GraphTensor rotary(const GraphTensor& x, const GraphTensor& positions, const RotaryOptions& options,
                   Location location) {
  const OriginScope origin(x, location);
  expect_heads("rotary", "x", x);
  if (!is_float(x.dtype())) reject(ErrorCode::type_mismatch, "rotary", "x must be floats", x, location);
  if (positions.rank() < 1 || positions.rank() > 2 || !is_integer(positions.dtype()))
    reject_input("rotary", "the positions must be integers, [tokens] or [batch, tokens]", positions);
  expect_sizes("rotary", positions, -1, {x.dim(token_axis)});

  const DType dtype = arithmetic_dtype(x.dtype());
  const Tensor frequencies = signed_frequencies(frequencies_for(x, options, location), options.interleaved);
  const GraphTensor rows = positions.rank() == 2 ? unsqueeze(positions, 1) : positions;
  const GraphTensor angles = unsqueeze(cast(rows, dtype), -1) * x.graph().constant(frequencies.cast(dtype));
  const bool whole = x.dim(-1) == frequencies.size();
  const GraphTensor own = cast(whole ? x : slice(x, -1, {0, frequencies.size()}), dtype);
  const GraphTensor turned =
      cast(own * cos(angles) + partners(own, options.interleaved) * sin(angles), x.dtype());
  return whole ? turned : concat({turned, slice(x, -1, {frequencies.size()})}, -1);
}

// The heads of a group are one more leading axis, along which the keys and values stretch without a copy.
GraphTensor causal_attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                             const CausalOptions& options, Location location) {
  constexpr std::string_view layer = "causal_attention";
  const OriginScope origin(q, location);
  expect_heads(layer, "the queries", q);
  expect_heads(layer, "the keys", k);
  expect_heads(layer, "the values", v);
  expect_sizes(layer, k, 0, {q.dim(0)});
  expect_sizes(layer, v, 0, {q.dim(0), k.dim(head_axis)});
  if (options.window) checked_size(layer, "the window", *options.window, location);
  const std::int64_t heads = q.dim(head_axis).value();
  const std::int64_t groups = k.dim(head_axis).value();
  if (groups == 0 || heads % groups != 0)
    reject_input(layer, fmt::format("{} heads cannot share {} key heads", heads, groups), q);

  const GraphTensor visible = visible_keys(q, k.dim(token_axis), options);
  if (groups == heads) return attention(q, k, v, {.mask = visible, .scale = options.scale});
  const GraphTensor mixed = attention(
      reshape(q, {q.dim(0), groups, heads / groups, q.dim(token_axis), q.dim(-1)}), unsqueeze(k, 2),
      unsqueeze(v, 2), {.mask = options.keep ? unsqueeze(visible, 1) : visible, .scale = options.scale});
  return reshape(mixed, {q.dim(0), heads, q.dim(token_axis), v.dim(-1)});
}

struct KvCache::Layers {
  GrowingState state;
  std::vector<GraphTensor> keys;
  std::vector<GraphTensor> values;
};

KvCache::KvCache(Graph& graph, const KvCacheOptions& options, Location location) {
  const auto size = [&](std::string_view what, std::int64_t value) {
    return checked_size("KvCache", what, value, location);
  };
  const std::int64_t count = size("the number of layers", options.layers);
  if (!is_float(options.dtype))
    reject_setting("KvCache", fmt::format("keys and values are floats, not {}", options.dtype), location);
  const Tensor empty(options.dtype,
                     {size("the batch", options.batch), size("the number of heads", options.heads),
                      size("the capacity", options.capacity), size("the depth", options.depth)});
  Layers layers{GrowingState(graph, options.name, options.capacity, location)};
  for (std::int64_t layer = 0; layer < count; ++layer) {
    layers.keys.push_back(graph.state(fmt::format("{}.{}.keys", options.name, layer), empty, location));
    layers.values.push_back(graph.state(fmt::format("{}.{}.values", options.name, layer), empty, location));
  }
  layers_ = std::make_shared<const Layers>(std::move(layers));
}

const Dim& KvCache::length() const { return layers_->state.length(); }

GraphTensor KvCache::positions(const Dim& tokens, Location location) const {
  return layers_->state.places(tokens, location);
}

GraphTensor KvCache::attend(std::int64_t layer, const GraphTensor& q, const GraphTensor& k,
                            const GraphTensor& v, const CausalOptions& options, Location location) const {
  if (layer < 0 || layer >= std::ssize(layers_->keys))
    reject_setting("KvCache", fmt::format("there is no layer {} of {}", layer, layers_->keys.size()),
                   location);
  const OriginScope origin(q, location);
  const GraphTensor& keys = layers_->keys[layer];
  expect_heads("KvCache", "the queries", q);
  for (const GraphTensor& entries : {k, v}) {
    expect_heads("KvCache", "keys and values", entries);
    expect_sizes("KvCache", entries, 0, {keys.dim(0), keys.dim(head_axis), q.dim(token_axis), keys.dim(-1)});
  }
  const GraphTensor all_keys = layers_->state.append(keys, k, token_axis, location);
  const GraphTensor all_values = layers_->state.append(layers_->values[layer], v, token_axis, location);
  return causal_attention(q, all_keys, all_values, options, location);
}

std::int64_t cached_tokens(const State& state, std::string_view name) {
  const std::string counter = GrowingState::length_name(name);
  if (!state.contains(counter)) fail(ErrorCode::invalid_argument, "the state has no cache '{}'", name);
  return state.get(counter).as_integer(0);
}

void rewind_cache(const State& state, std::int64_t tokens, std::string_view name) {
  if (const std::int64_t held = cached_tokens(state, name); tokens < 0 || tokens > held)
    fail(ErrorCode::invalid_argument, "cannot rewind the cache '{}' to {} tokens: it holds {}", name, tokens,
         held);
  state.set(GrowingState::length_name(name), Tensor::of<std::int64_t>({}, {tokens}));
}

}  // namespace sinter::nn
