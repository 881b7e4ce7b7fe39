// The real NVRTC compiles the kernels for each generation of GPU, and keeps all their values in registers.
#include "sinter/codegen/cuda/nvrtc.hpp"

#include <sstream>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/models/minilm.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

constexpr std::array architectures = {75, 80, 90};

void skip_without_nvrtc() {
  try {
    cuda::compile_source("", architectures.front());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) skip_suite(error.what());
    throw;
  }
}

std::vector<std::string> lines_with(const std::string& text, std::string_view part) {
  std::vector<std::string> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) found.push_back(line);
  }
  return found;
}

// ptxas names each kernel, and on the next line counts its spills.
std::string kernels_that_spill(const std::string& source, int architecture) {
  const std::string log = cuda::compile_source(source, architecture).log;
  const std::vector<std::string> names = lines_with(log, "Function properties for");
  const std::vector<std::string> counts = lines_with(log, "bytes spill stores");
  const std::size_t kernels = lines_with(source, " sinter_kernel_").size();
  REQUIRE(kernels > 0);
  REQUIRE_MESSAGE(counts.size() >= kernels, log);
  REQUIRE_MESSAGE(counts.size() == names.size(), log);
  std::string spills;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (!counts[i].ends_with(" 0 bytes spill stores, 0 bytes spill loads"))
      spills += names[i] + counts[i] + "\n";
  }
  return spills;
}

void check_no_spills(const Graph& graph, bool tf32 = false) {
  for (const int architecture : architectures) {
    CAPTURE(architecture);
    const Target target = Target::cuda({.architecture = architecture, .tf32 = tf32});
    CHECK(kernels_that_spill(listing(graph, Listing::cuda, {.target = target}), architecture) == "");
  }
}

void add_products(Graph& graph, DType dtype) {
  const GraphTensor x = graph.input("activations", {graph.dim("tokens"), 256}, dtype);
  const GraphTensor weight = graph.constant(Random(1).tensor(dtype, {256, 512}));
  relu(matmul(x, weight) + graph.input("bias", {512}, dtype)).retrieve();
  if (!is_float(dtype)) return;
  const Shape heads = {graph.dim("heads"), graph.dim("length"), 64};
  const std::array operands = {graph.input("q", heads, dtype), graph.input("k", heads, dtype),
                               graph.input("v", heads, dtype)};
  attention(operands[0], operands[1], operands[2], {.causal = true}).retrieve();
}

Graph each_family(DType dtype) {
  Graph graph;
  const GraphTensor x =
      graph.input("x", {graph.dim("rows", {.low = 1}), graph.dim("columns", {.low = 1})}, dtype);
  where(equal(x, graph.input("y", {x.dim(1)}, dtype)), x,
        gather(x, graph.input("indices", {x.dim(0)}, DType::i64)))
      .retrieve();
  argmax(x, 1).retrieve();
  max(x, 0).retrieve();
  argsort(x).retrieve();
  scatter(x, graph.input("places", {x.dim(0)}, DType::i32), x, 0, ScatterMode::max).retrieve();
  if (dtype == DType::boolean) return graph;
  cumsum(x).retrieve();
  sum(x).retrieve();
  if (is_float(dtype)) softmax(graph.input("scores", x.shape(), dtype)).retrieve();
  add_products(graph, dtype);
  return graph;
}

TEST_CASE("families: a spill is seen") {
  skip_without_nvrtc();
  // With 1024 threads a block, each has 64 registers.
  const std::string source = R"(
    extern "C" __global__ void __launch_bounds__(1024) sinter_kernel_0(volatile float* x) {
      float held[100];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) held[i] = x[i];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) x[i] = held[99 - i];
    })";
  CHECK(kernels_that_spill(source, 80).find("sinter_kernel_0") != std::string::npos);
}

TEST_CASE("families: each kernel family on each dtype") {
  skip_without_nvrtc();
  for (const DType dtype : all_dtypes) {
    INFO(std::string(to_string(dtype)));
    check_no_spills(each_family(dtype));
  }
}

TEST_CASE("families: TF32") {
  skip_without_nvrtc();
  Graph graph;
  add_products(graph, DType::f32);
  check_no_spills(graph, true);
}

TEST_CASE("families: convolution") {
  skip_without_nvrtc();
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("batch"), 128, 28, 28});
  const GraphTensor weight = graph.constant(Random(1).tensor(DType::f32, {128, 128, 3, 3}));
  relu(conv(x, weight, {.bias = graph.input("bias", {128}), .padding = 1})).retrieve();
  check_no_spills(graph);
}

TEST_CASE("MiniLM") {
  skip_without_nvrtc();
  check_no_spills(load_minilm());
}

}  // namespace
}  // namespace sinter::test
