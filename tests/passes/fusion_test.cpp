// Which nodes share a kernel. That the kernels compute the right values is tested in tests/compiled.
#include <doctest/doctest.h>

#include "sinter/graph/ops.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"

using namespace sinter;

namespace {

// Each kernel's family, followed by what it stores: "matmul(h) rows(y)".
std::string kernels_of(const fusion::Plan& plan) {
  std::string text;
  for (const fusion::Group& group : plan.groups) {
    std::string stored;
    for (const fusion::Member& member : group.members) {
      if (member.stored) stored += (stored.empty() ? "" : ",") + plan.graph[member.value].name;
    }
    text += (text.empty() ? "" : " ") + std::string(to_string(group.family)) + "(" + stored + ")";
  }
  return text;
}

std::string kernels_of(const std::string& graph) { return kernels_of(fusion::fuse(text::parse(graph))); }

}  // namespace

TEST_CASE("the nine-op elementwise chain is one kernel") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("n"), 1024});
  const GraphTensor y = cx.input("y", {cx.dim("n"), 1024});
  (sqrt(abs(tanh(x * y + x)) + 1) * sigmoid(y) - x).named("z").retrieve();
  CHECK(kernels_of(fusion::fuse(passes::optimize(cx.ir()))) == "pointwise(z)");
}

TEST_CASE("views, concatenation and gathers cost no kernel") {
  CHECK(kernels_of("x = input f32[6,8]; i = input i64[5]; a = permute x [1,0]; b = reshape a [12,4];"
                   "c = slice b axis=0 start=1 size=5 step=2; d = gather b i axis=0; e = concat c d axis=1;"
                   "y = exp e; return y") == "pointwise(y)");
}

TEST_CASE("a value with several users stays in registers") {
  CHECK(kernels_of("x = input f32[n]; a = exp x; b = tanh a; c = mul a b; y = add c b; return y") ==
        "pointwise(y)");
  CHECK(kernels_of("x = input f32[n]; z = input f32[n]; a = exp x; b = exp z; c = div a b; d = sub a b;"
                   "y = mul c d; return y") == "pointwise(y)");
}

TEST_CASE("outputs that read the same data share a kernel, and unrelated ones do not") {
  CHECK(kernels_of("x = input f32[n]; a = exp x; b = sin x; return a, b") == "pointwise(a,b)");
  CHECK(kernels_of("x = input f32[n,8]; a = sum x [1]; b = max x [1]; return a, b") == "rows(a,b)");
  CHECK(kernels_of("x = input f32[n]; z = input f32[n]; a = exp x; b = sin z; return a, b") ==
        "pointwise(a) pointwise(b)");
}

TEST_CASE("costly work is not repeated under a broadcast, but cheap work is") {
  CHECK(kernels_of("x = input f32[n,8]; w = input f32[8]; e = exp w; y = mul x e; return y") ==
        "pointwise(e) pointwise(y)");
  CHECK(kernels_of("x = input f32[n,8]; w = input f32[8]; e = neg w; y = mul x e; return y") ==
        "pointwise(y)");
}

TEST_CASE("a norm that nobody recognised is one kernel, with its producer and its consumer") {
  CHECK(kernels_of(
            "x = input f32[b,s,64]; r = input f32[b,s,64]; h = add x r; lo = min h [2]; hi = max h [2];"
            "range = sub hi lo; shifted = sub h lo; unit = div shifted range; a = abs unit; t = sum a [2];"
            "n = div unit t; y = tanh n; return y") == "rows(y)");
}

TEST_CASE("softmax is one kernel on any axis") {
  for (const char* axis : {"0", "1", "2"}) {
    CHECK(kernels_of(std::string("x = input f32[a,5,c]; y = softmax x axis=") + axis + "; return y") ==
          "rows(y)");
  }
}

TEST_CASE("reductions over different rows stay apart") {
  CHECK(kernels_of("x = input f32[8,8]; a = sum x [0]; b = sum x [1]; return a, b") == "rows(a) rows(b)");
  // The reshape pairs each row's sum with a column.
  CHECK(kernels_of("x = input f32[8,8]; s = sum x [1]; t = reshape s [8]; y = div x t; return y") ==
        "rows(s) pointwise(y)");
}

TEST_CASE("a value that is also read at another index goes through memory") {
  CHECK(kernels_of("x = input f32[8,8]; e = exp x; t = permute e [1,0]; y = add e t; return y") ==
        "pointwise(e) pointwise(y)");
}

TEST_CASE("a matmul takes any elementwise epilogue, also through a reshape and a permute") {
  const std::string product =
      "x = input f32[b,s,16]; w = input f32[16,32]; c = input f32[32]; m = matmul x w; h = add m c;";
  CHECK(kernels_of(product + "r = input f32[b,s,32]; g = gelu h; y = add g r; return y") == "matmul(y)");
  CHECK(kernels_of(product + "r = reshape h [b,s,4,8]; p = permute r [0,2,1,3]; y = tanh p; return y") ==
        "matmul(y)");
  CHECK(kernels_of(product + "y = exp h; return h, y") == "matmul(h,y)");
  CHECK(kernels_of(product + "y = softmax h axis=2; return y") == "matmul(h) rows(y)");
}

TEST_CASE("a matmul's operands are computed beforehand, once") {
  CHECK(kernels_of("x = input f32[8,8]; e = neg x; m = matmul e e; y = add m e; return y") ==
        "pointwise(e) matmul(y)");
}

TEST_CASE("attention reads its heads in place and writes them side by side") {
  CHECK(kernels_of(
            "x = input f32[b,s,64]; w = input f32[64,64]; r = reshape x [b,s,4,16]; q = permute r [0,2,1,3];"
            "a = attention q q q scale=0.25; p = permute a [0,2,1,3]; c = reshape p [b,s,64];"
            "y = matmul c w; return y") == "attention(c) matmul(y)");
}

TEST_CASE("kernels that another must run between do not merge") {
  CHECK(kernels_of("x = input f32[8,8]; e = exp x; m = matmul e e; s = sum m [0]; y = add e s; return y") ==
        "pointwise(e) matmul(m) rows(y)");
}

TEST_CASE("a kernel's loops follow the shape in which its reads have strides") {
  const std::string biased = "x = input f32[n,6,7,7]; b = input f32[6,1,1]; a = add x b;";
  const fusion::Plan flattened = fusion::fuse(text::parse(biased + "y = reshape a [n,294]; return y"));
  REQUIRE(flattened.groups.size() == 1);
  CHECK(to_string(flattened.groups[0].space) == "[n,6,7,7]");
  // Along the norm's rows the bias has none, so joining would cost more than it saves.
  CHECK(kernels_of(biased + "r = reshape a [n,2,147]; y = layer_norm r axis=2; return y") ==
        "pointwise(a) rows(y)");
}

TEST_CASE("a product with one column is a row kernel") {
  CHECK(kernels_of("x = input f32[n,64]; w = input f32[64,1]; m = matmul x w; y = sigmoid m; return y") ==
        "rows(y)");
}

TEST_CASE("a long chain becomes kernels of bounded size") {
  Graph cx;
  GraphTensor x = cx.input("x", {cx.dim("n")});
  constexpr std::size_t length = 20'000;
  for (std::size_t i = 0; i < length; ++i) x = i % 50 == 0 ? x * x : -x;
  x.retrieve();
  const fusion::Plan plan = fusion::fuse(cx.ir());
  CHECK(plan.groups.size() < length / 40);
  for (const fusion::Group& group : plan.groups) CHECK(group.nodes.size() <= 100);
}

TEST_CASE("with the pass disabled, each node is a kernel") {
  const ir::Graph graph = text::parse("x = input f32[n]; a = exp x; y = neg a; return y");
  CHECK(kernels_of(fusion::fuse(graph, {.disabled_passes = {"fuse"}})) == "pointwise(a) pointwise(y)");
}
