// Symbolic sizes, the evaluation of shape tensors, pinned inputs, and the names in an imported graph.
#include "sinter/graph/ir/graph.hpp"
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

// The ops that would run, in order.
std::string ops_of(const Graph& graph) {
  std::string ops;
  for (const ir::Value value : graph.ir().values()) {
    const ir::Node& node = graph.ir()[value];
    if (!node.is<ir::Input>() && !node.is<ir::Constant>()) ops += std::string(name_of(node.op)) + ";";
  }
  return ops;
}

std::string output_type(const Graph& graph) { return to_string(graph.outputs().front().type()); }

// An input x of f32[batch,seq,6], with `shape`, the vectors `batch` and `seq`, and some vectors of one
// number.
OnnxModel with_sizes() {
  OnnxModel model;
  model.input("x", DType::f32, {"batch", "seq", 6}).node("Shape", {"x"}, {"shape"});
  for (const int number : {-1, 0, 1, 2, 3}) model.initializer(std::to_string(number), list({number}));
  return model.node("Gather", {"shape", "0"}, {"batch"}).node("Slice", {"shape", "1", "2"}, {"seq"});
}

Tensor x_of(std::int64_t batch, std::int64_t seq) { return {DType::f32, {batch, seq, 6}}; }

OnnxModel reshape_by_input() {
  return OnnxModel()
      .input("x", DType::f32, {"n"})
      .input("target", DType::i64, {"rank"})
      .node("Abs", {"target"}, {"sizes"})
      .node("Reshape", {"x", "sizes"}, {"y"})
      .output("y");
}

}  // namespace

TEST_CASE("named sizes are shared symbols, and the others are fresh ones") {
  const OnnxModel model = OnnxModel()
                              .input("a", DType::f32, {"n", "", -1, 0})
                              .input("b", DType::i32, {"n", "a_1", "n + 1"})
                              .output("a");
  const Graph graph = load(model);
  CHECK(to_string(graph.find("a").type()) == "f32[n,a_1_,a_2,0]");
  CHECK(to_string(graph.find("b").type()) == "i32[n,a_1,\"n + 1\"]");

  const Graph narrowed = load(model, {.dims = {{"n", {4, 4}}, {"a_2", {1, 8}}}});
  CHECK(narrowed.find("b").dim(0) == 4);
  CHECK(narrowed.find("a").dim(2).bounds() == Interval{1, 8});
  check_error(ErrorCode::invalid_argument, {"no size named 'm'", "a_2"},
              [&] { load(model, {.dims = {{"m", {}}}}); });
  check_error(ErrorCode::invalid_argument, {"3..2"}, [&] { load(model, {.dims = {{"n", {3, 2}}}}); });
}

TEST_CASE("a shape computed from tensors leaves only the reshape") {
  const Graph graph = load(with_sizes()
                               .node("Squeeze", {"seq", "0"}, {"scalar"})
                               .node("Cast", {"scalar"}, {"narrow"}, {{"to", onnx_type(DType::i32)}})
                               .node("Cast", {"narrow"}, {"wide"}, {{"to", onnx_type(DType::i64)}})
                               .node("Mul", {"wide", "batch"}, {"rows"})
                               .node("Concat", {"rows", "2", "-1"}, {"target"}, {{"axis", 0}})
                               .node("Reshape", {"x", "target"}, {"y"})
                               .output("y"));
  CHECK(output_type(graph) == "f32[batch*seq,2,3]");
  CHECK(ops_of(graph) == "reshape;");
  REQUIRE(graph.ir().requirements().size() == 1);  // for a seq of 0, which would copy the batch
  CHECK(to_string(graph.ir().requirements()[0]) == "min(batch,1) <= batch*seq");
}

TEST_CASE("PyTorch's spelling of expand leaves only the broadcast") {
  const Graph graph = load(with_sizes()
                               .initializer("w", floats({1, 1, 2}, {1, 2}))
                               .node("Concat", {"batch", "seq", "-1"}, {"asked"}, {{"axis", 0}})
                               .node("Shape", {"asked"}, {"rank"})
                               .node("ConstantOfShape", {"rank"}, {"ones"}, {{"value", list({1})}})
                               .node("Mul", {"ones", "-1"}, {"minus_ones"})
                               .node("Equal", {"asked", "minus_ones"}, {"kept"})
                               .node("Where", {"kept", "ones", "asked"}, {"target"})
                               .node("Expand", {"w", "target"}, {"y"})
                               .output("y"));
  CHECK(output_type(graph) == "f32[batch,seq,2]");
  CHECK(ops_of(graph) == "broadcast;");
}

TEST_CASE("a float computed from a fixed size is a constant, but a weight stays in reach of a gradient") {
  const Graph graph = load(with_sizes()
                               .initializer("dividend", floats({}, {6}))
                               .node("Gather", {"shape", "-1"}, {"width"})
                               .node("Add", {"width", "3"}, {"nine"})
                               .node("Cast", {"nine"}, {"real"}, {{"to", onnx_type(DType::f32)}})
                               .node("Sqrt", {"real"}, {"root"})
                               .node("Div", {"dividend", "root"}, {"y"})
                               .output("y"));
  CHECK(ops_of(graph) == "div;");
  check_close(run(graph, {x_of(1, 1)})[0], floats({1}, {2}));
}

TEST_CASE("arithmetic on symbolic sizes is ONNX's: division truncates") {
  const Graph graph =
      load(with_sizes()
               .node("Sub", {"batch", "seq"}, {"gap"})
               .node("Neg", {"2"}, {"-2"})
               .node("Div", {"gap", "2"}, {"half"})
               .node("Div", {"gap", "-2"}, {"minus_half"})
               .node("Mod", {"gap", "3"}, {"floored"})
               .node("Mod", {"gap", "3"}, {"truncated"}, {{"fmod", 1}})
               .node("Less", {"batch", "seq"}, {"fewer"})
               .node("Where", {"fewer", "batch", "-1"}, {"chosen"})
               .node("ReduceProd", {"shape"}, {"count"})
               .node("Concat", {"half", "minus_half", "floored", "truncated", "chosen", "count"}, {"y"},
                     {{"axis", 0}})
               .output("y"));
  check_close(run(graph, {x_of(2, 7)})[0], list({-2, 2, 1, -2, 2, 84}));
  check_close(run(graph, {x_of(7, 2)})[0], list({2, -2, 2, 2, -1, 84}));
  CHECK(ops_of(graph).find("div") == std::string::npos);
}

TEST_CASE("a size that would wrap in its dtype is left to the run") {
  const Graph graph = load(with_sizes()
                               .initializer("largest", list({INT64_MAX}))
                               .node("Cast", {"seq"}, {"byte"}, {{"to", onnx_type(DType::u8)}})
                               .node("Add", {"seq", "largest"}, {"over"})
                               .node("Add", {"over", "largest"}, {"round"})
                               .output("byte")
                               .output("round"));
  const std::vector<Tensor> outputs = run(graph, {x_of(1, 300)});
  check_close(outputs[0], list({44}).cast(DType::u8));
  check_close(outputs[1], list({298}));
}

TEST_CASE("ranges, reversals and splits of a symbolic axis") {
  const Graph graph = load(with_sizes()
                               .initializer("front", list({INT64_MIN}))
                               .initializer("zero", floats({}, {0}))
                               .initializer("two", floats({}, {2}))
                               .node("Range", {"0", "seq", "1"}, {"positions"})
                               .node("Slice", {"positions", "-1", "front", "0", "-1"}, {"reversed"})
                               .node("Cast", {"seq"}, {"limit"}, {{"to", onnx_type(DType::f32)}})
                               .node("Range", {"zero", "limit", "two"}, {"even"})
                               .node("Split", {"positions"}, {"left", "right"})
                               .output("reversed")
                               .output("even")
                               .output("right"));
  CHECK(output_type(graph) == "i64[seq]");
  const std::vector<Tensor> outputs = run(graph, {x_of(1, 4)});
  check_close(outputs[0], list({3, 2, 1, 0}));
  check_close(outputs[1], floats({2}, {0, 2}));
  check_close(outputs[2], list({2, 3}));
  check_error(ErrorCode::shape_mismatch, {"left_node"}, [&] { run(graph, {x_of(1, 3)}); });
}

TEST_CASE("a range of floats may start at a symbolic size") {
  const auto from_batch = [](const std::string& limit) {
    return load(with_sizes()
                    .initializer("one", floats({}, {1}))
                    .initializer("fraction", floats({}, {4.5}))
                    .node("Cast", {"batch"}, {"start"}, {{"to", onnx_type(DType::f32)}})
                    .node("Cast", {"seq"}, {"length"}, {{"to", onnx_type(DType::f32)}})
                    .node("Add", {"start", "length"}, {"total"})
                    .node("Range", {"start", limit, "one"}, {"y"})
                    .output("y"));
  };
  check_close(run(from_batch("total"), {x_of(3, 2)})[0], floats({2}, {3, 4}));
  check_error(ErrorCode::unsupported, {"a symbolic end and a fraction"}, [&] { from_batch("fraction"); });
}

TEST_CASE("a size stays symbolic through floats that are rounded again") {
  const auto resized = [](const std::string& op, float number, const std::string& rounding) {
    return load(OnnxModel()
                    .input("x", DType::f32, {"n"})
                    .initializer("number", floats({}, {number}))
                    .node("Shape", {"x"}, {"shape"})
                    .node("Cast", {"shape"}, {"real"}, {{"to", onnx_type(DType::f32)}})
                    .node(op, {"real", "number"}, {"scaled"})
                    .node(rounding, {"scaled"}, {"rounded"})
                    .node("Cast", {"rounded"}, {"size"}, {{"to", onnx_type(DType::i64)}})
                    .node("ConstantOfShape", {"size"}, {"y"})
                    .output("y"));
  };
  const Tensor x(DType::f32, {15});
  CHECK(run(resized("Div", 7, "Ceil"), {x})[0].size() == 3);
  CHECK(run(resized("Div", 7, "Floor"), {x})[0].size() == 2);
  CHECK(run(resized("Mul", 1.5, "Identity"), {x})[0].size() == 22);
  check_error(ErrorCode::unsupported, {"cannot be worked out"}, [&] { resized("Mul", 0.1, "Floor"); });
}

TEST_CASE("sizes stay symbolic through whole floats, as in timm's padding for a stride") {
  const auto padding = [](float stride) {
    return load(OnnxModel()
                    .input("x", DType::f32, {"height", "width"})
                    .initializer("stride", floats({}, {stride}))
                    .initializer("zero", floats({}, {0}))
                    .initializer("two", floats({}, {2}))
                    .node("Shape", {"x"}, {"shape"})
                    .node("Cast", {"shape"}, {"real"}, {{"to", onnx_type(DType::f32)}})
                    .node("Mul", {"real", "stride"}, {"covered"})
                    .node("Sub", {"covered", "two"}, {"reach"})
                    .node("Sub", {"reach", "real"}, {"lack"})
                    .node("Clip", {"lack", "zero"}, {"clipped"})
                    .node("Cast", {"clipped"}, {"size"}, {{"to", onnx_type(DType::i64)}})
                    .node("ConstantOfShape", {"size"}, {"y"})
                    .output("y"));
  };
  CHECK(run(padding(2), {Tensor(DType::f32, {1, 7})})[0].extents() == Extents{0, 5});
  // In f32, this product rounds.
  check_error(ErrorCode::unsupported, {"cannot be worked out"}, [&] { padding(999'999); });
}

TEST_CASE("the first or last element of a symbolic axis broadcasts along it") {
  const auto with_slice = [](std::int64_t start, std::int64_t end, const std::string& op,
                             const std::string& other) {
    const Graph graph = load(OnnxModel()
                                 .input("x", DType::f32, {"n"})
                                 .initializer("start", list({start}))
                                 .initializer("end", list({end}))
                                 .node("Shape", {"x"}, {"shape"})
                                 .node("Slice", {"x", "start", "end"}, {"one"})
                                 .node(op, {"one", other}, {"y"})
                                 .output("y"));
    return run(graph, {floats({3}, {2, 4, 8})})[0];
  };
  check_close(with_slice(-1, INT64_MAX, "Div", "x"), floats({3}, {4, 2, 1}));
  check_close(with_slice(0, 1, "Sum", "x"), floats({3}, {4, 6, 10}));
  check_close(with_slice(-1, INT64_MAX, "Expand", "shape"), floats({3}, {8, 8, 8}));
}

TEST_CASE("such an element stretches in a product's batch axes") {
  const Graph graph = load(OnnxModel()
                               .input("x", DType::f32, {"n", 1, 1})
                               .initializer("w", floats({3, 1, 1}, {1, 2, 3}))
                               .initializer("-1", list({-1}))
                               .initializer("end", list({INT64_MAX}))
                               .node("Slice", {"x", "-1", "end"}, {"last"})
                               .node("MatMul", {"last", "w"}, {"y"})
                               .node("MatMul", {"w", "last"}, {"z"})
                               .output("y")
                               .output("z"));
  for (const Tensor& product : run(graph, {floats({2, 1, 1}, {7, 10})}))
    check_close(product, floats({3, 1, 1}, {10, 20, 30}));
}

TEST_CASE("such an element stretches in a mean, a slope, a shift and a bias too") {
  const auto with_last = [](DType dtype, const std::string& op, const std::vector<std::string>& inputs,
                            const std::vector<OnnxAttribute>& attributes = {}) {
    const Graph graph = load(OnnxModel()
                                 .input("x", dtype, {1, "n"})
                                 .initializer("ten", floats({1, 1}, {10}))
                                 .initializer("-1", list({-1}))
                                 .initializer("end", list({INT64_MAX}))
                                 .node("Slice", {"x", "-1", "end", "-1"}, {"last"})
                                 .node(op, inputs, {"y"}, attributes)
                                 .output("y"));
    return run(graph, {integers({1, 2}, {-4, 2}).cast(dtype)})[0];
  };
  check_close(with_last(DType::f32, "Mean", {"x", "last"}), floats({1, 2}, {-1, 2}));
  check_close(with_last(DType::f32, "PRelu", {"x", "last"}), floats({1, 2}, {-8, 2}));
  check_close(with_last(DType::f32, "Gemm", {"ten", "x", "last"}), floats({1, 2}, {-38, 22}));
  check_close(with_last(DType::u8, "BitShift", {"x", "last"}, {{"direction", "RIGHT"}}),
              integers({1, 2}, {63, 0}).cast(DType::u8));
}

TEST_CASE("offered inputs fix the sizes only if symbols will not do") {
  const Tensor three = floats({3}, {1, 2, 3});
  const OnnxModel sum = OnnxModel()
                            .input("a", DType::f32, {"m"})
                            .input("b", DType::f32, {"n"})
                            .node("Add", {"a", "b"}, {"y"})
                            .output("y");
  const auto offering = [&](const Tensor& b) { return load(sum, {.inputs = {{"a", three}, {"b", b}}}); };
  CHECK_FALSE(is_static(offering(three).outputs()[0].shape()));
  check_close(run(offering(floats({1}, {10})), {three, floats({1}, {10})})[0], floats({3}, {11, 12, 13}));
  const Tensor two = floats({2}, {1, 2});
  check_error(ErrorCode::shape_mismatch, {"m = 3"}, [&] { run(offering(two), {three, two}); });

  const OnnxModel squeeze =
      OnnxModel().input("x", DType::f32, {"m", "n"}).node("Squeeze", {"x"}, {"y"}).output("y");
  const auto refused = [&](const onnx::LoadOptions& options) {
    check_error(ErrorCode::unsupported, {"Squeeze"}, [&] { load(squeeze, options); });
  };
  const Tensor wide = three.reshape({1, 3});
  CHECK(output_type(load(squeeze, {.inputs = {{"x", wide}}})) == "f32[3]");
  refused({});
  refused({.inputs = {{"x", three}}});
  refused({.dims = {{"n", {0, 2}}}, .inputs = {{"x", wide}}});
}

TEST_CASE("RoBERTa's position ids count the tokens that are not padding") {
  const Graph graph = load(OnnxModel()
                               .input("ids", DType::i64, {"batch", "seq"})
                               .initializer("one", integers({}, {1}))
                               .node("Equal", {"ids", "one"}, {"padding"})
                               .node("Not", {"padding"}, {"real"})
                               .node("Cast", {"real"}, {"mask"}, {{"to", onnx_type(DType::i64)}})
                               .node("CumSum", {"mask", "one"}, {"counts"})
                               .node("Mul", {"counts", "mask"}, {"masked"})
                               .node("Add", {"masked", "one"}, {"y"})
                               .output("y"));
  check_close(run(graph, {integers({2, 3}, {0, 9, 2, 0, 2, 1})})[0], integers({2, 3}, {2, 3, 4, 2, 3, 1}));
}

TEST_CASE("an input is pinned only if its value decides a shape") {
  const Tensor x = floats({2}, {1, 2});
  const Graph graph = load(reshape_by_input(), {.inputs = {{"x", x}, {"target", list({-2, 1})}}});
  const Signature signature = graph.ir().signature();
  CHECK_FALSE(signature.inputs[0].pinned);
  CHECK(signature.inputs[1].pinned == list({-2, 1}));
  check_close(run(graph, {x, list({-2, 1})})[0], x.reshape({2, 1}));
  check_error(ErrorCode::invalid_argument, {"target"}, [&] { run(graph, {x, list({1, 2})}); });
}

TEST_CASE("a value that decides a shape must be given, and must fit its input") {
  const OnnxModel model = reshape_by_input();
  check_error(ErrorCode::invalid_argument, {"input 'target' decides a shape", "y_node"},
              [&] { load(model); });
  check_error(ErrorCode::type_mismatch, {"target"},
              [&] { load(model, {.inputs = {{"target", floats({1}, {2})}}}); });
  check_error(ErrorCode::shape_mismatch, {"'rank' must be at most 1"},
              [&] { load(model, {.dims = {{"rank", {1, 1}}}, .inputs = {{"target", list({2, 1})}}}); });
}

TEST_CASE("a shape may come from a large constant") {
  const Graph graph = load(OnnxModel()
                               .initializer("many", list(Extents(1000, 1)))
                               .node("ReduceSum", {"many"}, {"total"})
                               .node("ConstantOfShape", {"total"}, {"y"})
                               .output("y"));
  CHECK(output_type(graph) == "f32[1000]");
  CHECK(ops_of(graph) == "broadcast;");
}

TEST_CASE("a condition may come from a large constant") {
  const auto branch = [](const std::string& op) {
    return OnnxModel().node(op, {"total"}, {"z"}).output("z");
  };
  const Graph graph =
      load(OnnxModel()
               .initializer("many", list(Extents(1000, 1)))
               .node("ReduceSum", {"many"}, {"total"})
               .node("Cast", {"total"}, {"any"}, {{"to", onnx_type(DType::boolean)}})
               .node("If", {"any"}, {"y"}, {{"then_branch", branch("Neg")}, {"else_branch", branch("Abs")}})
               .output("y"));
  check_close(run(graph, {})[0], list({-1000}));
}

TEST_CASE("a Reshape's symbolic 0 never gives another shape than the specification's") {
  const Graph graph = load(with_sizes()
                               .node("Concat", {"-1", "batch"}, {"target"}, {{"axis", 0}})
                               .node("Reshape", {"x", "target"}, {"y"})
                               .output("y"));
  CHECK(run(graph, {x_of(2, 5)})[0].extents() == Extents{30, 2});
  // The specification gives [0,5].
  check_error(ErrorCode::shape_mismatch, {"Reshape", "a 0 on axis 1"}, [&] { run(graph, {x_of(0, 5)}); });
}

TEST_CASE("If takes the branch that the shapes decide") {
  const auto model = [](const std::string& other) {
    const OnnxModel inner = OnnxModel().node("Neg", {"later"}, {"z"}).output("z");
    const OnnxModel unknown = OnnxModel().node("Unheard", {"later"}, {"z"}).output("z");
    const OnnxModel outer =
        OnnxModel()
            .node("If", {"same"}, {"w"}, {{"then_branch", inner}, {"else_branch", unknown}})
            .output("w");
    return with_sizes()
        .node("Equal", {"seq", other}, {"same"})
        .node("If", {"same"}, {"y"}, {{"then_branch", outer}, {"else_branch", unknown}})
        .node("Add", {"seq", "1"}, {"later"})
        .output("y");
  };
  check_close(run(load(model("seq")), {x_of(1, 4)})[0], list({-5}));
  check_error(ErrorCode::unsupported, {"Unheard: node \"z_node\""}, [&] { load(model("-1")); });
  check_error(ErrorCode::unsupported, {"If with a condition", "y_node"}, [&] { load(model("batch")); });
}

TEST_CASE("nodes are sorted, named after their values, and cite the ONNX node") {
  Graph graph = load(OnnxModel()
                         .input("x", DType::f32, {2})
                         .input("w", DType::f32, {2})
                         .initializer("w", floats({2}, {10, 20}))
                         .node("Add", {"copy", "w"}, {"y"})
                         .node("Identity", {"minus"}, {"copy"})
                         .node("Neg", {"x"}, {"minus"})
                         .output("y", DType::f32, {2}));
  REQUIRE(graph.inputs().size() == 1);
  CHECK(graph.ir()[*graph.ir().find("minus")].origins == ir::Origins{"minus_node"});
  const GraphTensor copy = graph.find("copy").retrieve();
  graph.find("x").set({1, 2});
  graph.execute();
  check_close(graph.find("y").value(), floats({2}, {9, 18}));
  check_close(copy.value(), floats({2}, {-1, -2}));
}

TEST_CASE("a long chain in reverse order needs no deep stack") {
  constexpr int length = 50'000;
  OnnxModel model;
  model.input("0", DType::i64, {1}).output(std::to_string(length));
  for (int i = length; i > 0; --i) model.node("Neg", {std::to_string(i - 1)}, {std::to_string(i)});
  CHECK(load(model).ir().size() == length + 1);
}
