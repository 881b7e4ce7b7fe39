// One ONNX node, as the function that imports its operator sees it.
#pragma once

#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

class KnownValues;
class TensorReader;

// For a valid node that Sinter cannot import. The message names the variant, such as "a softcap".
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorCode::unsupported, message, std::forward<Args>(args)...);
}

// For a node that breaks the operator's specification.
template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorCode::invalid_file, message, std::forward<Args>(args)...);
}

// Thrown, and caught by the importer, when a node cannot be built until these inputs of the model are pinned.
// There are none if the cause lies in another node, and so has been recorded already.
struct Postponed : std::exception {
  explicit Postponed(std::vector<std::string> names) : inputs(std::move(names)) {}

  std::vector<std::string> inputs;
};

// `axis` as a position among `rank` axes, counting from the end if it is negative.
int to_axis(std::int64_t axis, int rank);
// The same for a list in which no axis may repeat.
std::vector<int> to_axes(const std::vector<std::int64_t>& axes, int rank);

// It records which inputs and attributes are read, so that none is ever ignored by oversight.
class Call {
 public:
  struct Context {
    Graph& graph;
    KnownValues& known;
    TensorReader& tensors;
    // Builds a subgraph of the node in place, and gives its outputs.
    std::function<std::vector<GraphTensor>(const proto::Graph&)> inline_graph;
  };

  Call(Context context, const proto::Node& node, int opset, std::vector<std::optional<GraphTensor>> inputs);

  Graph& graph() const { return context_.graph; }
  int opset() const { return opset_; }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const { return index < output_count() && !node_.outputs[index].empty(); }

  bool has_input(int index) const { return index < std::ssize(inputs_) && inputs_[index]; }
  GraphTensor input(int index);
  std::optional<GraphTensor> optional_input(int index);
  // All of them, of which there is at least one.
  std::vector<GraphTensor> inputs();

  // The elements of an input that decides a shape or an axis. Only `input_dims` allows symbols.
  std::vector<Dim> input_dims(int index);
  std::vector<std::int64_t> input_integers(int index);
  Tensor input_value(int index);
  // The same for an input that holds one number.
  Dim input_dim(int index);
  std::int64_t input_integer(int index);
  bool input_is_symbolic(int index);
  // An input's value if it is a constant. This never pins an input of the model.
  std::optional<Tensor> input_constant(int index);
  // The same, but worth evaluating large constants for.
  std::optional<Tensor> demand_constant(int index);

  // Attributes, which are nothing if the node lacks them.
  std::optional<std::int64_t> integer(std::string_view name);
  std::optional<double> real(std::string_view name);
  std::optional<std::string_view> string(std::string_view name);
  std::optional<Tensor> tensor(std::string_view name);
  std::optional<std::vector<std::int64_t>> integers(std::string_view name);
  std::optional<std::vector<float>> reals(std::string_view name);
  std::optional<std::vector<std::string_view>> strings(std::string_view name);
  std::int64_t required_integer(std::string_view name);
  bool flag(std::string_view name, bool by_default = false) {
    return integer(name).value_or(by_default) != 0;
  }
  // The attribute `axes`, which became input 1 in opset `input_since`.
  std::optional<std::vector<std::int64_t>> axes(int input_since);
  // The outputs of a subgraph that has no inputs.
  std::vector<GraphTensor> subgraph(std::string_view name);
  // For an attribute that cannot change the result.
  void ignore(std::string_view name);

  // The whole node, for a user's importer.
  Node read_all();

  // Throws for the first input or attribute that has not been read.
  void check_all_read() const;

 private:
  const proto::Attribute* attribute(std::string_view name, proto::Attribute::Type type);

  Context context_;
  const proto::Node& node_;
  int opset_;
  std::vector<std::optional<GraphTensor>> inputs_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace sinter::onnx
