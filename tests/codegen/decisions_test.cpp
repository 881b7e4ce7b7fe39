// What `explain` says of a node, and the decisions of fusion that it rests on.
#include "sinter/tests/codegen/inspected.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"

namespace sinter::test {
namespace {

std::string explained(const std::string& graph, const std::string& node, const InspectOptions& options = {}) {
  return explain(inspect_text(graph, options), node);
}

TEST_CASE("each obstacle to fusion has its own reason") {
  const std::string x = "x = input f32[8,8]; w = input f32[8,8]; ";
  check_says(explained(x + "a = matmul x w; b = matmul a w; return b", "a"),
             {"It is in kernel 0: matmul",
              "Not fused with kernel 1 (matmul, from b), which reads %2:\n  a kernel has one loop nest"});
  check_says(explained(x + "a = exp x; b = matmul a w; return b", "a"),
             {"reads each of its elements many times",
              "%3 (matmul) needs other elements of %2 than the one just computed"});
  check_says(explained(x + "a = sum x [1]; b = div x a; c = sum b [0]; return c, b", "c"),
             {"they reduce different rows"});
  check_says(explained(x + "a = matmul x w; b = slice a axis=0 start=0 size=2; c = exp b; return c", "c"),
             {"their loops differ in size: [8,8] and [2,8]"});
  check_says(explained(x + "a = exp x; b = sin a; return b", "a",
                       {.compile = {.passes = {.disabled_passes = {"fuse"}}}}),
             {"Not fused with kernel 1", "fusion is turned off"});
  check_says(explained(x + "a = exp x; b = sin a; return b", "a"),
             {">       %2 = exp %0", "It has no neighbour"});
}

TEST_CASE("a kernel that would grow too large says so") {
  std::string graph = "v0 = input f32[64]";
  for (int i = 1; i <= 150; ++i) graph += "; v" + std::to_string(i) + " = sin v" + std::to_string(i - 1);
  check_says(explained(graph + "; return v150", "v1"),
             {"would grow too large", "the kernel would have too many nodes"});
}

TEST_CASE("a node is followed through the rewrites that remove it") {
  const std::string graph = R"(
    x = input f32[n,8]
    one = constant f32[] 0
    two = exp one
    same = mul x two
    first = sin same
    second = sin x
    y = add first second
    spare = cos x
    return result = y)";
  check_says(explained(graph, "two"), {"constant-fold.1", "%2 went into", "by fold-constants"});
  check_says(explained(graph, "same"),
             {"%3 went into %0 = input, by multiply-by-one", "It is read by kernel 0"});
  check_says(explained(graph, "second"),
             {"%5 went into %4 = sin %0, by merge-equal-nodes", "It is in kernel 0"});
  check_says(explained(graph, "spare"), {"No output needs spare", "%7 = cos %0"});
  for (const std::string name : {"result", "y", "%6", "6"})
    check_says(explained(graph, name), {"> store %6 = add %4 %4"});
  CHECK_ERROR(explained(graph, "secnod"), invalid_argument,
              "there is no node 'secnod'. Did you mean 'second'?");
}

TEST_CASE("a rule that declines is told of at its node") {
  check_says(explained("x = input f32[4,8]; e = exp x; s = sum e [1]; y = div e s; return y", "y"),
             {"find-softmax matched %3, but declined: without the maximum taken off"});
}

TEST_CASE("every edge between two kernels of a random graph has a recorded reason") {
  int edges = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const Inspection whole = inspect(Graph(random_graph(seed).graph), {.generated_code = false});
    std::map<Inspection::Id, std::size_t> writers;
    for (const Inspection::Kernel& kernel : whole.kernels) {
      for (const Inspection::Id read : kernel.reads) {
        if (!writers.contains(read)) continue;
        ++edges;
        CHECK(std::ranges::any_of(whole.decisions, [&](const Inspection::Decision& decision) {
          return decision.first == read && std::ranges::count(kernel.nodes, decision.second) > 0 &&
                 !decision.reason.empty();
        }));
      }
      for (const Inspection::Id written : kernel.writes) writers[written] = kernel.group;
    }
  }
  CHECK(edges > 20);
}

}  // namespace
}  // namespace sinter::test
