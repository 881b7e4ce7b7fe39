// A decoder's past and present, bound to a cache.
#include "sinter/modules/nn/layers/decoding.hpp"
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

// `y` is the sum of the tokens so far that the mask keeps, plus how many there were before.
OnnxModel summer(const std::vector<std::string>& pieces = {"past", "x"}) {
  return OnnxModel()
      .input("x", DType::f32, {"batch", "tokens"})
      .input("attention_mask", DType::f32, {"batch", "total"})
      .input("past_key_values.0", DType::f32, {"batch", ""})
      .initializer("one", list({1}))
      .node("Concat", {"past_key_values.0"}, {"past"}, {{"axis", 1}})
      .node("Concat", pieces, {"all"}, {{"axis", 1}})
      .node("Identity", {"all"}, {"present.0"})
      .node("Mul", {"all", "attention_mask"}, {"kept"})
      .node("ReduceSum", {"kept", "one"}, {"sum"})
      .node("Shape", {"past_key_values.0"}, {"length"}, {{"start", 1}})
      .node("Cast", {"length"}, {"before"}, {{"to", onnx_type(DType::f32)}})
      .node("Add", {"sum", "before"}, {"y"})
      .output("y")
      .output("present.0");
}

Tensor step(Graph& graph, const Tensor& x, const Tensor& mask) {
  graph.find("x").set(x);
  graph.find("attention_mask").set(mask);
  graph.execute();
  return graph.find("y").value();
}

}  // namespace

TEST_CASE("a bound decoder keeps its past itself") {
  Graph graph = load(summer(), {.cache = onnx::CacheOptions{.capacity = 4, .batch = 2}});
  CHECK(graph.inputs().size() == 2);
  CHECK(graph.outputs().size() == 1);
  check_close(step(graph, floats({2, 2}, {10, 20, 100, 200}), floats({2, 2}, {1, 1, 0, 1})),
              floats({2, 1}, {30, 200}));
  const Tensor x = floats({2, 1}, {30, 300});
  const Tensor mask = floats({2, 3}, {1, 1, 1, 0, 1, 1});
  check_close(step(graph, x, mask), floats({2, 1}, {62, 502}));

  check_error(ErrorCode::shape_mismatch, {"total = 3", "cache_length = 3"}, [&] { step(graph, x, mask); });
  check_error(ErrorCode::shape_mismatch, {"the cache 'cache' overflows"},
              [&] { step(graph, Tensor(DType::f32, {2, 2}), Tensor(DType::f32, {2, 5})); });
  nn::rewind_cache(graph.state(), 2);
  check_close(step(graph, floats({2, 1}, {1, 2}), mask), floats({2, 1}, {33, 204}));
}

TEST_CASE("what cannot be bound to a cache is refused with the reason") {
  const auto check = [](const OnnxModel& model, const onnx::CacheOptions& cache, ErrorCode code,
                        const std::string& phrase) {
    check_error(code, {phrase}, [&] { load(model, {.cache = cache}); });
  };
  const auto with_past = [](const std::vector<OnnxDim>& shape) {
    return OnnxModel()
        .input("past_key_values", DType::f32, shape)
        .node("Relu", {"past_key_values"}, {"present"})
        .output("present");
  };
  check(summer(), {}, ErrorCode::invalid_argument, "at least 1");
  check(summer(), {.capacity = 4, .present = "next"}, ErrorCode::invalid_argument, "nothing to cache");
  check(summer({"x", "past_key_values.0"}), {.capacity = 4}, ErrorCode::unsupported,
        "with new entries after it");
  check(with_past({"n"}), {.capacity = 4}, ErrorCode::unsupported, "cannot be a cache");
  check(with_past({2, 3}), {.capacity = 4}, ErrorCode::invalid_argument, "has no length");
  check(with_past({"a", "b", "c"}), {.capacity = 4}, ErrorCode::invalid_argument, "only in its length");
  check(with_past({"n", "n"}), {.capacity = 4}, ErrorCode::invalid_argument, "both the batch and the length");
}
