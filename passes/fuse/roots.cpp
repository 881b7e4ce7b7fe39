#include "sinter/passes/fuse/roots.hpp"

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/passes/fuse/host.hpp"

namespace sinter::fusion {
namespace {

// Nodes in one root's expression. It bounds both the size of a kernel and the depth of recursion over it.
constexpr int largest_expression = 48;
// Reshapes on one path through an expression. Each can multiply the size of an index by the tensor's rank.
constexpr int most_nested_reshapes = 3;
// Instructions that an element may cost and still be recomputed for each use under a broadcast.
constexpr int cheap_to_repeat = 2;
// The same for an expression that reads no memory, such as a causal mask: recomputing it saves a load as
// well.
constexpr int cheap_without_memory = 8;

// A node together with the operands that are computed in line.
struct Expression {
  int nodes = 0;
  int cost = 0;
  int reshapes = 0;
  bool reads_memory = false;
};

bool is_contraction(const ir::Node& node) {
  return node.is<ir::MatMul>() || node.is<ir::Conv>() || node.is<ir::Attention>();
}

bool is_first_layer(const ir::Graph& graph, const ir::Node& conv) {
  constexpr int most_colours = 4;
  return conv.as<ir::Conv>()->groups == 1 && graph[conv.input(1)].is<ir::Constant>() &&
         provably_at_most(graph.type(conv.input(0)).shape.back(), most_colours);
}

bool moves_axes(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is<ir::Reshape>()) return false;
  Shape from = graph.type(node.input(0)).shape;
  Shape to = node.type.shape;
  std::erase(from, Dim(1));
  std::erase(to, Dim(1));
  return from != to;
}

// Whether `node` reads some elements of operand `slot` more than once.
bool rereads(const ir::Graph& graph, const ir::Node& node, std::size_t slot) {
  if (is_contraction(node) || (gather_axis(node) && slot == 0)) return true;
  if (node.is<ir::Pad>() || node.is<ir::Scatter>()) return slot == 1;
  if (const auto* windows = node.as<ir::Windows>())
    return !provably_at_most((windows->size - 1) * windows->dilation + 1, windows->stride);
  const bool stretches = node.is<ir::Elementwise>() || node.is<ir::Broadcast>() || node.is<ir::Gather>();
  if (!stretches) return false;
  const auto long_axes = [](const Shape& shape) {
    return std::ssize(shape) - std::ranges::count(shape, Dim(1));
  };
  return long_axes(graph.type(node.input(slot)).shape) < long_axes(node.type.shape);
}

// Each node's users, seeing through views: a view is only index arithmetic in whoever uses it.
ir::ValueMap<int> count_uses(const ir::Graph& graph) {
  ir::ValueMap<int> uses(graph);
  ir::ValueMap<bool> is_output(graph);
  for (const ir::Output& output : graph.outputs()) is_output[output.value] = true;
  for (std::size_t i = graph.size(); i-- > 0;) {
    const auto value = static_cast<ir::Value>(i);
    const ir::Node& node = graph[value];
    const int weight = is_view(node.op) && !is_output[value] ? uses[value] : 1;
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const bool repeated =
          node.is<ir::Elementwise>() && slot > 0 && node.input(slot) == node.input(slot - 1);
      if (!repeated) uses[node.input(slot)] += weight;
    }
  }
  return uses;
}

class RootChooser {
 public:
  RootChooser(Plan& plan, Decisions* decisions)
      : plan_(plan), decisions_(decisions), graph_(plan.graph), expressions_(graph_) {}

  void run() {
    for (const ir::Output& output : graph_.outputs()) mark(output.value, "it is an output");
    for (const ir::Value value : graph_.values()) {
      const ir::Node& node = graph_[value];
      if (node.is<ir::Input>() || node.is<ir::Constant>()) continue;
      for (std::size_t slot = 0; slot < node.operands.size(); ++slot) settle_operand(node, slot);
      if (is_for_host(node)) {
        for (const ir::Value operand : read_by_host(node)) make_root(operand, "the host reads it");
        mark(value, "the run stops for it");
        continue;
      }
      keep_within_limits(value);
      const bool shared = plan_.uses[value] > 1 && !is_view(node.op) && !is_free(expressions_[value]);
      if (is_contraction(node) || node.is<ir::Reduce>() || line_axis(node))
        mark(value, "it needs loops of its own");
      if (shared) mark(value, "it has several users");
    }
  }

 private:
  static bool is_free(const Expression& expression) {
    return !expression.reads_memory && expression.cost <= cheap_without_memory &&
           expression.nodes <= 2 * cheap_without_memory;
  }

  Expression expression_of(ir::Value value) const {
    return plan_.in_memory(value) ? Expression{.reads_memory = true} : expressions_[value];
  }

  void mark(ir::Value value, std::string_view reason) {
    plan_.is_root[value] = true;
    if (decisions_ != nullptr) decisions_->roots.emplace(value, reason);
  }

  // Only a node with work of its own can be a root.
  void make_root(ir::Value value, std::string_view reason) {
    if (expression_of(value).nodes > 0) mark(value, reason);
  }

  void settle_operand(const ir::Node& node, std::size_t slot) {
    if (!rereads(graph_, node, slot)) return;
    const ir::Value operand = node.input(slot);
    const Index counters = counters_over(graph_.type(operand).shape);
    const auto [base, index] = resolve_views(plan_, operand, counters);
    // A register tile reads its matrices with plain strides, and has no time to spare for arithmetic.
    const bool is_matrix = is_contraction(node) && slot < 3;
    if (is_matrix) {
      make_root(base, "a matmul, a convolution or attention reads each of its elements many times");
      const Dim offset = linearize(index, graph_.type(base).shape);
      const bool strided = std::ranges::all_of(std::span(counters).last(2), [&](const Dim& counter) {
        return counter.is_static() || stride_of(offset, *counter.symbol_name()).has_value();
      });
      // A convolution reads each element many times, which repays a copy into the order that it reads them
      // in. But a picture's few channels would not fill that copy's vectors.
      const bool ordered = offset == linearize(counters, graph_.type(operand).shape);
      const bool needs_order = node.is<ir::Conv>() && (slot != 0 || !is_first_layer(graph_, node));
      if (needs_order ? !ordered : !strided)
        make_root(operand, "its user needs it copied into another order");
      return;
    }
    const ir::Value source = is_contraction(node) ? base : under_pads(base);
    const Expression expression = expression_of(source);
    if (!is_free(expression) && (is_contraction(node) || expression.cost > cheap_to_repeat))
      make_root(source, "its user reads each element many times, and it costs too much to repeat");
  }

  // A pad is cheap to repeat, and its operand can be stored by the kernel that feeds it.
  ir::Value under_pads(ir::Value value) const {
    while (graph_[value].is<ir::Pad>() && !plan_.is_root[value]) {
      const ir::Value operand = graph_[value].input(0);
      value = resolve_views(plan_, operand, counters_over(graph_.type(operand).shape)).first;
    }
    return value;
  }

  Expression measure(const ir::Node& node) const {
    Expression whole{.nodes = node.is<ir::Concat>() ? static_cast<int>(node.operands.size()) : 1,
                     .cost = element_cost(node)};
    for (const ir::Value operand : node.operands) {
      const Expression part = expression_of(operand);
      whole.nodes += part.nodes;
      whole.cost += part.cost;
      whole.reshapes = std::max(whole.reshapes, part.reshapes);
      whole.reads_memory |= part.reads_memory;
    }
    if (moves_axes(graph_, node)) ++whole.reshapes;
    return whole;
  }

  void keep_within_limits(ir::Value value) {
    const ir::Node& node = graph_[value];
    expressions_[value] = measure(node);
    if (expressions_[value].nodes <= largest_expression &&
        expressions_[value].reshapes <= most_nested_reshapes)
      return;
    for (const ir::Value operand : node.operands) {
      if (expression_of(operand).nodes > 1) make_root(operand, "its user's expression would grow too large");
    }
    expressions_[value] = measure(node);
  }

  Plan& plan_;
  Decisions* decisions_;
  const ir::Graph& graph_;
  ir::ValueMap<Expression> expressions_;
};

}  // namespace

void choose_roots(Plan& plan, Decisions* decisions) {
  plan.uses = count_uses(plan.graph);
  plan.is_root = ir::ValueMap<bool>(plan.graph);
  RootChooser(plan, decisions).run();
}

void make_every_node_a_root(Plan& plan) {
  plan.uses = count_uses(plan.graph);
  plan.is_root = ir::ValueMap<bool>(plan.graph);
  for (const ir::Value value : plan.graph.values()) {
    plan.is_root[value] = !plan.graph[value].is<ir::Input>() && !plan.graph[value].is<ir::Constant>();
  }
}

}  // namespace sinter::fusion
