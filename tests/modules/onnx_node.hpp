// Checks of what a single ONNX node computes, and the literals that they are written with.
#pragma once

#include <cmath>

#include "sinter/tests/modules/fixtures.hpp"

namespace sinter::test {

inline constexpr float inf = INFINITY;
inline constexpr float not_a_number = NAN;

using Tensors = std::vector<Tensor>;
using OnnxAttributes = std::vector<OnnxAttribute>;

// Runs one node twice: with its inputs as the model's, offered for pinning, and as initializers.
inline void check_outputs(int opset, const std::string& op, const Tensors& inputs,
                          const OnnxAttributes& attributes, const Tensors& expected) {
  for (const bool constant : {false, true}) {
    INFO(op, " in opset ", opset, std::string(constant ? ", on constants" : ", on inputs"));
    OnnxModel model(opset);
    onnx::LoadOptions options;
    std::vector<std::string> input_names;
    std::vector<std::string> output_names;
    for (const Tensor& input : inputs) {
      const std::string& name = input_names.emplace_back("x" + std::to_string(input_names.size()));
      std::vector<OnnxDim> shape;
      for (const std::int64_t extent : input.extents()) shape.emplace_back(static_cast<int>(extent));
      constant ? model.initializer(name, input) : model.input(name, input.dtype(), shape);
      options.inputs.emplace(name, input);
    }
    for (std::size_t i = 0; i < expected.size(); ++i)
      model.output(output_names.emplace_back("y" + std::to_string(i)));
    model.node(op, input_names, output_names, attributes);
    const Tensors outputs = run(load(model, options), constant ? Tensors{} : inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) check_close(outputs.at(i), expected[i]);
  }
}

inline void check(int opset, const std::string& op, const Tensors& inputs, const OnnxAttributes& attributes,
                  const Tensor& expected) {
  check_outputs(opset, op, inputs, attributes, {expected});
}

inline Tensor row(const std::vector<float>& values) { return floats({std::ssize(values)}, values); }
inline Tensor number(float value) { return floats({}, {value}); }
inline Tensor whole(std::int64_t value) { return integers({}, {value}); }
inline Tensor truths(const std::vector<bool>& values) { return booleans({std::ssize(values)}, values); }
inline Tensor matrix() { return floats({2, 3}, {1, 2, 3, 4, 5, 6}); }

}  // namespace sinter::test
