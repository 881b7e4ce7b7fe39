// Each of a GPU's kernels for matrix products, at the edges of its tiles. A large tile is chosen only for
// many blocks, which a batch of small products supplies most cheaply.
#include <bit>
#include <limits>

#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

// Enough products for any tile to fill a GPU.
constexpr std::int64_t many = 128;

struct Sizes {
  std::int64_t batch, rows, depth, columns;

  Bindings bindings() const { return {{"b", batch}, {"m", rows}, {"k", depth}, {"n", columns}}; }
};

// The inputs "left" and "right" have `b` matrices each, stored by rows or by columns.
GraphTensor product_of_inputs(Graph& graph, DType dtype, bool by_columns = false) {
  const Dim b = graph.dim("b");
  const auto matrices = [&](const std::string& name, const Dim& rows, const Dim& columns) {
    return by_columns ? permute(graph.input(name, {b, columns, rows}, dtype), {0, 2, 1})
                      : graph.input(name, {b, rows, columns}, dtype);
  };
  const Dim depth = graph.dim("k");
  const GraphTensor left = matrices("left", graph.dim("m"), depth);
  return matmul(left, matrices("right", depth, graph.dim("n")));
}

// Whole numbers from -2 to 2. Their products' sums are exact in every dtype, whatever the order.
std::vector<Tensor> small_integers(const Graph& graph, const Bindings& sizes) {
  Random random(1);
  std::vector<Tensor> inputs;
  for (const GraphTensor& input : graph.inputs()) {
    std::vector<double> values(1009);  // a prime, so that no two tiles are alike
    for (double& value : values) value = random.between(-2, 2);
    inputs.push_back(
        repeated(tensor_of(input.dtype(), {std::ssize(values)}, values), evaluate(input.shape(), sizes)));
  }
  return inputs;
}

Way on_gpu(bool tf32 = false) { return {Target::cuda({.tf32 = tf32})}; }

void check_exact(const Graph& graph, std::span<const Sizes> runs, const Way& way = on_gpu()) {
  Runner runner(graph.ir(), way);
  for (const Sizes& sizes : runs) {
    INFO(sizes.batch, " x ", sizes.rows, " x ", sizes.depth, " x ", sizes.columns);
    const std::vector<Tensor> inputs = small_integers(graph, sizes.bindings());
    const Comparison result = Expectation(Runner(graph.ir(), {}).run(inputs)).compare(runner.run(inputs));
    CHECK_MESSAGE(result.agrees(), result.faults);
  }
}

// Three or more steps reuse a buffer of shared memory.
constexpr std::array<Sizes, 12> each_variant = {{{1, 1, 1, 1},
                                                 {2, 3, 0, 5},
                                                 {2, 3, 519, 35},
                                                 {1, 4, 256, 32},
                                                 {1, 5, 0, 3},
                                                 {1, 5, 1, 1},
                                                 {1, 32, 128, 32},
                                                 {2, 33, 261, 35},
                                                 {many / 4, 65, 7, 67},
                                                 {many, 33, 131, 36},
                                                 {many / 4, 129, 3, 131},
                                                 {many, 65, 67, 65}}};

TEST_CASE("the sizes in a run select one kernel, which counts all of the FLOPs") {
  Graph graph;
  product_of_inputs(graph, DType::f32).retrieve();
  Context context = compile(graph, {.target = Target::cuda({.cublas = false})}).make_context();
  for (const auto& [sizes, variant] : {std::pair{Sizes{1, 4, 2, 300}, "few rows"},
                                       {{1, 5, 2, 300}, "16x32 tiles"},
                                       {{many - 1, 64, 1, 64}, "16x32 tiles"},
                                       {{many, 64, 1, 65}, "64x64 tiles"},
                                       {{many / 4, 65, 1, 67}, "64x64 tiles"},
                                       {{many, 65, 1, 65}, "128x128 tiles"}}) {
    INFO(std::string(variant));
    context.set_profiling(true);
    context.run(random_inputs(graph, sizes.bindings()));
    const auto flops = static_cast<double>(2 * sizes.batch * sizes.rows * sizes.depth * sizes.columns);
    REQUIRE(context.profile().size() == 4);
    for (const KernelTime& kernel : context.profile())
      CHECK(kernel.flops == (kernel.name.ends_with(variant) ? flops : 0));
  }
}

TEST_CASE("every variant, with operands stored by rows and by columns") {
  for (const auto& [dtype, tf32] : {std::pair{DType::f32, false}, {DType::f32, true}, {DType::f16, false}}) {
    for (const bool by_columns : {false, true}) {
      INFO(std::string(to_string(dtype)), ", TF32 ", tf32, ", by columns ", by_columns);
      Graph graph;
      const GraphTensor product = product_of_inputs(graph, dtype, by_columns);
      (product + graph.input("bias", {product.shape().back()}, dtype)).retrieve();
      check_exact(graph, each_variant, on_gpu(tf32));
    }
  }
}

// These leave out the checks for an edge, or keep only those for whole vectors.
TEST_CASE("fixed sizes that are multiples of a tile or of a vector") {
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const Sizes& sizes :
         {Sizes{1, 4, 512, 32}, {1, 2, 72, 40}, {1, 32, 256, 64}, {2, 20, 72, 40}, {many, 72, 40, 72}}) {
      Graph graph;
      const GraphTensor left = graph.input("left", {sizes.batch, sizes.rows, sizes.depth}, dtype);
      matmul(left, graph.input("right", {sizes.batch, sizes.depth, sizes.columns}, dtype)).retrieve();
      check_exact(graph, std::array{sizes});
    }
  }
}

TEST_CASE("elements of each width") {
  for (const DType dtype : {DType::i8, DType::i16, DType::bf16, DType::f64, DType::i64}) {
    INFO(std::string(to_string(dtype)));
    Graph graph;
    product_of_inputs(graph, dtype).retrieve();
    check_exact(graph, std::array<Sizes, 4>{
                           {{1, 3, 300, 35}, {1, 17, 131, 33}, {many, 33, 35, 33}, {many, 65, 3, 65}}});
  }
}

TEST_CASE("sums carry over from one run of 128 products to the next") {
  Graph graph;
  product_of_inputs(graph, DType::f32).retrieve();
  check_exact(graph, std::array<Sizes, 3>{{{1, 5, 2100, 3}, {many, 17, 260, 33}, {many, 65, 130, 65}}});
}

// Such operands are not loaded under a mask, and infinity times the other's padding would be NaN.
TEST_CASE("nothing beyond the depth reaches a sum, from a literal or a broadcast either") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : {DType::f32, DType::f16}) {
    Graph graph;
    const Dim rows = graph.dim("rows");
    const GraphTensor infinities = graph.input("infinities", {rows, 1}, dtype);
    const GraphTensor ones = graph.input("ones", {5, 7}, dtype);
    const GraphTensor literal = graph.scalar(infinity, dtype);
    matmul(broadcast_to(infinities, {rows, 5}), ones).retrieve();
    matmul(graph.input("more_ones", {rows, 5}, dtype), broadcast_to(literal, {5, 7})).retrieve();
    Runner runner(graph.ir(), on_gpu());
    for (const std::int64_t count : {2, 9}) {
      const Tensor expected = repeated(tensor_of(dtype, {1}, {infinity}), {count, 7});
      const Tensor one = tensor_of(dtype, {1}, {1});
      const std::array inputs{repeated(expected, {count, 1}), repeated(one, {5, 7}),
                              repeated(one, {count, 5})};
      CHECK(runner.run(inputs) == std::vector{expected, expected});
    }
  }
}

// The names of the steps that do a run's arithmetic.
std::string working_steps(const Graph& graph, const Bindings& sizes) {
  Context context = compile(graph, {.target = Target::cuda()}).make_context();
  context.set_profiling(true);
  context.run(small_integers(graph, sizes));
  std::string names;
  for (const KernelTime& kernel : context.profile()) names += kernel.flops > 0 ? kernel.name : "";
  return names;
}

// The reference evaluator would take too long at these sizes. Multiplying by a matrix of one 1 in each column
// only picks columns, so a gather gives the expected values. The runs are direct, recorded and replayed.
void check_picked_columns(DType dtype, const Sizes& sizes, bool by_columns, bool epilogue) {
  INFO(std::string(to_string(dtype)), ", by columns ", by_columns, ", epilogue ", epilogue);
  const auto build = [&](Graph& graph, bool multiplies) {
    const Dim b = sizes.batch;
    const Dim m = graph.dim("m", {.low = 1});
    // A slice, so that the left matrices have an offset and a pitch beyond their width.
    const GraphTensor left =
        by_columns
            ? permute(slice(graph.input("left", {b, sizes.depth, m}, dtype), 2, {.start = 1}), {0, 2, 1})
            : slice(graph.input("left", {b, m, sizes.depth + 8}, dtype), 2, {.start = 8});
    Tensor picks(DType::i64, {sizes.batch, 1, sizes.columns});
    Tensor ones(DType::f32, by_columns ? Extents{sizes.batch, sizes.columns, sizes.depth}
                                       : Extents{sizes.batch, sizes.depth, sizes.columns});
    for (std::int64_t i = 0; i < sizes.batch * sizes.columns; ++i) {
      const std::int64_t step = picks.mutable_data<std::int64_t>()[i] =
          (7 * i + i / sizes.columns) % sizes.depth;
      ones.mutable_data()[by_columns ? i * sizes.depth + step
                                     : (i / sizes.columns * sizes.depth + step) * sizes.columns +
                                           i % sizes.columns] = 1;
    }
    const GraphTensor right = graph.constant(ones.cast(dtype));
    const GraphTensor result =
        multiplies ? matmul(left, by_columns ? permute(right, {0, 2, 1}) : right)
                   : gather_elements(
                         left, broadcast_to(graph.constant(picks), {b, left.shape()[1], sizes.columns}), 2);
    (epilogue ? relu(result + graph.input("bias", {sizes.columns}, dtype)) : result).retrieve();
  };
  Graph product;
  Graph picked;
  build(product, true);
  build(picked, false);
  const std::vector<Tensor> inputs = small_integers(product, sizes.bindings());
  const Expectation expected(Runner(picked.ir(), {}).run(inputs));
  Context context = compile(product, {.target = Target::cuda()}).make_context();
  for (int run = 0; run < (dtype == DType::f32 ? 3 : 0); ++run)
    CHECK(expected.compare(context.run(inputs)).agrees());
  context.set_profiling(true);
  CHECK(expected.compare(context.run(inputs)).agrees());
  CHECK(context.profile().front().name.ends_with("by cuBLAS"));
  CHECK(context.profile().front().flops > 0);
}

TEST_CASE("cuBLAS takes strided and transposed operands, with an epilogue or none") {
  for (const bool by_columns : {false, true}) {
    for (const bool epilogue : {false, true})
      check_picked_columns(DType::f32, {2, 257, 2051, 259}, by_columns, epilogue);
  }
  check_picked_columns(DType::f16, {1, 1024, 2048, 1024}, false, false);
  if (CudaDevice().architecture() >= 80) check_picked_columns(DType::bf16, {1, 1025, 2048, 1024}, true, true);
}

TEST_CASE("cuBLAS takes a linear layer's leading axes as rows, and only when there are enough") {
  Graph graph;
  matmul(graph.input("x", {graph.dim("b"), graph.dim("m"), 2048}), graph.input("w", {2048, 512})).retrieve();
  CHECK(working_steps(graph, {{"b", 4}, {"m", 64}}).ends_with("by cuBLAS"));
  CHECK(working_steps(graph, {{"b", 1}, {"m", 5}}).ends_with("tiles"));
  const auto mentions_library = [&](bool cublas) {
    return listing(graph, Listing::cuda, {.target = Target::cuda({.cublas = cublas})}).find("cuBLAS") !=
           std::string::npos;
  };
  CHECK(mentions_library(true));
  CHECK(!mentions_library(false));

  const ChangedVariable missing("SINTER_CUBLAS", "libsinter-no-such-cublas.so");
  CHECK(working_steps(graph, {{"b", 1}, {"m", 5}}).ends_with("tiles"));
  CHECK_ERROR(working_steps(graph, {{"b", 4}, {"m", 64}}), unsupported, "Correct or unset SINTER_CUBLAS");
}

TEST_CASE("TF32 rounds operands to nearest, and only when it is asked for") {
  Graph graph;
  const GraphTensor x = graph.input("x", {6, 2});
  matmul(x, graph.input("y", {2, 2})).retrieve();
  constexpr double unit = 0x1p-10;
  const auto column = [](const std::vector<double>& values) {
    return repeated(tensor_of(DType::f32, {6}, values), {6, 2}, 2);
  };
  const double nan = std::bit_cast<float>(0x7FFFFFFF);  // rounding must not carry out of its payload
  const Tensor given = column({1 + unit / 4, 1 + unit * 3 / 4, -1 - unit * 3 / 4, 2 - unit / 4, 0, nan});
  const std::array inputs{given, tensor_of(DType::f32, {2, 2}, {1, 1, 0, 0})};
  const auto gives = [&](const Way& way, const Tensor& expected) {
    return Expectation(std::array{expected}).compare(Runner(graph.ir(), way).run(inputs)).agrees();
  };
  CHECK(gives(on_gpu(), given));
  const bool has_tf32 = CudaDevice().architecture() >= 80;
  CHECK(gives(on_gpu(true), has_tf32 ? column({1, 1 + unit, -1 - unit, 2, 0, nan}) : given));
}

TEST_CASE("tensor cores are used for the dtypes that a GPU has them for") {
  const auto instruction = [](DType dtype, const CudaOptions& options) -> std::string {
    Graph graph;
    product_of_inputs(graph, dtype).retrieve();
    const std::string source = listing(graph, Listing::cuda, {.target = Target::cuda(options)});
    for (const char* name : {"mma_f16", "mma_bf16", "mma_tf32"}) {
      if (source.find(name + std::string("(v")) != std::string::npos) return name;
    }
    return "none";
  };
  CHECK(instruction(DType::f16, {.architecture = 75}) == "mma_f16");
  CHECK(instruction(DType::f16, {.architecture = 90, .tf32 = true}) == "mma_f16");
  CHECK(instruction(DType::bf16, {.architecture = 75}) == "none");
  CHECK(instruction(DType::bf16, {.architecture = 80}) == "mma_bf16");
  CHECK(instruction(DType::f32, {.architecture = 80}) == "none");
  CHECK(instruction(DType::f32, {.architecture = 75, .tf32 = true}) == "none");
  CHECK(instruction(DType::f32, {.architecture = 80, .tf32 = true}) == "mma_tf32");
  CHECK(instruction(DType::f64, {.architecture = 80, .tf32 = true}) == "none");
}

}  // namespace
}  // namespace sinter::test
