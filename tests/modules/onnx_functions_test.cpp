// Operators that Sinter does not define: a model's own functions, and those that the user imports.
#include "sinter/graph/ops.hpp"
#include "sinter/tests/modules/onnx_node.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

OnnxModel with_x() { return OnnxModel().input("x", DType::f32, {"n"}).output("y"); }

// Of the attribute `slope` and the inputs `x` and, optionally, `floor`.
OnnxFunction leak() {
  return {"local:Leak",
          {"x", "floor"},
          {"y"},
          OnnxModel()
              .node("LeakyRelu", {"x"}, {"leaked"}, {OnnxAttribute::reference("alpha", "slope")})
              .node("Clip", {"leaked", "floor"}, {"y"}),
          {{"slope", 0.5}}};
}

}  // namespace

TEST_CASE("a function takes its caller's attributes or its own defaults, and may lack an input") {
  const OnnxFunction twice{"local:Twice",
                           {"a"},
                           {"b"},
                           OnnxModel()
                               .node("local:Leak", {"a"}, {"x"}, {OnnxAttribute::reference("slope", "first")})
                               .node("local:Leak", {"x"}, {"b"})};
  const Graph graph = load(with_x()
                               .function(leak())
                               .function(twice)
                               .initializer("floor", number(-3))
                               .node("local:Twice", {"x"}, {"y"}, {{"first", 4.0}})
                               .node("local:Twice", {"x"}, {"by_default"})
                               .node("local:Leak", {"x", "floor"}, {"clipped"})
                               .output("by_default")
                               .output("clipped"));
  const Tensors outputs = run(graph, {row({-8, 1})});
  check_close(outputs[0], row({-16, 1}));
  check_close(outputs[1], row({-2, 1}));
  check_close(outputs[2], row({-3, 1}));
  CHECK(graph.find("y_node/x_node/leaked").rank() == 1);
  CHECK(graph.find("floor").rank() == 0);
}

TEST_CASE("a long name in a function loses its middle") {
  const std::string name(2000, 'a');
  const OnnxFunction function{
      "local:F", {"x"}, {"z"}, OnnxModel().node("Exp", {"x"}, {name}).node("Neg", {name}, {"z"})};
  const Graph graph = load(with_x().function(function).node("local:F", {"x"}, {"y"}));
  CHECK(graph.find("y_node/" + std::string(119, 'a') + "..." + std::string(126, 'a')).rank() == 1);
}

TEST_CASE("a function's body has its own opset") {
  const OnnxFunction old{"local:Old", {"x"}, {"y"}, OnnxModel(7).node("Clip", {"x"}, {"y"}, {{"max", 1.0}})};
  check_close(run(load(with_x().function(old).node("local:Old", {"x"}, {"y"})), {row({5})})[0], row({1}));
}

TEST_CASE("errors in a function cite the call") {
  const auto call = [](const OnnxModel& body) {
    load(with_x().function({"local:F", {"x"}, {"z"}, body}).node("local:F", {"x"}, {"y"}));
  };
  check_error(ErrorCode::unsupported, {"Unheard: node \"y_node/z_node\""},
              [&] { call(OnnxModel().node("Unheard", {"x"}, {"z"})); });
  check_error(ErrorCode::invalid_file, {"y_node", "calls itself"},
              [&] { call(OnnxModel().node("local:F", {"x"}, {"z"})); });
  check_error(ErrorCode::invalid_file, {"y_node", "nothing defines"},
              [&] { call(OnnxModel().node("Neg", {"y"}, {"z"})); });
  check_error(ErrorCode::invalid_file, {"only 2 inputs"},
              [] { load(with_x().function(leak()).node("local:Leak", {"x", "x", "x"}, {"y"})); });
}

TEST_CASE("a user's importer serves an operator of their own, or replaces Sinter's") {
  onnx::LoadOptions options;
  options.operators["com.example.Scale"] = [](Graph&, const onnx::Node& node) {
    if (!node.attributes.contains("by")) throw Error(ErrorCode::unsupported, "no factor");
    CHECK(node.inputs.size() == 2);
    CHECK_FALSE(node.inputs.front());
    return std::vector{node.inputs.at(1).value() * std::get<double>(node.attributes.at("by"))};
  };
  options.operators["Relu"] = [](Graph& graph, const onnx::Node& node) {
    return std::vector{graph.scalar(node.opset)};
  };
  const OnnxModel model = with_x()
                              .node("com.example:Scale", {"", "x"}, {"y"}, {{"by", 3.0}})
                              .node("Relu", {"x"}, {"z"})
                              .output("z");
  const Tensors outputs = run(load(model, options), {row({1, 2})});
  check_close(outputs[0], row({3, 6}));
  check_close(outputs[1], number(17));

  check_error(ErrorCode::unsupported, {"com.example.Scale: node"}, [&] { load(model); });
  check_error(ErrorCode::unsupported, {"com.example.Scale with no factor: node \"y_node\""},
              [&] { load(with_x().node("com.example:Scale", {"", "x"}, {"y"}), options); });
  check_error(ErrorCode::invalid_argument, {"'Relu' is empty"},
              [&] { load(model, {.operators = {{"Relu", nullptr}}}); });
}
