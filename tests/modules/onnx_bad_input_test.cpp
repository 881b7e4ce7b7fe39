// Where tensors' data may lie, and the errors for files and models that are damaged or unsupported.
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

OnnxModel with_x(int opset = 17) { return OnnxModel(opset).input("x", DType::f32, {2, 3}); }

OnnxModel small_model() {
  return OnnxModel()
      .input("x", DType::f32, {"n", 2})
      .initializer("w", floats({2, 2}, {1, 2, 3, 4}))
      .node("MatMul", {"x", "w"}, {"h"})
      .node("Shape", {"h"}, {"s"})
      .node("Softmax", {"h"}, {"p"}, {{"axis", 1}})
      .node("Reshape", {"p", "s"}, {"y"})
      .output("y", DType::f32, {"n", 2});
}

void check_invalid(const OnnxModel& model, const std::vector<std::string>& phrases) {
  check_error(ErrorCode::invalid_file, phrases, [&] { load(OnnxModel(model).output("y")); });
}

void check_refused(const OnnxModel& model, const std::vector<std::string>& phrases) {
  check_error(ErrorCode::unsupported, phrases, [&] { load(OnnxModel(model).output("y")); });
}

Tensor load_pb(const std::string& bytes) { return onnx::load_tensor(ScratchFolder().write("t.pb", bytes)); }

}  // namespace

TEST_CASE("a tensor's data may be raw or in the field for its type") {
  for (const DType dtype : all_dtypes) {
    const Tensor tensor = floats({2, 1}, {0, 3}).cast(dtype);
    CHECK(load_pb(onnx_tensor(tensor)) == tensor);
  }
  // Each has dims [2] and a data type, then its numbers packed or one by one.
  CHECK(load_pb("\x08\2\x10\1\x22\x08\0\0\x80\x3F\0\0\0\xC0"s) == floats({2}, {1, -2}));
  CHECK(load_pb("\x08\2\x10\1\x25\0\0\x80\x3F\x25\0\0\0\xC0"s) == floats({2}, {1, -2}));
  CHECK(load_pb("\x0A\1\2\x10\7\x3A\3\5\xAC\2"s) == list({5, 300}));
  CHECK(load_pb("\x08\2\x10\3\x28\5\x28\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1"s) ==
        list({5, -1}).cast(DType::i8));
  CHECK(load_pb("\x08\2\x10\x0A\x2A\3\0\x80\x78"s) == floats({2}, {0, 1}).cast(DType::f16));
  CHECK(load_pb("\x08\1\x10\x0C\x58\5"s) == list({5}).cast(DType::u32));
  CHECK(load_pb("\x08\1\x10\x0B\x51\0\0\0\0\0\0\0\x40"s) == floats({1}, {2}).cast(DType::f64));
  // An f32 in `int32_data`, and an i32 in `float_data`.
  for (const std::string& bytes : {"\x08\1\x10\1\x28\5"s, "\x08\1\x10\6\x25\0\0\x80\x3F"s})
    check_error(ErrorCode::invalid_file, {"its data has 0"}, [&] { load_pb(bytes); });
}

TEST_CASE("a tensor's shape must match its data") {
  const std::string two_to_the_40 = "\x08\x80\x80\x80\x80\x80\x20";
  check_error(ErrorCode::invalid_file, {"t.pb", "takes 8 bytes, but its data has 1"},
              [] { load_pb("\x08\2\x10\1\x4A\1a"); });
  check_error(ErrorCode::invalid_file, {"its data has 0"}, [&] { load_pb(two_to_the_40 + "\x10\1"); });
  check_error(ErrorCode::invalid_file, {"no tensor can"},
              [&] { load_pb(two_to_the_40 + two_to_the_40 + "\x10\1"); });
  check_error(ErrorCode::unsupported, {"string is not supported"}, [] { load_pb("\x10\x08"); });
  check_error(ErrorCode::invalid_file, {"not an ONNX tensor"}, [] { load_pb(small_model().bytes()); });
}

TEST_CASE("a loaded model outlives its file") {
  const Graph graph = onnx::load(ScratchFolder().write("m.onnx", small_model().bytes()));
  check_close(run(graph, {floats({1, 2}, {1, -1})})[0], floats({1, 2}, {0.5, 0.5}));
}

TEST_CASE("external data lies in the model's folder, or behind a link there") {
  const ScratchFolder folder;
  fs::create_directory(folder.path() / "model");
  const fs::path outside = folder.write("outside.bin", "\1\2\3\4");
  folder.write("model/data.bin", "\5\6\7");
  fs::create_symlink(outside, folder.path() / "model/link.bin");
  const auto model = [](const std::map<std::string, std::string>& entries) {
    return OnnxModel().external_initializer("w", DType::u8, {2}, entries).output("w");
  };
  const auto read = [&](const std::map<std::string, std::string>& entries) {
    return run(onnx::load(folder.write("model/m.onnx", model(entries).bytes())), {})[0].cast(DType::i64);
  };
  CHECK(read({{"location", "data.bin"}}) == list({5, 6}));
  CHECK(read({{"location", "./link.bin"}, {"offset", "2"}, {"length", "2"}}) == list({3, 4}));

  for (const std::string& location : {"../outside.bin"s, "a/../../outside.bin"s, outside.string()})
    check_error(ErrorCode::invalid_file, {"outside the model's folder"},
                [&] { read({{"location", location}}); });
  check_error(ErrorCode::io, {"absent.bin", "\"w\""}, [&] { read({{"location", "absent.bin"}}); });
  check_error(ErrorCode::invalid_file, {"no valid location"}, [&] { read({}); });
  for (const char* offset : {"2", "18446744073709551615"})
    check_error(ErrorCode::invalid_file, {"has only 3"},
                [&] { read({{"location", "data.bin"}, {"offset", offset}}); });
  check_error(ErrorCode::invalid_file, {"not a size"},
              [&] { read({{"location", "data.bin"}, {"offset", "-1"}}); });
  check_error(ErrorCode::invalid_file, {"takes 2 bytes"},
              [&] { read({{"location", "data.bin"}, {"length", "1"}}); });
  check_error(ErrorCode::invalid_argument, {"from its path"},
              [&] { load(model({{"location", "data.bin"}})); });
}

TEST_CASE("a file that is no model is named for what it is") {
  const ScratchFolder folder;
  const auto check = [&](const std::string& bytes, const std::string& phrase) {
    check_error(ErrorCode::invalid_file, {phrase, "m.onnx"},
                [&] { onnx::load(folder.write("m.onnx", bytes)); });
  };
  check("", "empty");
  check("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer");
  check("\n<!DOCTYPE html><html></html>", "HTML page");
  check("PK\3\4", "zip archive");
  check("Entry not found", "not an ONNX model");
  check(onnx_tensor(list({1})), "not an ONNX model");
  check_error(ErrorCode::io, {"absent.onnx"}, [&] { onnx::load(folder.path() / "absent.onnx"); });
  check_error(ErrorCode::io, {"directory"}, [&] { onnx::load(folder.path()); });
}

TEST_CASE("every truncation of a model is reported as one") {
  const std::string bytes = small_model().bytes();
  for (std::size_t length = 1; length < bytes.size(); ++length)
    check_error(ErrorCode::invalid_file, {"truncated"}, [&] { load(bytes.substr(0, length)); });
}

TEST_CASE("a model with any bit flipped loads or is reported") {
  const std::string bytes = small_model().bytes();
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    try {
      load(damaged);
    } catch (const Error& error) {
      CHECK_MESSAGE(error.code() != ErrorCode::internal, std::string(error.what()));
    }
  }
}

TEST_CASE("bad wiring") {
  check_invalid(with_x().node("Neg", {"z"}, {"y"}).node("Neg", {"y"}, {"z"}), {"cycle", "y_node"});
  check_invalid(with_x().node("Neg", {"ghost"}, {"y"}), {"\"ghost\", which nothing defines", "y_node"});
  check_invalid(with_x().node("Neg", {"x"}, {"y"}).node("Abs", {"x"}, {"y"}), {"\"y\" is defined twice"});
  check_invalid(with_x().input("x", DType::f32, {}), {"\"x\" is defined twice"});
  check_invalid(with_x(), {"nothing defines the output \"y\""});
  check_invalid(with_x().node("Neg", {"x"}, {"y"}).output("y"), {"the output \"y\" is listed twice"});
  check_error(ErrorCode::invalid_file, {"no outputs"}, [] { load(with_x()); });
  check_error(ErrorCode::invalid_file, {"declared as i64"},
              [] { load(with_x().output("x", DType::i64, {2, 3})); });
}

TEST_CASE("a node that breaks its specification is cited") {
  check_invalid(with_x().node("Add", {"x"}, {"y"}), {"Add node \"y_node\"", "input 1 is missing"});
  check_invalid(with_x().node("Concat", {"x"}, {"y"}), {"axis is missing"});
  check_invalid(with_x().node("Softmax", {"x"}, {"y"}, {{"axis", 1.0}}), {"wrong type"});
  check_invalid(with_x().node("Transpose", {"x"}, {"y"}, {{"perm", Extents{0, 0}}}), {"listed twice"});
  check_invalid(with_x().node("Transpose", {"x"}, {"y"}, {{"perm", Extents{0, 4294967297}}}), {"no axis"});
  check_invalid(with_x().node("Split", {"x"}, {"y", "z"}, {{"axis", 1}}), {"does not split"});
  check_invalid(with_x().initializer("i", list({1})).node("Add", {"x", "i"}, {"y"}), {"dtypes differ"});
  check_invalid(with_x().initializer("i", list({0})).node("Range", {"i", "i", "i"}, {"y"}), {"step is 0"});
  check_error(ErrorCode::shape_mismatch, {"y_node", "inner sizes"},
              [] { load(with_x().node("MatMul", {"x", "x"}, {"y"}).output("y")); });
}

TEST_CASE("boxes and targets do not broadcast, and a draw needs a class") {
  check_invalid(OnnxModel()
                    .input("boxes", DType::f32, {1, 1, 4})
                    .input("scores", DType::f32, {1, 1, 3})
                    .node("NonMaxSuppression", {"boxes", "scores"}, {"y"}),
                {"the boxes f32[1,1,4] must have the shape"});
  for (const char* loss : {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}) {
    check_invalid(with_x().initializer("t", list({1})).node(loss, {"x", "t"}, {"y"}),
                  {"the targets i64[1] must have the shape"});
    const Graph graph = load(OnnxModel()
                                 .input("x", DType::f32, {"n", 1})
                                 .initializer("t", list({0}))
                                 .node(loss, {"x", "t"}, {"y"})
                                 .output("y"));
    check_close(run(graph, {floats({1, 1}, {0})})[0], floats({}, {0}));
    check_error(ErrorCode::shape_mismatch, {"the targets"}, [&] { run(graph, {floats({2, 1}, {0, 0})}); });
  }
  check_invalid(OnnxModel().input("x", DType::f32, {2, 0}).node("Multinomial", {"x"}, {"y"}), {"no classes"});
}

TEST_CASE("all that is unsupported is listed at once") {
  constexpr int string_type = 8;
  constexpr int complex_type = 14;
  check_refused(with_x(20)
                    .input("words", string_type, {1})
                    .sequence_input("items")
                    .input("sizes", DType::i64, {1})
                    .node("Reshape", {"x", "sizes"}, {"needs_a_value"})
                    .node("Unheard", {"x"}, {"a"})
                    .node("Unheard", {"a"}, {"b"})
                    .node("Loop", {"", "", "b"}, {"c"}, {{"body", OnnxModel().output("x")}})
                    .node("com.example:Relu", {"c"}, {"d"})
                    .node("Cast", {"d"}, {"e"}, {{"to", complex_type}})
                    .node("Gelu", {"x"}, {"y"}, {{"approximate", "sigmoid"}}),
                {"element type string: input \"words\"", "sequence type: input \"items\"",
                 "Unheard: node \"a_node\", node \"b_node\"", "Loop: node \"c_node\"",
                 "com.example.Relu: node \"d_node\"", "Cast with element type complex64",
                 "Gelu with the approximation \"sigmoid\""});
}

TEST_CASE("an If on data is listed even behind another refused node, but one on a shape is not") {
  const OnnxModel branch = OnnxModel().node("Neg", {"x"}, {"z"}).output("z");
  const std::vector<OnnxAttribute> branches{{"then_branch", branch}, {"else_branch", branch}};
  check_refused(with_x()
                    .node("Unheard", {"x"}, {"a"})
                    .node("If", {"a"}, {"y"}, branches)
                    .node("Size", {"a"}, {"size"})
                    .node("If", {"size"}, {"b"}, branches),
                {"before a run: node \"y_node\"\n", "Unheard"});
}

TEST_CASE("no attribute, input, output or opset is ignored") {
  check_refused(with_x().node("Relu", {"x"}, {"y"}, {{"leak", 1}}), {"attribute \"leak\""});
  check_refused(with_x().node("Relu", {"x", "x"}, {"y"}), {"Relu with input 1"});
  check_refused(with_x().node("Relu", {"x"}, {"y", "z"}), {"Relu with output 1"});
  check_refused(with_x(18).node("ReduceMean", {"x"}, {"y"}, {{"axes", Extents{0}}}),
                {"\"axes\" in opset 18"});
  check_refused(with_x(6).node("Add", {"x", "x"}, {"y"}), {"Add with opset 6"});
  check_refused(with_x(1000).node("Relu", {"x"}, {"y"}), {"opset 1000"});
  check_refused(OnnxModel().input("x", DType::f32, {"n"}).node("Squeeze", {"x"}, {"y"}), {"no axes"});
}

TEST_CASE("sizes and subgraphs that grow without limit are refused") {
  OnnxModel squares = OnnxModel().input("x", DType::f32, {"a", "b"}).node("Shape", {"x"}, {"shape"});
  squares.node("ReduceSum", {"shape"}, {"0"});
  for (int i = 0; i < 40; ++i)
    squares.node("Mul", {std::to_string(i), std::to_string(i)}, {std::to_string(i + 1)});
  check_refused(squares.node("ConstantOfShape", {"40"}, {"y"}), {"cannot be worked out"});

  OnnxModel nested = OnnxModel().output("x");
  for (int i = 0; i < 1000; ++i) nested = OnnxModel().node("If", {"x"}, {"y"}, {{"then_branch", nested}});
  check_refused(nested, {"nested"});
}
