// MiniLM on a GPU, against the CPU's result.
#include <cmath>

#include <doctest/doctest.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/tests/models/minilm.hpp"

namespace sinter::test {
namespace {

constexpr double tolerance = 1e-4;
constexpr std::int64_t rows = 2;
constexpr std::int64_t length = 16;

// Two sentences in two segments each. The second is padded.
NamedTensors batch(std::int64_t first_word) {
  constexpr std::int64_t start_token = 101;
  constexpr std::int64_t end_token = 102;
  std::vector<std::int64_t> ids, mask, segments;
  for (const std::int64_t words : {length, length - 5}) {
    for (std::int64_t position = 0; position < length; ++position) {
      const std::int64_t word = position == words - 1 ? end_token : first_word + 137 * std::ssize(ids);
      ids.push_back(position == 0 ? start_token : position < words ? word : 0);
      mask.push_back(position < words ? 1 : 0);
      segments.push_back(position >= 7 && position < words ? 1 : 0);
    }
  }
  return {{"input_ids", Tensor::of({rows, length}, ids)},
          {"attention_mask", Tensor::of({rows, length}, mask)},
          {"token_type_ids", Tensor::of({rows, length}, segments)}};
}

TEST_CASE("MiniLM at 2x16 matches the CPU, when launched and when replayed") {
  const Graph graph = load_minilm();
  Context cpu = compile(graph).make_context();
  Context gpu = compile(graph, {.target = Target::cuda()}).make_context();
  for (const std::int64_t first_word : {2000, 7000}) {
    const Tensor expected = cpu.run(batch(first_word)).at(0);
    const Tensor actual = gpu.run(batch(first_word)).at(0);
    REQUIRE(actual.extents() == Extents{rows, length, 384});
    double largest_difference = 0;
    for (std::int64_t i = 0; i < actual.size(); ++i) {
      const double difference = std::abs(actual.as_double(i) - expected.as_double(i));
      if (std::isnan(difference) || difference > largest_difference) largest_difference = difference;
    }
    CHECK(largest_difference <= tolerance);
  }
}

}  // namespace
}  // namespace sinter::test
