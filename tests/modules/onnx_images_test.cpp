// What ONNX's own cases leave out of the operators on images, the recurrent layers and quantisation.
#include "sinter/tests/modules/onnx_node.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

// An image of one channel and one axis.
Tensor line(const std::vector<float>& values) { return floats({1, 1, std::ssize(values)}, values); }

// One node, on such images of any number and length and then on `constants`.
Graph on_lines(int opset, const std::string& op, const Tensors& constants, const OnnxAttributes& attributes) {
  OnnxModel model(opset);
  model.input("x", DType::f32, {"batch", 1, "length"});
  std::vector<std::string> names{"x"};
  for (const Tensor& constant : constants)
    model.initializer(names.emplace_back("c" + std::to_string(names.size())), constant);
  return load(model.node(op, names, {"y"}, attributes).output("y"));
}

void check_line(const Graph& graph, const std::vector<float>& x, const std::vector<float>& expected) {
  check_close(run(graph, {line(x)}).at(0), line(expected));
}

}  // namespace

TEST_CASE("auto_pad and ceil_mode follow a symbolic length") {
  const Graph conv =
      on_lines(7, "Conv", {line({1, 10, 100})}, {{"auto_pad", "SAME_UPPER"}, {"strides", Extents{2}}});
  check_line(conv, {1, 2, 3}, {210, 32});
  check_line(conv, {1, 2, 3, 4}, {321, 43});
  const Graph pool = on_lines(10, "AveragePool", {},
                              {{"kernel_shape", Extents{2}}, {"strides", Extents{2}}, {"ceil_mode", 1}});
  check_line(pool, {1, 3, 8}, {2, 8});
  check_line(pool, {1, 3, 8, 10}, {2, 9});
  CHECK(to_string(pool.outputs()[0].type()) == "f32[batch,1,(length+1)/2]");
  // A last window would start after the end.
  const Graph sparse =
      on_lines(22, "MaxPool", {}, {{"kernel_shape", Extents{1}}, {"strides", Extents{2}}, {"ceil_mode", 1}});
  check_line(sparse, {1, 3, 8, 10}, {1, 8});
}

TEST_CASE("ConvTranspose overlaps, dilates and crops") {
  const Graph graph = on_lines(11, "ConvTranspose", {line({1, 10}), row({0.5})},
                               {{"strides", Extents{2}},
                                {"dilations", Extents{2}},
                                {"pads", Extents{1, 0}},
                                {"output_padding", Extents{1}}});
  check_line(graph, {1, 2}, {0.5, 12.5, 0.5, 20.5, 0.5});
  check_line(graph, {3}, {0.5, 30.5, 0.5});
}

TEST_CASE("MaxPool's indices never point into the padding") {
  check_outputs(12, "MaxPool", {floats({1, 2, 2}, {-inf, -inf, 1, 2})},
                {{"kernel_shape", Extents{2}}, {"pads", Extents{1, 0}}},
                {floats({1, 2, 2}, {-inf, -inf, 1, 2}), integers({1, 2, 2}, {0, 0, 2, 3})});
}

TEST_CASE("resizing has each opset's own places") {
  check_line(on_lines(9, "Upsample", {row({1, 1, 2})}, {{"mode", "linear"}}), {0, 4}, {0, 2, 4, 4});
  check_line(on_lines(11, "Resize", {row({}), row({1, 1, 2})}, {{"mode", "linear"}}), {0, 4}, {0, 1, 3, 4});
  check_line(on_lines(10, "Resize", {row({1, 1, 0.6F})}, {}), {1, 2, 3, 4}, {1, 3});
  check_line(on_lines(13, "Resize", {row({}), row({1, 1, 2})}, {}), {1, 2}, {1, 1, 2, 2});
  // The f32 nearest to 0.7 is below it.
  CHECK(run(on_lines(10, "Resize", {row({1, 1, 0.7F})}, {}), {Tensor(DType::f32, {1, 1, 10})}).at(0).size() ==
        7);
}

TEST_CASE("a scale whose f32 falls well short of its fraction gives the shorter length") {
  const Tensor scales = row({1, 1, 1.3F});
  check(10, "Resize", {Tensor(DType::f32, {1, 1, 90}), scales}, {}, Tensor(DType::f32, {1, 1, 116}));
  check(10, "Resize", {Tensor(DType::f32, {1, 1, 10}), scales}, {}, Tensor(DType::f32, {1, 1, 13}));
  check_error(ErrorCode::unsupported, {"symbolic size"}, [&] { on_lines(10, "Resize", {scales}, {}); });
}

TEST_CASE("GridSample finds the nearest pixel before it reflects") {
  // The places are -1.5 and 4.5, which round to -2 and 4.
  check(20, "GridSample", {floats({1, 1, 1, 4}, {0, 1, 4, 9}), floats({1, 1, 2, 2}, {-1.5, 0, 1.5, 0})},
        {{"mode", "nearest"}, {"padding_mode", "reflection"}}, floats({1, 1, 1, 2}, {1, 9}));
}

TEST_CASE("a reversed sequence starts at its own end") {
  const Tensor one = floats({1, 1, 1}, {1});
  const float last = std::tanh(0.5F);
  const float first = std::tanh(0.25F + last);
  check_outputs(
      14, "RNN",
      {floats({3, 1, 1}, {0.25, 0.5, 9}), one, one, floats({1, 2}, {0, 0}), list({2}).cast(DType::i32)},
      {{"direction", "reverse"}}, {floats({3, 1, 1, 1}, {first, last, 0}), floats({1, 1, 1}, {first})});
}

TEST_CASE("quantisation rounds ties to even and saturates") {
  const auto bytes = [](const Tensor& x) { return x.cast(DType::i8); };
  check(10, "QuantizeLinear", {row({1, 3, -999, 999}), number(2), bytes(whole(1))}, {},
        bytes(list({1, 3, -128, 127})));
  const Tensor zero = bytes(whole(0));
  check(21, "QLinearMatMul",
        {bytes(integers({1, 1}, {100})), number(1), zero, bytes(integers({1, 3}, {1, 6, -3})), number(1),
         zero, number(2), whole(0).cast(DType::u8)},
        {}, integers({1, 3}, {50, 255, 0}).cast(DType::u8));
}

TEST_CASE("a symbolic size where an operator needs a certain one is no fault of the file") {
  OnnxModel sampled(16);
  sampled.initializer("x", floats({1, 1, 2, 2}, {1, 2, 3, 4})).input("grid", DType::f32, {1, 1, 1, "n"});
  const Graph graph = load(sampled.node("GridSample", {"x", "grid"}, {"y"}).output("y"));
  check_close(run(graph, {floats({1, 1, 1, 2}, {0.5, 0})}).at(0), floats({1, 1, 1, 1}, {3}));
  check_error(ErrorCode::shape_mismatch, {"n"}, [&] { run(graph, {floats({1, 1, 1, 3}, {0, 0, 0})}); });

  OnnxModel signal = OnnxModel().input("x", DType::f32, {1, 4, "n"});
  check_error(ErrorCode::unsupported, {"real or complex"},
              [&] { load(signal.node("DFT", {"x"}, {"y"}).output("y")); });
}

TEST_CASE("bad windows and sizes are named") {
  check_error(ErrorCode::invalid_file, {"MaxPool", "kernel_shape is missing"},
              [] { on_lines(12, "MaxPool", {}, {}); });
  check_error(ErrorCode::invalid_file, {"strides must be at least 1"},
              [] { on_lines(11, "Conv", {line({1})}, {{"strides", Extents{0}}}); });
  check_error(ErrorCode::invalid_file, {"2 scales for 3 axes"},
              [] { on_lines(10, "Resize", {row({1, 2})}, {}); });
  check_error(ErrorCode::unsupported, {"RNN", "--dim"},
              [] { on_lines(14, "RNN", {line({1}), line({1})}, {}); });
}
