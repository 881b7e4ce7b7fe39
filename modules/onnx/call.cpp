#include "sinter/modules/onnx/call.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/known_values.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

using Type = proto::Attribute::Type;

ir::Value value_of(const GraphTensor& tensor) { return GraphState::of(tensor).value_of(tensor, {}); }

const Known& demand(const Call::Context& context, const GraphTensor& tensor) {
  std::vector<std::string> inputs;
  for (const ir::Value input : context.known.inputs_behind(value_of(tensor))) {
    if (context.graph.ir()[input].is_state()) refuse("a shape that changes from run to run");
    inputs.push_back(context.graph.ir()[input].name);
  }
  if (!inputs.empty()) throw Postponed(std::move(inputs));
  const Known* known = context.known.demand(value_of(tensor));
  if (known == nullptr)
    refuse("a shape that cannot be worked out before a run (fixing the model's sizes may help)");
  return *known;
}

[[noreturn]] void refuse_symbols(int index) {
  refuse("symbolic sizes in input {} (fixing the model's sizes would help)", index);
}

}  // namespace

int to_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) reject("there is no axis {} among {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> to_axes(const std::vector<std::int64_t>& axes, int rank) {
  std::vector<int> positions;
  std::vector<bool> listed(rank);
  for (const std::int64_t axis : axes) {
    positions.push_back(to_axis(axis, rank));
    if (listed[positions.back()]) reject("axis {} is listed twice", axis);
    listed[positions.back()] = true;
  }
  return positions;
}

Call::Call(Context context, const proto::Node& node, int opset,
           std::vector<std::optional<GraphTensor>> inputs)
    : context_(std::move(context)),
      node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      attributes_read_(node.attributes.size()) {}

GraphTensor Call::input(int index) {
  if (!has_input(index)) reject("input {} is missing", index);
  inputs_read_[index] = true;
  return *inputs_[index];
}

std::optional<GraphTensor> Call::optional_input(int index) {
  return has_input(index) ? std::optional(input(index)) : std::nullopt;
}

std::vector<GraphTensor> Call::inputs() {
  std::vector<GraphTensor> tensors{input(0)};
  for (int i = 1; i < std::ssize(inputs_); ++i) tensors.push_back(input(i));
  return tensors;
}

std::vector<Dim> Call::input_dims(int index) {
  const GraphTensor tensor = input(index);
  if (tensor.rank() > 1) reject("input {} is {}, not a list", index, tensor.type());
  std::optional<std::vector<Dim>> dims = to_dims(demand(context_, tensor));
  if (!dims) reject("input {} does not hold whole numbers", index);
  return *std::move(dims);
}

std::vector<std::int64_t> Call::input_integers(int index) {
  const std::vector<Dim> dims = input_dims(index);
  if (!is_static(dims)) refuse_symbols(index);
  return evaluate(dims);
}

Tensor Call::input_value(int index) {
  const auto* tensor = std::get_if<Tensor>(&demand(context_, input(index)));
  if (tensor == nullptr) refuse_symbols(index);
  return *tensor;
}

Dim Call::input_dim(int index) {
  const std::vector<Dim> dims = input_dims(index);
  if (dims.size() != 1) reject("input {} holds {} numbers, not one", index, dims.size());
  return dims.front();
}

std::int64_t Call::input_integer(int index) {
  const Dim dim = input_dim(index);
  if (!dim.is_static()) refuse_symbols(index);
  return dim.value();
}

bool Call::input_is_symbolic(int index) {
  return !std::holds_alternative<Tensor>(demand(context_, input(index)));
}

std::optional<Tensor> Call::input_constant(int index) {
  const auto* tensor = std::get_if<Tensor>(context_.known.find(value_of(input(index))));
  return tensor == nullptr ? std::nullopt : std::optional(*tensor);
}

std::optional<Tensor> Call::demand_constant(int index) {
  const ir::Value value = value_of(input(index));
  if (context_.known.inputs_behind(value).empty()) context_.known.demand(value);
  return input_constant(index);
}

std::optional<std::int64_t> Call::integer(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::integer);
  return found == nullptr ? std::nullopt : std::optional(found->integer);
}

std::optional<double> Call::real(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::real);
  return found == nullptr ? std::nullopt : std::optional<double>(found->real);
}

std::optional<std::string_view> Call::string(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::string);
  return found == nullptr ? std::nullopt : std::optional(found->bytes);
}

std::optional<Tensor> Call::tensor(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::tensor);
  if (found == nullptr) return std::nullopt;
  return context_.tensors.read(proto::read_tensor(found->bytes));
}

std::optional<std::vector<std::int64_t>> Call::integers(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::integers);
  return found == nullptr ? std::nullopt : std::optional(found->integers);
}

std::optional<std::vector<float>> Call::reals(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::reals);
  return found == nullptr ? std::nullopt : std::optional(found->reals);
}

std::optional<std::vector<std::string_view>> Call::strings(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::strings);
  return found == nullptr ? std::nullopt : std::optional(found->strings);
}

std::int64_t Call::required_integer(std::string_view name) {
  const std::optional<std::int64_t> value = integer(name);
  if (!value) reject("the attribute {} is missing", name);
  return *value;
}

std::optional<std::vector<std::int64_t>> Call::axes(int input_since) {
  if (opset_ < input_since) return integers("axes");
  return has_input(1) ? std::optional(input_integers(1)) : std::nullopt;
}

std::vector<GraphTensor> Call::subgraph(std::string_view name) {
  const proto::Attribute* found = attribute(name, Type::graph);
  if (found == nullptr || !found->graph) reject("the attribute {} is missing", name);
  if (!found->graph->inputs.empty()) reject("{} has inputs", name);
  return context_.inline_graph(*found->graph);
}

void Call::ignore(std::string_view name) {
  for (std::size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name == name) attributes_read_[i] = true;
  }
}

Node Call::read_all() {
  Node whole{.inputs = inputs_, .opset = opset_, .output_count = output_count()};
  inputs_read_.assign(inputs_.size(), true);
  for (const proto::Attribute& given : node_.attributes) {
    Attribute& value = whole.attributes[std::string(given.name)];
    switch (given.type) {
      case Type::integer: value = given.integer; break;
      case Type::real: value = static_cast<double>(given.real); break;
      case Type::string: value = std::string(given.bytes); break;
      case Type::tensor: value = *tensor(given.name); break;
      case Type::integers: value = given.integers; break;
      case Type::reals: value = std::vector<double>(given.reals.begin(), given.reals.end()); break;
      case Type::strings: value = std::vector<std::string>(given.strings.begin(), given.strings.end()); break;
      default: refuse("the type of the attribute {}", quote(given.name));
    }
    ignore(given.name);
  }
  return whole;
}

void Call::check_all_read() const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] && !inputs_read_[i]) refuse("input {} in opset {}", i, opset_);
  }
  for (std::size_t i = 0; i < node_.attributes.size(); ++i) {
    if (!attributes_read_[i]) refuse("the attribute {} in opset {}", quote(node_.attributes[i].name), opset_);
  }
}

const proto::Attribute* Call::attribute(std::string_view name, Type type) {
  const auto found = std::ranges::find(node_.attributes, name, &proto::Attribute::name);
  if (found == node_.attributes.end()) return nullptr;
  if (found->type != type) reject("the attribute {} has the wrong type", name);
  attributes_read_[found - node_.attributes.begin()] = true;
  return &*found;
}

}  // namespace sinter::onnx
