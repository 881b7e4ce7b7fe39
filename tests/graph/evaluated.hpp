// Small f32 vectors, into and out of a graph that the reference evaluator runs.
#pragma once

#include "sinter/graph/graph.hpp"
#include "sinter/tests/graph/expect.hpp"

// The place that an error cites for this line.
#define HERE ::sinter::cited(::sinter::Location::current())

namespace sinter {

inline std::string cited(Location location) {
  const std::string path = location.file_name();
  return path.substr(path.rfind('/') + 1) + ':' + std::to_string(location.line());
}

inline Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

// A new input that has these values.
inline GraphTensor given(Graph& graph, const std::vector<float>& values,
                         Location location = Location::current()) {
  const std::string name = "x" + std::to_string(graph.inputs().size());
  return graph.input(name, {std::ssize(values)}, DType::f32, location).set(floats(values));
}

// Its value in one more run of its graph.
inline Tensor evaluated(const GraphTensor& tensor) {
  tensor.retrieve().graph().execute();
  return tensor.value();
}

}  // namespace sinter
