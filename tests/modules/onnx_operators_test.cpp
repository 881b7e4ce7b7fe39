// What each ONNX operator computes, and how that differs between opsets.
#include <cmath>
#include <cstdlib>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/modules/onnx/operators/table.hpp"
#include "sinter/tests/modules/onnx_node.hpp"

using namespace sinter;
using namespace sinter::test;

TEST_CASE("functions of one float") {
  struct Case {
    const char* op;
    float at_minus_half;
    float at_two;
  };
  for (const auto& [op, at_minus_half, at_two] :
       std::initializer_list<Case>{{"Identity", -0.5, 2},
                                   {"Neg", 0.5, -2},
                                   {"Abs", 0.5, 2},
                                   {"Sign", -1, 1},
                                   {"Floor", -1, 2},
                                   {"Ceil", 0, 2},
                                   {"Round", 0, 2},
                                   {"Reciprocal", -2, 0.5},
                                   {"Sqrt", not_a_number, 1.4142136},
                                   {"Exp", 0.6065307, 7.3890561},
                                   {"Log", not_a_number, 0.6931472},
                                   {"Erf", -0.5204999, 0.9953223},
                                   {"Sin", -0.4794255, 0.9092974},
                                   {"Cos", 0.8775826, -0.4161468},
                                   {"Tanh", -0.4621172, 0.9640276},
                                   {"Sigmoid", 0.3775407, 0.8807971},
                                   {"Relu", 0, 2},
                                   {"LeakyRelu", -0.005, 2},
                                   {"ThresholdedRelu", 0, 2},
                                   {"HardSigmoid", 0.4, 0.9},
                                   {"HardSwish", -0.2083333, 1.6666667},
                                   {"Softsign", -0.3333333, 0.6666667},
                                   {"Swish", -0.1887703, 1.7615942},
                                   {"Elu", -0.3934693, 2},
                                   {"Selu", -0.6917582, 2.101402},
                                   {"Celu", -0.3934693, 2},
                                   {"Softplus", 0.474077, 2.126928},
                                   {"Mish", -0.2207438, 1.943959},
                                   {"Shrink", 0, 2},
                                   {"Tan", -0.5463025, -2.1850399},
                                   {"Asinh", -0.4812118, 1.4436355},
                                   {"Gelu", -0.1542688, 1.9544997}}) {
    check(24, op, {row({-0.5, 2})}, {}, row({at_minus_half, at_two}));
  }
  check(20, "Gelu", {number(2)}, {{"approximate", "tanh"}}, number(1.9545977));
  check(22, "Softplus", {row({-1000, 1000})}, {}, row({0, 1000}));
  check(28, "SwiGLU", {number(2), number(10)}, {}, number(17.615942));
  check(16, "PRelu", {row({-2, 2}), number(3)}, {}, row({-6, 2}));
}

TEST_CASE("arithmetic") {
  const Tensors pair{list({-7, 7}), list({4, -4})};
  check(14, "Add", pair, {}, list({-3, 3}));
  check(14, "Sub", pair, {}, list({-11, 11}));
  check(14, "Mul", pair, {}, list({-28, -28}));
  check(14, "Div", pair, {}, list({-1, -1}));
  check(13, "Mod", pair, {}, list({1, -1}));
  check(13, "Mod", pair, {{"fmod", 1}}, list({-3, 3}));
  const Tensors three{row({1, 8}), number(3), row({5, not_a_number})};
  check(13, "Min", three, {}, row({1, not_a_number}));
  check(13, "Max", three, {}, row({5, not_a_number}));
  check(13, "Sum", three, {}, row({9, not_a_number}));
  check(13, "Mean", three, {}, row({3, not_a_number}));
  check(15, "Pow", {row({-2, 4}), list({3, -1})}, {}, row({-8, 0.25}));
  check(15, "Pow", {list({9, 2}), row({0.5, 1.5})}, {}, list({3, 2}));
}

TEST_CASE("an integer exponent keeps its parity, however large") {
  constexpr std::int64_t odd = (1 << 24) + 1;
  check(15, "Pow", {row({-1, -1, -1, 1, -2, -2}), list({odd, -odd, odd + 1, odd, 3, -2})}, {},
        row({-1, -1, 1, 1, -8, 0.25}));
  check(15, "Pow", {row({-2, -0.0F, 0}), list({odd, -odd, -odd})}, {}, row({-inf, -inf, inf}));
  const Tensor minus_one = row({-1}).cast(DType::f64);
  check(15, "Pow", {minus_one, list({INT64_MAX})}, {}, minus_one);
}

TEST_CASE("comparisons, logic and casts") {
  const Tensors pair{row({1, 2, 3}), number(2)};
  check(13, "Equal", pair, {}, truths({false, true, false}));
  check(13, "Less", pair, {}, truths({true, false, false}));
  check(16, "LessOrEqual", pair, {}, truths({true, true, false}));
  check(13, "Greater", pair, {}, truths({false, false, true}));
  check(16, "GreaterOrEqual", pair, {}, truths({false, true, true}));
  const Tensors flags{truths({true, true, false}), truths({true, false, false})};
  check(7, "And", flags, {}, flags[1]);
  check(7, "Or", flags, {}, flags[0]);
  check(7, "Xor", flags, {}, truths({false, true, false}));
  check(7, "Not", {flags[0]}, {}, truths({false, false, true}));
  check(18, "BitwiseXor", {whole(6), whole(3)}, {}, whole(5));
  check(16, "Where", {flags[1], pair[0], number(0)}, {}, row({1, 0, 0}));
  const Tensor odd = row({-inf, not_a_number, inf});
  check(13, "IsNaN", {odd}, {}, truths({false, true, false}));
  check(10, "IsInf", {odd}, {}, truths({true, false, true}));
  check(10, "IsInf", {odd}, {{"detect_negative", 0}}, truths({false, false, true}));
  check(19, "Cast", {row({-1.5, 2.9})}, {{"to", onnx_type(DType::i64)}, {"saturate", 1}}, list({-1, 2}));
  check(15, "CastLike", {list({0, 3}), flags[0]}, {}, truths({false, true}));
}

TEST_CASE("Clip and Dropout take attributes in old opsets and inputs in new ones") {
  const Tensor x = row({-3, 0, 3});
  check(7, "Clip", {x}, {{"min", -1.0}}, row({-1, 0, 3}));
  check(11, "Clip", {x, number(-1), number(2)}, {}, row({-1, 0, 2}));
  check(11, "Clip", {x, number(2), number(1)}, {}, row({1, 1, 1}));
  check_outputs(7, "Dropout", {x}, {{"ratio", 0.5}}, {x, row({1, 1, 1})});
  check_outputs(13, "Dropout", {x, number(0.5)}, {}, {x, truths({true, true, true})});
}

TEST_CASE("constants and ranges") {
  check(13, "Constant", {}, {{"value", matrix()}}, matrix());
  check(13, "Constant", {}, {{"value_ints", Extents{4, -5}}}, list({4, -5}));
  check(13, "Constant", {}, {{"value_float", 0.5}}, number(0.5));
  check(9, "ConstantOfShape", {list({1, 2})}, {}, floats({1, 2}, {0, 0}));
  check(9, "ConstantOfShape", {list({})}, {{"value", list({7})}}, whole(7));
  check(11, "Range", {whole(10), whole(3), whole(-3)}, {}, list({10, 7, 4}));
  check(11, "Range", {whole(3), whole(1), whole(1)}, {}, list({}));
  check(11, "Range", {whole(0), whole(5), whole(INT64_MAX)}, {}, list({0}));
  check(11, "Range", {whole(0), whole(-5), whole(INT64_MIN)}, {}, list({0}));
  check(11, "Range", {whole(INT64_MIN), whole(1), whole(INT64_MAX)}, {}, list({INT64_MIN, -1}));
  check(11, "Range", {number(1), number(2.25), number(0.5)}, {}, row({1, 1.5, 2}));
  check(15, "Shape", {matrix()}, {{"start", -1}, {"end", 9}}, list({3}));
  check(13, "Size", {matrix()}, {}, whole(6));
}

TEST_CASE("views") {
  const Tensor x = matrix();
  check(13, "Reshape", {x, list({0, -1, 1})}, {}, x.reshape({2, 3, 1}));
  check(14, "Reshape", {floats({0, 3}, {}), list({3, 0})}, {{"allowzero", 1}}, floats({3, 0}, {}));
  check(13, "Flatten", {x}, {{"axis", 2}}, x.reshape({6, 1}));
  check(13, "Flatten", {x}, {{"axis", -2}}, x.reshape({1, 6}));
  check(13, "Transpose", {x}, {}, floats({3, 2}, {1, 4, 2, 5, 3, 6}));
  check(11, "Unsqueeze", {x}, {{"axes", Extents{-1, 0}}}, x.reshape({1, 2, 3, 1}));
  check(13, "Unsqueeze", {x, list({1})}, {}, x.reshape({2, 1, 3}));
  check(11, "Squeeze", {x.reshape({1, 6, 1})}, {{"axes", Extents{-1}}}, x.reshape({1, 6}));
  check(13, "Squeeze", {x.reshape({1, 6, 1})}, {}, x.reshape({6}));
  check(13, "Expand", {floats({2, 1}, {1, 2}), list({1, 1, 2})}, {}, floats({1, 2, 2}, {1, 1, 2, 2}));
  check(13, "Tile", {floats({2, 1}, {1, 2}), list({2, 2})}, {}, floats({4, 2}, {1, 1, 2, 2, 1, 1, 2, 2}));
  check(13, "Concat", {row({1}), row({}), row({2})}, {{"axis", -1}}, row({1, 2}));
}

TEST_CASE("Split and Slice") {
  const Tensor x = row({1, 2, 3, 4, 5});
  check_outputs(11, "Split", {x}, {{"split", Extents{1, 4}}}, {row({1}), row({2, 3, 4, 5})});
  check_outputs(13, "Split", {x, list({5, 0})}, {}, {x, row({})});
  check_outputs(13, "Split", {row({1, 2})}, {}, {row({1}), row({2})});
  check_outputs(18, "Split", {x}, {{"num_outputs", 2}}, {row({1, 2, 3}), row({4, 5})});
  check(9, "Slice", {x}, {{"starts", Extents{-2}}, {"ends", Extents{1000}}}, row({4, 5}));
  check(13, "Slice", {x, list({INT64_MAX}), list({INT64_MIN}), list({-1}), list({-2})}, {}, row({5, 3, 1}));
  check(13, "Slice", {x, list({-9}), list({-9}), list({0}), list({-1})}, {}, row({1}));
}

TEST_CASE("indexing") {
  const Tensor x = matrix();
  check(13, "Gather", {x, list({-1, 0})}, {{"axis", 1}}, floats({2, 2}, {3, 1, 6, 4}));
  check(13, "GatherElements", {x, integers({1, 3}, {1, 0, -1})}, {}, floats({1, 3}, {4, 2, 6}));
  check(11, "GatherND", {x, integers({2, 2}, {1, -1, 0, 1})}, {}, row({6, 2}));
  check(13, "GatherND", {x, integers({2, 1}, {2, 0})}, {{"batch_dims", 1}}, row({3, 4}));
  check_error(ErrorCode::index_out_of_range, {"index 3"},
              [&] { check(13, "GatherND", {x, list({0, 3})}, {}, number(4)); });
  check(14, "Trilu", {x}, {}, floats({2, 3}, {1, 2, 3, 0, 5, 6}));
  check(14, "Trilu", {x, whole(-1)}, {{"upper", 0}}, floats({2, 3}, {0, 0, 0, 4, 0, 0}));
}

TEST_CASE("reductions") {
  const Tensor x = matrix();
  check(11, "ReduceSum", {x}, {{"axes", Extents{-1}}}, floats({2, 1}, {6, 15}));
  check(13, "ReduceSum", {x, list({0})}, {{"keepdims", 0}}, row({5, 7, 9}));
  check(13, "ReduceSum", {x, list({})}, {}, floats({1, 1}, {21}));
  check(13, "ReduceSum", {x}, {{"noop_with_empty_axes", 1}}, x);
  check(17, "ReduceMean", {x}, {{"axes", Extents{1}}}, floats({2, 1}, {2, 5}));
  check(18, "ReduceMean", {x, list({1})}, {}, floats({2, 1}, {2, 5}));
  check(18, "ReduceMean", {list({-3, -4})}, {}, list({-3}));
  check(18, "ReduceMean", {list({INT32_MAX, INT32_MAX - 2}).cast(DType::i32)}, {},
        list({INT32_MAX - 1}).cast(DType::i32));
  const Tensor pair = row({-3, 4});
  check(18, "ReduceProd", {pair}, {}, row({-12}));
  check(18, "ReduceMax", {pair}, {}, row({4}));
  check(18, "ReduceMin", {pair}, {}, row({-3}));
  check(18, "ReduceL1", {pair}, {}, row({7}));
  check(18, "ReduceL1", {pair}, {{"noop_with_empty_axes", 1}}, row({3, 4}));
  check(18, "ReduceL2", {pair}, {}, row({5}));
  check(18, "ReduceL2", {row({300, 400}).cast(DType::f16)}, {}, row({500}).cast(DType::f16));
  check(18, "ReduceSumSquare", {pair}, {}, row({25}));
  check(18, "ReduceLogSum", {pair}, {}, row({0}));
  check(18, "ReduceLogSumExp", {floats({3, 2}, {1000, 1000, -inf, -inf, inf, 0}), list({1})}, {},
        floats({3, 1}, {1000.6931, -inf, inf}));
  check(13, "LpNormalization", {floats({2, 2}, {-3, 4, 0, 0})}, {}, floats({2, 2}, {-0.6, 0.8, 0, 0}));
  check(13, "ArgMax", {row({5, 1, 5, 1})}, {}, list({0}));
  check(13, "ArgMin", {row({1, 5, 1, 5})}, {{"select_last_index", 1}, {"keepdims", 0}}, whole(2));
}

TEST_CASE("FusedMatMul scales a 16-bit product before it rounds") {
  const auto half = [](float value) { return floats({1, 1}, {value}).cast(DType::f16); };
  check(17, "com.microsoft:FusedMatMul", {half(320), half(320)}, {{"alpha", 0.125}}, half(12800));
}

TEST_CASE("Hardmax of an empty axis is empty") {
  for (const int opset : {11, 13}) check(opset, "Hardmax", {floats({2, 0}, {})}, {}, floats({2, 0}, {}));
}

TEST_CASE("a recurrent layer's activations may be in either case") {
  OnnxAttribute activations("", 0);
  activations.encoded =
      "\x0a\x0b"
      "activations"
      "\xa0\x01\x08"
      "\x4a\x07sigmoid"
      "\x4a\x04TANH";
  const Tensor weights = floats({1, 3, 1}, {1, 1, 1});
  // (1 - sigmoid(1)) * tanh(1)
  check(14, "GRU", {floats({1, 1, 1}, {1}), weights, weights}, {activations},
        floats({1, 1, 1, 1}, {0.20482421}));
}

TEST_CASE("Gemm scales a 16-bit product before it rounds, and stretches only its third input") {
  const Tensor pair = floats({1, 2}, {256, 256}).cast(DType::f16);
  check(13, "Gemm", {pair, pair, row({2}).cast(DType::f16)}, {{"transB", 1}, {"alpha", 1.0 / 1024}},
        floats({1, 1}, {130}).cast(DType::f16));
  const Tensor one = floats({1, 1}, {1});
  check_error(ErrorCode::invalid_file, {"does not stretch"},
              [&] { check(13, "Gemm", {one, one, matrix()}, {}, one); });
}

TEST_CASE("QLinearMatMul scales each row or column, even beside a vector") {
  const auto bytes = [](const Extents& extents, const std::vector<float>& values) {
    return floats(extents, values).cast(DType::u8);
  };
  const Tensor one = number(1);
  const Tensor zero = bytes({}, {0});
  const Tensor vector = bytes({1}, {1});
  check(10, "QLinearMatMul",
        {bytes({2, 2, 1}, {1, 2, 3, 4}), row({1, 10}), bytes({2}, {0, 0}), vector, one, zero, one, zero}, {},
        bytes({2, 2}, {1, 20, 3, 40}));
  check(10, "QLinearMatMul",
        {vector, one, zero, bytes({2, 1, 2}, {1, 2, 3, 4}), floats({2, 1, 2}, {1, 10, 2, 20}),
         bytes({2, 1, 2}, {0, 0, 0, 0}), one, zero},
        {}, bytes({2, 2}, {1, 20, 6, 80}));
}

TEST_CASE("an Einsum's equation may have spaces anywhere") {
  check(12, "Einsum", {matrix()}, {{"equation", " . . . j - > ..."}}, row({6, 15}));
}

TEST_CASE("CumSum keeps an infinity from the sums before it") {
  check(14, "CumSum", {row({1, 2, inf}), whole(0)}, {}, row({1, 3, inf}));
  check(14, "CumSum", {matrix(), whole(0)}, {}, floats({2, 3}, {1, 2, 3, 5, 7, 9}));
  check(14, "CumSum", {list({1, 2, 3}), whole(-1)}, {{"exclusive", 1}, {"reverse", 1}}, list({5, 3, 0}));
}

TEST_CASE("shifts and bit casts") {
  const auto bytes = [](const Extents& values) { return list(values).cast(DType::i8); };
  const Tensors pair{bytes({-5, 5, -5, 5, -128, 3}), bytes({1, 7, 8, -1, 7, 6})};
  check(28, "BitShift", pair, {{"direction", "RIGHT"}}, bytes({-3, 0, -1, 0, -1, 0}));
  check(28, "BitShift", pair, {{"direction", "LEFT"}}, bytes({-10, -128, 0, 0, 0, -64}));
  check(26, "BitCast", {bytes({-1})}, {{"to", onnx_type(DType::u8)}}, list({255}).cast(DType::u8));
}

TEST_CASE("Pad takes elements away before it copies any") {
  const Tensor x = row({1, 2, 3, 4});
  check(7, "Pad", {x}, {{"pads", Extents{1, -2}}, {"value", 9.0}}, row({9, 1, 2}));
  check(19, "Pad", {x, list({-1, 2})}, {{"mode", "wrap"}}, row({2, 3, 4, 2, 3}));
  check(18, "Pad", {matrix(), list({0, 1}), number(7), list({-1})}, {},
        floats({2, 4}, {1, 2, 3, 7, 4, 5, 6, 7}));
  const Tensor padded = run(load(OnnxModel()
                                     .initializer("x", list({1}))
                                     .initializer("pads", list({1, 0}))
                                     .initializer("fill", whole(INT64_MAX - 1))
                                     .node("Pad", {"x", "pads", "fill"}, {"y"})
                                     .output("y")),
                            {})[0];
  CHECK(padded == list({INT64_MAX - 1, 1}));
}

TEST_CASE("blocks of pixels move to channels and back") {
  const Tensor deep = floats({1, 8, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7});
  const Tensor wide = floats({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7});
  check(13, "DepthToSpace", {deep}, {{"blocksize", 2}}, wide);
  check(13, "SpaceToDepth", {wide}, {{"blocksize", 2}}, deep);
  check(13, "DepthToSpace", {deep}, {{"blocksize", 2}, {"mode", "CRD"}}, deep.reshape({1, 2, 2, 2}));
  check(28, "SpaceToDepth", {wide}, {{"blocksize", 2}, {"mode", "CRD"}}, wide.reshape({1, 8, 1, 1}));
}

TEST_CASE("placing by index") {
  const Tensor x = matrix();
  check(13, "ScatterND", {x, integers({2, 2}, {1, -1, 0, 0}), row({8, 9})}, {},
        floats({2, 3}, {9, 2, 3, 4, 5, 8}));
  check(18, "ScatterElements", {row({1, 2}), list({1, 1}), row({3, 4})}, {{"reduction", "mul"}},
        row({1, 24}));
  check(16, "ScatterND", {row({1, 2}), integers({2, 0}, {}), floats({2, 2}, {10, 20, 100, 200})},
        {{"reduction", "add"}}, row({111, 222}));
  const Tensors flags{truths({true, false, true}), list({0, 1, 2}), truths({false, true, true})};
  check(16, "ScatterElements", flags, {{"reduction", "add"}}, truths({true, true, true}));
  check(16, "ScatterElements", flags, {{"reduction", "mul"}}, truths({false, false, true}));
  check(11, "OneHot", {list({-1}), number(2.7), row({0, 5})}, {}, floats({1, 2}, {0, 5}));
  check(9, "OneHot", {list({1, -1}), whole(2), row({0, 5})}, {}, floats({2, 2}, {0, 5, 0, 0}));
  check(11, "OneHot", {list({2, -1}), whole(2), row({0, 5})}, {}, floats({2, 2}, {0, 0, 0, 5}));
  check(10, "ReverseSequence", {x, list({2, 3})}, {{"batch_axis", 0}, {"time_axis", 1}},
        floats({2, 3}, {2, 1, 3, 6, 5, 4}));
  check(9, "EyeLike", {x}, {{"k", 1}}, floats({2, 3}, {0, 1, 0, 0, 0, 1}));
}

TEST_CASE("choosing by value") {
  const Tensor x = row({3, 0, 3, 1});
  check_outputs(9, "TopK", {x}, {{"k", 2}}, {row({3, 3}), list({0, 2})});
  check_outputs(11, "TopK", {x, list({1})}, {{"largest", 0}}, {row({0}), list({1})});
  check(13, "NonZero", {x.reshape({2, 2})}, {}, integers({2, 3}, {0, 1, 1, 0, 0, 1}));
  check(11, "Compress", {matrix(), truths({false, true})}, {{"axis", 1}}, floats({2, 1}, {2, 5}));
  check_outputs(11, "Unique", {x}, {},
                {row({0, 1, 3}), list({1, 3, 0}), list({2, 0, 2, 1}), list({1, 1, 2})});
  check_outputs(11, "Unique", {x}, {{"sorted", 0}},
                {row({3, 0, 1}), list({0, 1, 3}), list({0, 1, 0, 2}), list({2, 1, 1})});
  // The best box hides the one that it overlaps, which therefore does not hide the third.
  const Tensor boxes = floats({1, 3, 4}, {0, 2, 1, 5, 0, 1, 1, 4, 0, 0, 1, 3});
  check(11, "NonMaxSuppression", {boxes, floats({1, 1, 3}, {1, 2, 3}), whole(9), number(0.4)}, {},
        integers({2, 3}, {0, 0, 2, 0, 0, 0}));
}

TEST_CASE("windows and Fourier transforms") {
  check(17, "HannWindow", {whole(4)}, {}, row({0, 0.5, 1, 0.5}));
  check(17, "HammingWindow", {whole(2)}, {}, row({4.0 / 46, 1}));
  check(29, "HammingWindow", {whole(2)}, {}, row({0.08, 1}));
  check(17, "MelWeightMatrix", {whole(1), whole(10), whole(8000), number(0), number(8000)}, {},
        floats({6, 1}, {0, 1, 2.0 / 3, 1.0 / 3, 0, 0}));
  const Tensor signal = floats({1, 4, 1}, {1, 2, 3, 4});
  const Tensor spectrum = floats({1, 3, 2}, {10, 0, -2, 2, -2, 0});
  check(20, "DFT", {signal}, {{"onesided", 1}}, spectrum);
  check(20, "DFT", {spectrum}, {{"onesided", 1}, {"inverse", 1}}, signal);
  check(17, "STFT", {signal, whole(2), row({1, 2})}, {}, floats({1, 2, 2, 2}, {5, 0, -3, 0, 11, 0, -5, 0}));
}

TEST_CASE("random operators follow their distributions, and draw anew unless they have a seed") {
  const Extents shape{2000};
  Graph graph =
      load(OnnxModel()
               .initializer("logits", floats({1, 3}, {0, -inf, std::log(3.0F)}))
               .initializer("ratio", number(0.75))
               .initializer("on", booleans({}, {true}))
               .node("RandomUniform", {}, {"uniform"}, {{"shape", shape}, {"low", 2.0}, {"high", 4.0}})
               .node("RandomNormalLike", {"uniform"}, {"normal"}, {{"mean", 5.0}, {"seed", 1.0}})
               .node("Multinomial", {"logits"}, {"classes"}, {{"sample_size", 2000}})
               .node("Dropout", {"uniform", "ratio", "on"}, {"dropped", "kept"})
               .output("uniform")
               .output("normal")
               .output("classes")
               .output("dropped")
               .output("kept"));
  graph.execute();
  for (const auto& [name, expected] : std::map<std::string, double>{
           {"uniform", 3}, {"normal", 5}, {"classes", 1.5}, {"dropped", 3}, {"kept", 0.25}}) {
    const Tensor draws = graph.find(name).value();
    double total = 0;
    for (std::int64_t i = 0; i < draws.size(); ++i) total += draws.as_double(i);
    CHECK_MESSAGE(std::abs(total / 2000 / expected - 1) < 0.15, name);
  }
  const Tensor unseeded = graph.find("uniform").value();
  const Tensor seeded = graph.find("normal").value();
  graph.execute();
  CHECK(graph.find("uniform").value() != unseeded);
  CHECK(graph.find("normal").value() == seeded);
}

TEST_CASE("docs/onnx.md shows the importer's table") {
  const std::string opening = "<!-- generated: operators -->\n";
  const std::string page(MappedFile("docs/onnx.md").text());
  const std::size_t start = page.find(opening);
  REQUIRE(start != std::string::npos);
  const std::string wanted = page.substr(0, start) + opening + onnx::operator_table_markdown();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this suite has one thread.
  if (std::getenv("SINTER_UPDATE_DOCS") != nullptr) write_file("docs/onnx.md", wanted);
  CHECK_MESSAGE((MappedFile("docs/onnx.md").text() == wanted),
                "Regenerate the page: SINTER_UPDATE_DOCS=1 ctest --preset release -R modules");
}
