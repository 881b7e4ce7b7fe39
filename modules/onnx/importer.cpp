#include "sinter/modules/onnx/importer.hpp"

#include <unordered_map>
#include <unordered_set>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/limits.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/cache.hpp"
#include "sinter/modules/onnx/functions.hpp"
#include "sinter/modules/onnx/input_types.hpp"
#include "sinter/modules/onnx/known_values.hpp"
#include "sinter/modules/onnx/node_order.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Enough places to find a feature by, in a model that uses it in every layer.
constexpr std::size_t places_shown = 8;

// Calls and unrolling copy one name of the file into any number of nodes, so each copy must be small.
constexpr std::size_t longest_copied_name = 256;

// What the nodes of one graph or function body can see.
struct Scope {
  const proto::Opsets* opsets = nullptr;
  std::string prefix;                           // of the names in a function: the nodes that called it
  std::vector<const proto::Function*> callers;  // outermost first
  std::unordered_map<std::string_view, GraphTensor> values;
  // Values that could not be built, but are known to depend on the inputs' elements.
  std::unordered_set<std::string_view> unbuilt_data;
};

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

// A name that is too long loses its middle, in whole UTF-8 characters.
std::string shortened(std::string_view name) {
  if (name.size() <= longest_copied_name) return std::string(name);
  constexpr std::string_view gap = "...";
  const auto continues = [&](std::size_t i) { return (static_cast<unsigned char>(name[i]) & 0xC0) == 0x80; };
  std::size_t head = (longest_copied_name - gap.size()) / 2;
  std::size_t tail = name.size() - head;
  while (head > 0 && continues(head)) --head;
  while (tail < name.size() && continues(tail)) ++tail;
  return fmt::format("{}{}{}", name.substr(0, head), gap, name.substr(tail));
}

// Errors print origins as they are, so one that could disturb a terminal is quoted.
std::string to_origin(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  return plain ? shortened(name) : quote(shortened(name));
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
        order_(order_nodes(model.graph)),
        too_many_inlined_(inlines_too_many_nodes(model, options)) {}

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

  std::string full_name(std::string_view name) const {
    return scope_.prefix.empty() ? std::string(name) : shortened(scope_.prefix + std::string(name));
  }

  void walk() {
    graph_ = Graph();
    known_.emplace(graph_.ir());
    scope_ = {.opsets = &model_.opsets};
    inlined_nodes_ = 0;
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
  void attempt(std::string_view kind, std::string_view own_name, const std::string& op, Step step) {
    const std::string name = full_name(own_name);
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
    std::vector<std::optional<Shape>> shapes = input_shapes(inputs_, options_, pinned_);
    if (options_.cache) fit_shapes_to_cache(model_.graph, inputs_, *options_.cache, shapes);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      attempt("input", inputs_[i].name, {}, [&] { add_input(inputs_[i], shapes[i]); });
  }

  void add_input(const proto::ValueInfo& input, const std::optional<Shape>& shape) {
    if (input.name.empty()) reject("it has no name");
    scope_.unbuilt_data.insert(input.name);
    const DType dtype = declared_dtype(input);
    if (!shape) refuse("an unknown rank");
    check_shape(*shape);
    ir::Input op{{dtype, *shape}};
    if (const auto value = pinned_.find(input.name); value != pinned_.end()) op.pinned = value->second;
    const ir::Value value =
        state().graph.add({.op = op, .origins = {state().origin}, .name = std::string(input.name)});
    scope_.values.emplace(input.name, op.pinned ? graph_.constant(*op.pinned) : state().handle(value));
  }

  void add_initializers(const proto::Graph& graph) {
    for (const proto::Tensor& initializer : graph.initializers) {
      attempt("initializer", initializer.name, {}, [&] {
        auto weight = weights_.find(initializer.message.data());
        if (weight == weights_.end())
          weight = weights_.emplace(initializer.message.data(), tensors_.read(initializer)).first;
        define(initializer.name, graph_.constant(weight->second), true);
      });
    }
    for (const std::string_view name : graph.sparse_initializers)
      attempt("initializer", name, {}, [] { refuse("sparse tensor type"); });
  }

  void add_nodes(const std::vector<const proto::Node*>& nodes) {
    for (const proto::Node* node : nodes) {
      attempt("node", label(*node), quote_unless_identifier(operator_name(*node)), [&] { add_node(*node); });
      if (!refusals_.empty()) note_unbuilt_data(*node);
    }
  }

  // This lets an If be refused even though a node before it has been.
  void note_unbuilt_data(const proto::Node& node) {
    const auto is_data = [&](std::string_view name) {
      const std::optional<GraphTensor> tensor = find_value(name);
      return tensor ? known_->find(state().value_of(*tensor, {})) == nullptr
                    : scope_.unbuilt_data.contains(name);
    };
    if (node.op_type == "Shape" || node.op_type == "Size") return;
    if (std::ranges::none_of(node.inputs, is_data) && std::ranges::none_of(node.captures, is_data)) return;
    for (const std::string_view name : node.outputs) {
      if (!name.empty() && !find_value(name)) scope_.unbuilt_data.insert(name);
    }
  }

  std::optional<GraphTensor> find_value(std::string_view name) const {
    const auto found = name.empty() ? scope_.values.end() : scope_.values.find(name);
    return found == scope_.values.end() ? std::nullopt : std::optional(found->second);
  }

  // Builds a subgraph or a function's body, for `owner`, in a scope of its own.
  std::vector<GraphTensor> add_body(const proto::Graph& graph, const std::vector<const proto::Node*>& order,
                                    Scope scope, const proto::Node& owner) {
    std::swap(scope_, scope);
    add_initializers(graph);  // what these two throw ends the import
    add_nodes(order);
    std::swap(scope_, scope);
    state().origin = to_origin(full_name(label(owner)));
    std::vector<GraphTensor> outputs;
    for (const proto::ValueInfo& output : graph.outputs) {
      const auto found = scope.values.find(output.name);
      if (found == scope.values.end()) throw Postponed({});
      outputs.push_back(found->second);
    }
    return outputs;
  }

  void pass_value(std::string_view name, Scope& scope, std::string_view inner_name) const {
    if (const std::optional<GraphTensor> value = find_value(name)) scope.values.emplace(inner_name, *value);
    if (scope_.unbuilt_data.contains(name)) scope.unbuilt_data.insert(inner_name);
  }

  std::vector<GraphTensor> add_subgraph(const proto::Graph& graph, const proto::Node& owner) {
    Scope scope{scope_.opsets, scope_.prefix, scope_.callers};
    for (const std::string_view name : owner.captures) pass_value(name, scope, name);
    return add_body(graph, order_nodes(graph, owner.captures), std::move(scope), owner);
  }

  std::vector<GraphTensor> add_call(const proto::Function& function, const proto::Node& caller) {
    if (std::ranges::count(scope_.callers, &function) > 0) reject("the function calls itself");
    if (scope_.callers.size() == deepest_call) refuse("calls nested more than {} deep", deepest_call);
    inlined_nodes_ += function.body.nodes.size() + 1;  // for what the count beforehand leaves out
    if (too_many_inlined_ || inlined_nodes_ > most_inlined_nodes)
      refuse("calls that make more than {} nodes", most_inlined_nodes);
    Scope scope{&function.opsets, full_name(label(caller)) + "/", scope_.callers};
    scope.callers.push_back(&function);
    const proto::Graph body = bind_body(function, caller);
    for (std::size_t i = 0; i < caller.inputs.size(); ++i)
      pass_value(caller.inputs[i], scope, function.body.inputs[i].name);
    return add_body(body, order_nodes(body), std::move(scope), caller);
  }

  // A function that does not give a domain's opset has the model's.
  std::optional<std::int64_t> find_opset(std::string_view domain) const {
    for (const proto::Opsets* opsets : {scope_.opsets, &model_.opsets}) {
      if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
    }
    return std::nullopt;
  }

  // Builds a node with the user's importer, or else with Sinter's.
  std::vector<GraphTensor> add_operator(const proto::Node& node, const OperatorImporter* own) {
    const std::optional<std::int64_t> opset = find_opset(node.domain);
    if (!opset && node.domain.empty()) reject("the model gives no opset for the standard operators");
    const Operator* op = own == nullptr ? &find_operator(operator_name(node), opset.value_or(1)) : nullptr;

    std::vector<std::optional<GraphTensor>> inputs;
    bool buildable = true;
    for (const std::string_view name : node.inputs) {
      inputs.push_back(find_value(name));
      buildable = buildable && (name.empty() || inputs.back());
    }
    const auto inline_graph = [&](const proto::Graph& graph) { return add_subgraph(graph, node); };
    Call call({graph_, *known_, tensors_, inline_graph}, node, static_cast<int>(opset.value_or(1)),
              std::move(inputs));
    if (!buildable) {
      if (node.op_type == "Cast" && op != nullptr)
        to_dtype(call.required_integer("to"));  // where most dtypes enter
      if (node.op_type == "If" && scope_.unbuilt_data.contains(node.inputs.front()))
        refuse_unknown_condition();
      throw Postponed({});
    }
    if (own != nullptr) return (*own)(graph_, call.read_all());
    Results results = op->import(call);
    call.check_all_read();
    return std::move(results.tensors);
  }

  void add_node(const proto::Node& node) {
    if (node.op_type.empty()) reject("it has no operator");
    const auto registered = options_.operators.find(operator_name(node));
    const OperatorImporter* own = registered == options_.operators.end() ? nullptr : &registered->second;
    const proto::Function* function = own == nullptr ? find_function(model_, node) : nullptr;
    const std::vector<GraphTensor> results =
        function == nullptr ? add_operator(node, own) : add_call(*function, node);
    const auto is_from_weights = [&](const std::optional<GraphTensor>& tensor) {
      return tensor && from_weights_.contains(state().value_of(*tensor, {}));
    };
    const bool from_weights =
        node.op_type == "Constant" || std::ranges::any_of(node.inputs, [&](std::string_view name) {
          return is_from_weights(find_value(name));
        });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) refuse("output {}", i);
      const bool kept = from_weights || is_from_weights(results[i]);  // as an If's may be
      define(node.outputs[i], simplest_form(results[i], kept), kept);
    }
  }

  void add_output(const proto::ValueInfo& output) {
    const bool typed = output.data_type != 0 || !output.other_kind.empty();
    const std::optional<DType> dtype = typed ? std::optional(declared_dtype(output)) : std::nullopt;
    const std::optional<GraphTensor> value = find_value(output.name);
    if (!value) return;
    if (dtype && dtype != value->dtype())
      reject("it is declared as {}, but the graph computes {}", *dtype, value->type());
    state().graph.add_output(std::string(output.name), state().value_of(*value, {}));
  }

  static void check_shape(const Shape& shape) {
    if (shape.size() > ir::most_axes) refuse("more than {} axes", ir::most_axes);
    if (!std::ranges::all_of(shape, is_manageable)) refuse("a size too involved to keep symbolic");
  }

  void define(std::string_view name, const GraphTensor& tensor, bool from_weights) {
    check_shape(tensor.shape());
    if (from_weights && is_float(tensor.dtype())) from_weights_.insert(state().value_of(tensor, {}));
    scope_.values.insert_or_assign(name, tensor.named(full_name(name)));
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
  bool too_many_inlined_;
  std::unordered_map<const void*, Tensor> weights_;  // by their place in the file
  NamedTensors pinned_;
  Refusals refusals_;

  // Of the current walk.
  Graph graph_;
  std::optional<KnownValues> known_;
  Scope scope_;
  std::size_t inlined_nodes_ = 0;
  std::set<ir::Value> from_weights_;           // floats that the model states, or computes from such
  std::map<std::string, std::string> needed_;  // inputs to pin, with the first place that needs each
};

}  // namespace

Graph import_model(const proto::Model& model, TensorReader& tensors, const LoadOptions& options) {
  for (const auto& [name, importer] : options.operators) {
    if (!importer) fail(ErrorCode::invalid_argument, "the importer for '{}' is empty", name);
  }
  Graph graph = Importer(model, tensors, options).run();
  return options.cache ? bind_cache(graph.ir(), *options.cache) : std::move(graph);
}

}  // namespace sinter::onnx
