#include "sinter/modules/onnx/importer.hpp"

#include <unordered_map>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/input_types.hpp"
#include "sinter/modules/onnx/known_values.hpp"
#include "sinter/modules/onnx/node_order.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Enough places to find a feature by, in a model that uses it in every layer.
constexpr std::size_t places_shown = 8;
// NumPy's limit too. Work on a shape is quadratic in its rank.
constexpr int most_axes = 64;

using Values = std::unordered_map<std::string_view, GraphTensor>;
// What Sinter lacks for a model, each with the places that need it.
using Refusals = std::map<std::string, std::vector<std::string>>;

[[noreturn]] void report(const Refusals& refusals) {
  std::string text = "the model needs what Sinter does not support:";
  for (const auto& [feature, places] : refusals) {
    const std::size_t shown = std::min(places.size(), places_shown);
    text += fmt::format("\n  {}: {}", feature, fmt::join(std::span(places).first(shown), ", "));
    if (shown < places.size()) text += fmt::format(" and {} more", places.size() - shown);
  }
  throw Error(ErrorCode::unsupported, text);
}

// Errors print origins as they are, so one that could disturb a terminal is quoted.
std::string to_origin(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  return plain ? std::string(name) : quote(name);
}

// Walks the model once, or again each time that it finds inputs to pin. A value that cannot be built stays
// undefined and its readers are only looked up, so that one walk finds everything that is unsupported.
class Importer {
 public:
  Importer(const proto::Model& model, TensorReader& tensors, const LoadOptions& options)
      : model_(model),
        tensors_(tensors),
        options_(options),
        inputs_(true_inputs(model.graph)),
        order_(order_nodes(model.graph)) {}

  Graph run() {
    for (;;) {
      walk();
      if (!refusals_.empty()) report(refusals_);
      if (needed_.empty()) return Graph(ir::prune(graph_.ir()));
      pin_needed();
    }
  }

 private:
  GraphState& state() const { return GraphState::of(graph_); }

  void walk() {
    graph_ = Graph();
    known_.emplace(graph_.ir());
    values_.clear();
    from_weights_.clear();
    needed_.clear();
    add_inputs();
    add_initializers(model_.graph);
    add_nodes(order_);
    for (const proto::ValueInfo& output : model_.graph.outputs)
      attempt("output", output.name, {}, [&] { add_output(output); });
  }

  // Runs `step` for one part of the model, which its nodes and errors then cite.
  template <typename Step>
  void attempt(std::string_view kind, std::string_view name, const std::string& op, Step step) {
    state().origin = to_origin(name);
    const auto place = [&] { return fmt::format("{} {}", kind, quote(name)); };
    try {
      step();
    } catch (const Postponed& postponed) {
      for (const std::string& input : postponed.inputs) needed_.emplace(input, op + " " + place());
    } catch (const Error& error) {
      const std::string_view cause = error.what();
      if (error.code() != ErrorCode::unsupported)
        fail(blame(error.code(), op), "{}{}{}: {}", op, op.empty() ? "" : " ", place(), cause);
      const std::string_view joint = op.empty() || cause.empty() ? "" : " with ";
      refusals_[fmt::format("{}{}{}", op, joint, cause)].push_back(place());
    }
  }

  // What a graph op calls a bad argument is here a fault of the file. Sizes may instead be the caller's.
  static ErrorCode blame(ErrorCode code, const std::string& op) {
    const bool from_op = code == ErrorCode::invalid_argument || code == ErrorCode::type_mismatch ||
                         code == ErrorCode::index_out_of_range;
    return from_op && !op.empty() ? ErrorCode::invalid_file : code;
  }

  // Nothing reads a pinned input, so each walk needs new ones or none.
  void pin_needed() {
    std::vector<std::string> missing;
    for (const auto& [input, place] : needed_) {
      if (const auto offered = options_.inputs.find(input); offered != options_.inputs.end()) {
        pinned_.insert(*offered);
      } else {
        missing.push_back(fmt::format("input '{}' decides a shape or an axis at {}", input, place));
      }
    }
    if (!missing.empty()) {
      fail(ErrorCode::invalid_argument, "{}, so its value must be given at import",
           fmt::join(missing, ", and "));
    }
  }

  void add_inputs() {
    const std::vector<std::optional<Shape>> shapes = input_shapes(inputs_, options_, pinned_);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      attempt("input", inputs_[i].name, {}, [&] { add_input(inputs_[i], shapes[i]); });
  }

  void add_input(const proto::ValueInfo& input, const std::optional<Shape>& shape) {
    if (input.name.empty()) reject("it has no name");
    const DType dtype = declared_dtype(input);
    if (!shape) refuse("an unknown rank");
    check_shape(*shape);
    ir::Input op{{dtype, *shape}};
    if (const auto value = pinned_.find(input.name); value != pinned_.end()) op.pinned = value->second;
    const ir::Value value =
        state().graph.add({.op = op, .origins = {state().origin}, .name = std::string(input.name)});
    values_.emplace(input.name, op.pinned ? graph_.constant(*op.pinned) : state().handle(value));
  }

  void add_initializers(const proto::Graph& graph) {
    for (const proto::Tensor& initializer : graph.initializers) {
      attempt("initializer", initializer.name, {}, [&] {
        auto weight = weights_.find(&initializer);
        if (weight == weights_.end())
          weight = weights_.emplace(&initializer, tensors_.read(initializer)).first;
        define(initializer.name, graph_.constant(weight->second), true);
      });
    }
    for (const std::string_view name : graph.sparse_initializers)
      attempt("initializer", name, {}, [] { refuse("sparse tensor type"); });
  }

  void add_nodes(const std::vector<const proto::Node*>& nodes) {
    for (const proto::Node* node : nodes) {
      const std::string domain = node->domain.empty() ? "" : fmt::format("{}.", node->domain);
      attempt("node", label(*node), quote_unless_identifier(domain + std::string(node->op_type)),
              [&] { add_node(*node); });
    }
  }

  // The subgraph has a scope of its own, which starts with the values that `owner` captures.
  std::vector<GraphTensor> add_subgraph(const proto::Graph& graph, const proto::Node& owner) {
    const std::vector<const proto::Node*> order = order_nodes(graph, owner.captures);
    Values scope;
    for (const std::string_view name : owner.captures) {
      if (const auto found = values_.find(name); found != values_.end()) scope.insert(*found);
    }
    values_.swap(scope);
    add_initializers(graph);  // what these two throw ends the import
    add_nodes(order);
    values_.swap(scope);
    state().origin = to_origin(label(owner));
    std::vector<GraphTensor> outputs;
    for (const proto::ValueInfo& output : graph.outputs) {
      const auto found = scope.find(output.name);
      if (found == scope.end()) throw Postponed({});
      outputs.push_back(found->second);
    }
    return outputs;
  }

  void add_node(const proto::Node& node) {
    if (node.op_type.empty()) reject("it has no operator");
    if (!node.domain.empty()) refuse("");
    const auto opset = model_.opsets.find("");
    if (opset == model_.opsets.end()) reject("the model gives no opset for the standard operators");
    const Operator& op = find_operator(node.op_type, opset->second);

    std::vector<std::optional<GraphTensor>> inputs;
    bool buildable = true;
    for (const std::string_view name : node.inputs) {
      const auto found = name.empty() ? values_.end() : values_.find(name);
      inputs.push_back(found == values_.end() ? std::nullopt : std::optional(found->second));
      buildable = buildable && (name.empty() || inputs.back());
    }
    const auto is_from_weights = [&](const std::optional<GraphTensor>& input) {
      return input && from_weights_.contains(state().value_of(*input, {}));
    };
    const bool from_weights = node.op_type == "Constant" || std::ranges::any_of(inputs, is_from_weights);
    const auto inline_graph = [&](const proto::Graph& graph) { return add_subgraph(graph, node); };
    Call call({graph_, *known_, tensors_, inline_graph}, node, static_cast<int>(opset->second),
              std::move(inputs));
    if (!buildable) {
      if (node.op_type == "Cast") to_dtype(call.required_integer("to"));  // where most dtypes enter
      return;
    }
    const Results results = op.import(call);
    call.check_all_read();
    for (int i = 0; i < call.output_count(); ++i) {
      if (!call.wants_output(i)) continue;
      if (i >= std::ssize(results.tensors)) refuse("output {}", i);
      const bool kept = from_weights || is_from_weights(results.tensors[i]);  // as an If's may be
      define(node.outputs[i], simplest_form(results.tensors[i], kept), kept);
    }
  }

  void add_output(const proto::ValueInfo& output) {
    const bool typed = output.data_type != 0 || !output.other_kind.empty();
    const std::optional<DType> dtype = typed ? std::optional(declared_dtype(output)) : std::nullopt;
    const auto found = values_.find(output.name);
    if (found == values_.end()) return;
    if (dtype && dtype != found->second.dtype())
      reject("it is declared as {}, but the graph computes {}", *dtype, found->second.type());
    state().graph.add_output(std::string(output.name), state().value_of(found->second, {}));
  }

  static void check_shape(const Shape& shape) {
    if (shape.size() > most_axes) refuse("more than {} axes", most_axes);
    if (!std::ranges::all_of(shape, is_manageable)) refuse("a size too involved to keep symbolic");
  }

  void define(std::string_view name, const GraphTensor& tensor, bool from_weights) {
    check_shape(tensor.shape());
    if (from_weights && is_float(tensor.dtype())) from_weights_.insert(state().value_of(tensor, {}));
    values_.insert_or_assign(name, tensor.named(std::string(name)));
  }

  // An unnamed node with `tensor`'s value. A known value is stated afresh, so the nodes that computed it die,
  // unless a weight's gradient may flow through them.
  GraphTensor simplest_form(const GraphTensor& tensor, bool from_weights) {
    const ir::Value value = state().value_of(tensor, {});
    const ir::Node& node = graph_.ir()[value];
    const Known* known = from_weights && is_float(tensor.dtype()) ? nullptr : known_->find(value);
    if (known == nullptr)
      return node.name.empty() ? tensor : make_op(ir::Reshape{tensor.shape()}, {tensor}, {});
    if (const auto* numbers = std::get_if<Tensor>(known))
      return node.is<ir::Constant>() && node.name.empty() ? tensor : graph_.constant(*numbers);
    const auto& dims = std::get<std::vector<Dim>>(*known);
    if (dims.size() == 1) return reshape(graph_.dim_value(dims[0], tensor.dtype()), tensor.shape());
    return reshape(dim_vector(graph_, dims, tensor.dtype()), tensor.shape());
  }

  const proto::Model& model_;
  TensorReader& tensors_;
  const LoadOptions& options_;
  std::vector<proto::ValueInfo> inputs_;
  std::vector<const proto::Node*> order_;
  std::unordered_map<const proto::Tensor*, Tensor> weights_;
  NamedTensors pinned_;
  Refusals refusals_;

  // Of the current walk.
  Graph graph_;
  std::optional<KnownValues> known_;
  Values values_;
  std::set<ir::Value> from_weights_;           // floats that the model states, or computes from such
  std::map<std::string, std::string> needed_;  // inputs to pin, with the first place that needs each
};

}  // namespace

Graph import_model(const proto::Model& model, TensorReader& tensors, const LoadOptions& options) {
  return Importer(model, tensors, options).run();
}

}  // namespace sinter::onnx
