// Decoding with a cache: uncompiled, after the passes, and in generated code.
#include "sinter/modules/nn/layers/decoding.hpp"

#include <cmath>
#include <numbers>

#include "sinter/codegen/compile.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

constexpr std::int64_t vocabulary = 11;
constexpr double tolerance = 2e-5;

struct Config {
  std::int64_t layers = 2;
  std::int64_t batch = 2;
  std::int64_t heads = 4;
  std::int64_t key_heads = 2;
  std::int64_t depth = 16;
  std::int64_t capacity = 24;  // 0 for no cache
  std::optional<std::int64_t> window;
  bool padded = false;
};

// From `ids` [batch, tokens], and `keep` if it is padded, to each token's features.
GraphTensor build_decoder(Graph& graph, const Config& config) {
  Random random(7);
  const std::int64_t width = config.heads * config.depth;
  const Dim tokens = graph.dim("tokens");
  const GraphTensor ids = graph.input("ids", {config.batch, tokens}, DType::i64);
  nn::CausalOptions options{.window = config.window};
  if (config.padded) options.keep = graph.input("keep", {config.batch, graph.dim("keys")}, DType::boolean);
  std::optional<nn::KvCache> cache;
  if (config.capacity > 0)
    cache.emplace(graph, nn::KvCacheOptions{config.layers, config.key_heads, config.depth, config.capacity,
                                            config.batch});
  const GraphTensor positions = cache ? cache->positions(tokens) : graph.iota(tokens);

  GraphTensor x = gather(graph.constant(random.tensor(DType::f32, {vocabulary, width})), ids);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const auto project = [&](std::int64_t heads) {
      const GraphTensor weight = graph.constant(random.tensor(DType::f32, {width, heads * config.depth})) / 4;
      return swapaxes(reshape(matmul(x, weight), {config.batch, tokens, heads, config.depth}), 1, 2);
    };
    const GraphTensor q = nn::rotary(project(config.heads), positions);
    const GraphTensor k = nn::rotary(project(config.key_heads), positions);
    const GraphTensor v = project(config.key_heads);
    const GraphTensor mixed =
        cache ? cache->attend(layer, q, k, v, options) : nn::causal_attention(q, k, v, options);
    x = x + flatten(swapaxes(mixed, 1, 2), 2) / 2;
  }
  return x.retrieve("features");
}

// x[:, first : first + count]
Tensor columns(const Tensor& x, std::int64_t first, std::int64_t count) {
  Graph graph;
  const GraphTensor part = slice(graph.constant(x), 1, {first, first + count}).retrieve();
  graph.execute();
  return part.value();
}

void check_close(const Tensor& actual, const Tensor& expected) {
  const Comparison result = Expectation(std::array{expected}, tolerance).compare(std::array{actual});
  CHECK_MESSAGE(result.agrees(), result.faults);
}

// A batch of sequences, and what the reference evaluator makes of each as a whole, without a cache.
struct Text {
  Text(Config config, std::int64_t length, std::int64_t seed = 1)
      : ids(DType::i64, {config.batch, length}), keep(DType::boolean, {config.batch, length}) {
    Random random(seed);
    for (std::int64_t i = 0; i < ids.size(); ++i) {
      ids.mutable_data<std::int64_t>()[i] = random.below(vocabulary);
      keep.mutable_data<bool>()[i] = i % length >= 2 * (i / length);  // row r begins with 2r pads
    }
    config.capacity = 0;
    Graph graph;
    const GraphTensor whole = build_decoder(graph, config);
    run(graph, 0, length);
    features = whole.value();
  }

  void run(Graph& graph, std::int64_t first, std::int64_t count) const {
    graph.find("ids").set(columns(ids, first, count));
    if (graph.inputs().size() > 1) graph.find("keep").set(columns(keep, 0, first + count));
    graph.execute();
  }

  // Feeds the next tokens in runs of these lengths.
  void check_runs(Graph& graph, std::initializer_list<std::int64_t> counts) const {
    for (const std::int64_t count : counts) {
      const std::int64_t first = nn::cached_tokens(graph.state());
      INFO("tokens from " << first << ", " << count << " of them");
      run(graph, first, count);
      check_close(graph.find("features").value(), columns(features, first, count));
      REQUIRE(nn::cached_tokens(graph.state()) == first + count);
    }
  }

  Tensor ids;
  Tensor keep;
  Tensor features;
};

void in_each_way(const Config& config, const std::function<void(Graph&)>& scenario) {
  for (const std::optional<Way>& way : graph_ways()) {
    INFO((way ? to_string(*way) : "uncompiled"));
    Graph graph;
    build_decoder(graph, config);
    compile_in(graph, way);
    scenario(graph);
  }
}

Tensor evaluated(const GraphTensor& x) {
  x.retrieve().graph().execute();
  return x.value();
}

TEST_CASE("rotary turns each pair by its position times its frequency") {
  Graph graph;
  const GraphTensor x = graph.constant(tensor_of(DType::f32, {1, 1, 2, 4}, {1, 2, 3, 4, 1, 2, 3, 4}));
  const GraphTensor positions = graph.constant(Tensor::of<std::int64_t>({2}, {0, 2}));
  const auto check = [&](const nn::RotaryOptions& options, double a, double b, double c, double d) {
    check_close(evaluated(nn::rotary(x, positions, options)),
                tensor_of(DType::f32, {1, 1, 2, 4}, {1, 2, 3, 4, a, b, c, d}));
  };
  constexpr double eighth_turn = std::numbers::pi / 4;
  check({.frequencies = {eighth_turn, 2 * eighth_turn}}, -3, -2, 1, -4);
  check({.frequencies = {eighth_turn, 2 * eighth_turn}, .interleaved = true}, -2, 1, -3, -4);
  check({.frequencies = {eighth_turn}}, -2, 1, 3, 4);
  check({.base = 100}, std::cos(2) - 3 * std::sin(2), 2 * std::cos(0.2) - 4 * std::sin(0.2),
        3 * std::cos(2) + std::sin(2), 4 * std::cos(0.2) + 2 * std::sin(0.2));
}

TEST_CASE("causal attention averages the values that a query may see, of its own group") {
  Graph graph;
  const GraphTensor q = zeros(graph, {1, 4, 2, 1});
  const GraphTensor v = graph.constant(tensor_of(DType::f32, {1, 2, 3, 1}, {1, 3, 8, 10, 30, 80}));
  const auto check = [&](const nn::CausalOptions& options, double first, double second) {
    check_close(evaluated(nn::causal_attention(q, v, v, options)),
                tensor_of(DType::f32, {1, 4, 2, 1},
                          {first, second, first, second, 10 * first, 10 * second, 10 * first, 10 * second}));
  };
  check({}, 2, 4);
  check({.window = 2}, 2, 5.5);
  check({.keep = graph.constant(tensor_of(DType::boolean, {1, 3}, {0, 0, 1}))}, 3, 8);
}

TEST_CASE("token by token gives what the whole sequence does, also after rewinding") {
  const Config config;
  const Text text(config, config.capacity);
  const Text other(config, 4, 2);
  in_each_way(config, [&](Graph& graph) {
    text.check_runs(graph, {18, 1, 0, 1, 3, 1});
    nn::rewind_cache(graph.state(), 19);
    text.check_runs(graph, {2});
    nn::rewind_cache(graph.state());
    other.check_runs(graph, {1, 3});
  });
}

TEST_CASE("a cache works with padding, a window, and a key head for each head") {
  for (const Config& config : {Config{.layers = 2, .batch = 3, .depth = 6, .padded = true},
                               Config{.layers = 1, .batch = 1, .heads = 2, .capacity = 140, .window = 5}}) {
    const Text text(config, config.capacity);
    Graph graph;
    build_decoder(graph, config);
    compile_in(graph, Way{.target = native_target(), .threads = 2});
    text.check_runs(graph, {config.capacity - 4, 1, 2, 1});
  }
}

TEST_CASE("a run that overflows the cache, or fails after appending, leaves it as it was") {
  const Config config{.layers = 1, .capacity = 6};
  const Text text(config, 8);
  for (const std::optional<Way>& way : graph_ways()) {
    INFO((way ? to_string(*way) : "uncompiled"));
    Graph graph;
    const GraphTensor features = build_decoder(graph, config);
    gather(features, graph.scalar(1, DType::i64) + graph.dim_value(features.dim(1) / 3 * 99), 0).retrieve();
    compile_in(graph, way);
    text.check_runs(graph, {2});
    const Tensor keys = graph.state().get("cache.0.keys");
    CHECK_ERROR(text.run(graph, 2, 5), shape_mismatch, "the cache 'cache' overflows");
    CHECK(graph.state().get("cache.0.keys") == keys);
    CHECK_ERROR(text.run(graph, 5, 3), index_out_of_range, "100");
    CHECK(nn::cached_tokens(graph.state()) == 2);
    text.check_runs(graph, {2, 2});
    CHECK_ERROR(text.run(graph, 6, 1), shape_mismatch, "cache_length = 6");
  }
}

TEST_CASE("no kernel's extent, and no memory but the cache, grows with the capacity") {
  const auto costs = [](std::int64_t capacity) {
    Graph graph;
    build_decoder(graph, {.capacity = capacity});
    std::vector<std::int64_t> points;
    for (const fusion::Group& group : fusion::fuse(passes::optimize(graph.ir())).groups) {
      if (group.family == fusion::Family::host) {
        CHECK(points.empty());  // no kernel is waited for
        continue;
      }
      const Dim count = element_count(group.space);
      CHECK(count.evaluate({{"tokens", 1}, {"cache_length", 3}}) ==
            count.evaluate({{"tokens", 1}, {"cache_length", 20}}));
      points.push_back(count.evaluate({{"tokens", 1}, {"cache_length", 3}}));
    }
    Context context = compile(graph, {.target = native_target()}).make_context({.threads = 1});
    context.reserve(std::array{Extents{2, 1}});
    points.push_back(context.arena_bytes());
    return points;
  };
  CHECK(costs(300) == costs(4000));
}

TEST_CASE("contexts have caches of their own, and a copy of the state continues by itself") {
  const Config config{.layers = 1};
  const Text text(config, 8);
  Graph graph;
  build_decoder(graph, config);
  const Executable executable = compile(graph, {.target = native_target()});
  const auto check = [&](Context& context, std::int64_t first, std::int64_t count) {
    check_close(context.run({{"ids", columns(text.ids, first, count)}})[0],
                columns(text.features, first, count));
  };
  Context first = executable.make_context();
  check(first, 0, 5);
  Context fresh = executable.make_context();
  Context branch = executable.make_context({.state = first.state().copy()});
  check(first, 5, 3);
  check(fresh, 0, 2);
  check(branch, 5, 1);
}

TEST_CASE("a reader of the whole buffer sees it from before the append") {
  const Config config{.layers = 1, .capacity = 4};
  const Text text(config, 3);
  Graph graph;
  const GraphTensor features = build_decoder(graph, config);
  const GraphTensor old_keys = (graph.find("cache.0.keys") + 0.0 * sum(features)).retrieve();
  compile_in(graph, Way{.target = native_target()});
  text.check_runs(graph, {2});
  const Tensor before = graph.state().get("cache.0.keys");
  text.check_runs(graph, {1});
  check_close(old_keys.value(), before);
}

TEST_CASE("misuse of a cache is an error that names the cause") {
  Graph graph;
  CHECK_ERROR(nn::KvCache(graph, {.layers = 2, .heads = 2, .depth = 4}), invalid_argument, "the capacity");
  const nn::KvCache cache(graph, {.layers = 2, .heads = 2, .depth = 4, .capacity = 8});
  CHECK_ERROR(nn::KvCache(graph, {1, 1, 1, 1}), invalid_argument, "'cache.length' is taken");
  const auto heads = [&](std::int64_t count, std::int64_t tokens) {
    return zeros(graph, {1, count, tokens, 4});
  };
  const GraphTensor x = heads(2, 3);
  CHECK_ERROR(cache.attend(2, x, x, x), invalid_argument, "there is no layer 2");
  CHECK_ERROR(cache.attend(0, x, heads(1, 3), x), shape_mismatch, "must be [1,2,3,4]");
  CHECK_ERROR(cache.positions(9), shape_mismatch, "has room for 8 tokens");
  cache.attend(0, x, x, x);
  CHECK_ERROR(cache.attend(0, x, x, x), invalid_argument, "only once");
  CHECK_ERROR(cache.attend(1, heads(2, 1), heads(2, 1), heads(2, 1)), shape_mismatch,
              "3 tokens and another 1");
  CHECK_ERROR(nn::causal_attention(heads(3, 3), x, x), shape_mismatch, "3 heads cannot share 2 key heads");
  CHECK_ERROR(nn::rotary(zeros(graph, {1, 1, 3, 5}), graph.iota(3)), shape_mismatch,
              "the depth must be even");
  CHECK_ERROR(nn::rotary(x, zeros(graph, {3})), shape_mismatch, "the positions must be integers");
  CHECK_ERROR(nn::rewind_cache(graph.state(), 1), invalid_argument, "it holds 0");
  CHECK_ERROR(nn::cached_tokens(graph.state(), "other"), invalid_argument, "no cache 'other'");
  graph.state().set("cache.length", Tensor::of<std::int64_t>({}, {9}));
  CHECK_ERROR(graph.execute(), index_out_of_range, "9 of 8");
}

}  // namespace
}  // namespace sinter::test
