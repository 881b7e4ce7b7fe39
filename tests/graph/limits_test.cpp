// A graph may reach each limit, and is refused just beyond it.
#include "sinter/graph/ir/limits.hpp"

#include "sinter/graph/ops.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter {
namespace {

std::string input_of_rank(std::size_t rank) {
  return fmt::format("x = input f32[{}]; return x", fmt::join(std::vector(rank, 'n'), ","));
}

TEST_CASE("the rank of a tensor") {
  Graph graph;
  const GraphTensor x = graph.input("x", Shape(ir::most_axes, 1));
  CHECK_ERROR(unsqueeze(x, 0), unsupported, "65 axes, and the limit is 64");
  CHECK(text::parse(input_of_rank(ir::most_axes)).size() == 1);
  CHECK_ERROR(text::parse(input_of_rank(1'000'000)), unsupported, "more than 64 axes");
}

TEST_CASE("the nodes of a graph") {
  ir::Graph graph = text::parse(input_of_rank(0));
  while (graph.size() < ir::most_nodes) graph.add(ir::Elementwise{ir::Function::neg}, {ir::Value{}});
  CHECK_ERROR(graph.add(ir::Elementwise{ir::Function::neg}, {ir::Value{}}), unsupported, "2097152 nodes");
}

}  // namespace
}  // namespace sinter
