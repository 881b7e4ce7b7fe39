// Every op on every dtype that it accepts, with ordinary and special values.
#include <cstring>
#include <set>

#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

// Longer than the widest vector of bytes, and odd, so that every schedule has a body and a tail.
constexpr std::int64_t length = 67;

// Each function that accepts `dtype`, and each cast from it, on vectors `a`, `b` and `condition`.
Graph elementwise_graph(DType dtype) {
  Graph graph;
  const Dim n = graph.dim("n");
  const GraphTensor a = graph.input("a", {n}, dtype);
  const GraphTensor b = graph.input("b", {n}, dtype);
  const GraphTensor condition = graph.input("condition", {n}, DType::boolean);
  for (const ir::Op& op : ir::all_ops()) {
    const auto* elementwise = op.as<ir::Elementwise>();
    if (elementwise == nullptr || !accepts(elementwise->function, dtype)) continue;
    std::vector operands = {condition, a, b};
    operands.erase(operands.begin(), operands.end() - arity(elementwise->function));
    apply_op(op, operands).retrieve(std::string(name_of(op)));
  }
  for (const DType to : all_dtypes) apply_op(ir::Cast{to}, {b}).retrieve("to_" + std::string(to_string(to)));
  return graph;
}

std::vector<Tensor> with_condition(Tensor a, Tensor b) {
  Tensor condition = Random(1).tensor(DType::boolean, a.extents());
  return {std::move(a), std::move(b), std::move(condition)};
}

// Every pair of special values.
std::vector<Tensor> all_pairs(DType dtype) {
  const Tensor values = special_values(dtype);
  const Extents extents = {values.size() * values.size() + 2 * length};
  return with_condition(repeated(values, extents, values.size()), repeated(values, extents));
}

// Ordinary values, then each special value in a vector that is all tail.
Runs ordinary_and_tail_runs(DType dtype) {
  Random random(2);
  const Tensor ordinary = random.tensor(dtype, {length});
  Runs runs = {with_condition(ordinary, random.tensor(dtype, {length}))};
  const Tensor values = special_values(dtype);
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const Tensor one(TensorView{dtype, Extents{1}, &values.bytes()[i * size_of(dtype)]});
    runs.push_back(with_condition(repeated(ordinary, {1}), one));
  }
  return runs;
}

void add_movements(Graph& graph, const GraphTensor& x) {
  const DType dtype = x.dtype();
  const GraphTensor indices = graph.constant(repeated(tensor_of(DType::i32, {3}, {66, 0, -2}), {length}));
  reshape(x, {-1}).retrieve("reshape");
  transpose(x).retrieve("permute");
  broadcast_to(slice(x, 1, {.start = 3, .stop = 4}), x.shape()).retrieve("broadcast");
  slice(x, 1, {.start = -2, .step = -3}).retrieve("slice");
  concat({slice(x, 1, {.stop = 5}), graph.constant(Random(3).tensor(dtype, {length, 19})), x}, 1)
      .retrieve("concat");
  gather(x, indices, 0).retrieve("gather_rows");
  gather(x, indices, 1).retrieve("gather_columns");
  gather_elements(x, broadcast_to(indices, x.shape()), 0).retrieve("gather_elements");
  cast(graph.iota(length), dtype).retrieve("iota");
  const GraphTensor corner = reshape(slice(slice(x, 0, {.stop = 1}), 1, {.start = -1}), {});
  apply_op(ir::Pad{1, 3, 2 * length + 5, 2}, {x, corner}).retrieve("pad");
  apply_op(ir::Windows{1, 3, 5, 2}, {x}).retrieve("windows");
  const GraphTensor key = graph.dim_value(graph.dim("n"), DType::u64);
  cast(apply_op(ir::RandomBits{{length}}, {key}), dtype).retrieve("random_bits");
}

void add_reductions(const GraphTensor& x) {
  for (int i = 0; i < ir::reduction_count; ++i) {
    const auto reduction = static_cast<ir::Reduction>(i);
    const bool arithmetic = reduction == ir::Reduction::sum || reduction == ir::Reduction::prod;
    if (arithmetic && x.dtype() == DType::boolean) continue;
    for (const int axis : {0, 1}) {
      const ir::Reduce op{reduction, {axis}};
      apply_op(op, {x}).retrieve(std::string(op.name()) + "_" + std::to_string(axis));
    }
  }
}

// Scans, sorting and scatters. The axes take turns, since each has a suite of its own as well.
void add_lines(Graph& graph, const GraphTensor& x) {
  const bool numbers = x.dtype() != DType::boolean;
  const GraphTensor few = slice(x, 0, {.stop = 5});
  const GraphTensor places = graph.constant(tensor_of(DType::i32, {5}, {66, 0, -1, 7, 0}));
  const auto add = [](const ir::Op& op, const std::vector<GraphTensor>& operands) {
    apply_op(op, operands).retrieve(std::string(name_of(op)));
  };
  add(ir::ArgSort{1, true}, {x});
  if (numbers) {
    add(ir::Scan{ir::ScanKind::sum, 1}, {x});
    add(ir::Scan{ir::ScanKind::prod, 0, true}, {few});
    add(ir::Scan{ir::ScanKind::linear, 0}, {few, slice(x, 0, {.start = -5})});
  }
  for (int i = 0; i < ir::combine_count; ++i) {
    const auto combine = static_cast<ir::Combine>(i);
    if (!numbers && (combine == ir::Combine::add || combine == ir::Combine::mul)) continue;
    add(ir::Scatter{combine, i % 2}, {x, places, i % 2 == 0 ? few : transpose(few)});
  }
}

void add_composites(const GraphTensor& x, const GraphTensor& narrow) {
  softmax(x, 0).retrieve("softmax_0");
  softmax(x, 1).retrieve("softmax_1");
  log_softmax(x).retrieve("log_softmax");
  layer_norm(x).retrieve("layer_norm");
  rms_norm(x).retrieve("rms_norm");
  gelu(x).retrieve("gelu");
  gelu(x, {.approximate = true}).retrieve("gelu_by_tanh");
  attention(narrow, narrow, x).retrieve("attention");
}

// Each other op that accepts `dtype`, on a square matrix `x`. The vector `sizes` only defines a symbol.
Graph structural_graph(DType dtype) {
  Graph graph;
  const GraphTensor x = graph.input("x", {length, length}, dtype);
  graph.dim_value(graph.input("sizes", {graph.dim("n")}).dim(0) * 100, dtype).retrieve("dim_value");
  const GraphTensor state = graph.state("state", Random(4).tensor(dtype, {1, length})).retrieve("old");
  state.update(maximum(state, slice(x, 0, {.stop = 1})));
  add_movements(graph, x);
  add_reductions(x);
  add_lines(graph, x);
  const GraphTensor narrow = slice(x, 1, {.stop = 9});
  if (dtype != DType::boolean) {
    matmul(narrow, slice(x, 0, {.stop = 9})).retrieve("matmul");
    const GraphTensor weight = reshape(slice(slice(x, 0, {.stop = 18}), 1, {.stop = 19}), {2, 9, 19});
    apply_op(ir::Conv{{2}, {3}, {1}, {0}}, {unsqueeze(narrow, 0), weight}).retrieve("conv");
  }
  if (is_float(dtype)) add_composites(x, narrow);
  return graph;
}

// Ordinary values, with a special one in each row and each column.
Tensor with_special_diagonal(Tensor matrix) {
  const Tensor values = special_values(matrix.dtype());
  const std::int64_t width = size_of(matrix.dtype());
  for (std::int64_t i = 0; i < length; ++i) {
    std::memcpy(&matrix.mutable_bytes()[(i * length + length - 1 - i) * width],
                &values.bytes()[i % values.size() * width], width);
  }
  return matrix;
}

TEST_CASE("elementwise functions and casts") {
  for (const DType dtype : all_dtypes) {
    SUBCASE(std::string(to_string(dtype)).c_str()) {
      const Graph graph = elementwise_graph(dtype);
      Runs runs = ordinary_and_tail_runs(dtype);
      runs.push_back(all_pairs(dtype));
      check_agreement(graph, runs, each_target());
      const Target target = native_target();
      check_agreement(
          graph, {all_pairs(dtype)},
          std::array{Way{.target = target, .passes = false}, Way{.target = target, .constants = true}});
    }
  }
}

// A constant operand invites rewrites, and cheaper instructions for a division or a power.
TEST_CASE("arithmetic with a constant") {
  for (const DType dtype : {DType::i8, DType::i32, DType::u64, DType::f32}) {
    INFO(std::string(to_string(dtype)));
    Graph graph;
    const Tensor values = repeated(special_values(dtype), {2 * length});
    const GraphTensor x = graph.input("x", values.type().shape, dtype);
    for (const double number : {0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0}) {
      const GraphTensor c = graph.scalar(number, dtype);
      for (const GraphTensor& y : {x + c, x - c, c - x, x * c, x / c, mod(x, c), pow(x, c), maximum(x, c)}) {
        y.retrieve();
      }
    }
    check_agreement(graph, {{values}}, std::array{Way{}, Way{native_target()}});
  }
}

TEST_CASE("views, gathers, reductions, scans, scatters, products and composites") {
  for (const DType dtype : all_dtypes) {
    SUBCASE(std::string(to_string(dtype)).c_str()) {
      const Graph graph = structural_graph(dtype);
      const std::vector<Tensor> ordinary = random_inputs(graph, {{"n", 3}});
      const Tensor equal_rows = repeated(special_values(dtype), {length, length}, length);
      // Sums of the greatest floats, and of infinities in a matmul, may overflow in any order.
      check_agreement(
          graph, {ordinary, {with_special_diagonal(ordinary[0]), ordinary[1]}, {equal_rows, ordinary[1]}},
          each_target_and_one_more(static_cast<std::size_t>(dtype) % all_isas.size()), 0.12);
    }
  }
}

TEST_CASE("each op in the table has a case on each dtype that it accepts") {
  for (const DType dtype : all_dtypes) {
    std::set<std::string_view> covered;
    for (const Graph& graph : {elementwise_graph(dtype), structural_graph(dtype)}) {
      for (const ir::Value value : graph.ir().values()) covered.insert(name_of(graph.ir()[value].op));
    }
    for (const ir::Op& op : ir::all_ops()) {
      // A request never reaches a back end, and the suite of host ops has the two that stop a run.
      if (covered.contains(name_of(op)) || is_request(op) || op.is<ir::HostCall>() || op.is<ir::Truncate>())
        continue;
      // The op's own type rule must refuse the dtype, given as many operands as it likes.
      bool refused = false;
      for (std::size_t count = 1; count <= 3; ++count) {
        ir::Inference operands(name_of(op), std::vector(count, TensorType{dtype, {2, 2}}), "");
        try {
          infer(op, operands);
        } catch (const Error& error) {
          refused |= error.code() == ErrorCode::type_mismatch;
        }
      }
      CHECK_MESSAGE(refused, std::string(name_of(op)), " has no case on ", std::string(to_string(dtype)));
    }
  }
}

}  // namespace
}  // namespace sinter::test
