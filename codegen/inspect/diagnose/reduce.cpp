// Cuts a small graph out of a large one. Every node's value is known, so any set of nodes is a graph: what
// they read from outside becomes an input. The set grows until it shows the fault, and then loses what it
// can.
#include <cmath>
#include <set>

#include "sinter/codegen/inspect/diagnose/search.hpp"
#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::diagnose {
namespace {

using ir::Value;
using Role = ir::Output::Role;

// Each test compiles and runs a graph, so shrinking gives up after this many.
constexpr int most_shrinking_tests = 100;

// Graph text cannot hold a callback.
bool can_be_cut_out(const ir::Node& node) {
  return !node.is<ir::Input>() && !node.is<ir::Constant>() && !node.is<ir::HostCall>();
}

class Cut {
 public:
  Cut(const Finding& finding, const NodeValues& values, std::span<const Value> nodes)
      : finding_(finding),
        whole_(finding.graph),
        values_(values),
        inside_(nodes.begin(), nodes.end()),
        part_(whole_.successor()) {}

  ir::Graph make() && {
    std::set<Value> unused = inside_;
    for (const ir::Output& update : whole_.outputs(Role::update)) {
      if (!inside_.contains(update.value)) continue;
      const Value state = *whole_.find_input(update.name);
      copies_[state] = part_.add(whole_[state]);
    }
    for (const Value value : inside_) {
      ir::Node node = whole_[value];
      for (Value& operand : node.operands) {
        unused.erase(operand);
        operand = copy_of(operand);
      }
      copies_[value] = part_.add(std::move(node));
    }
    add_outputs(std::move(unused));
    define_sizes();
    return std::move(part_);
  }

 private:
  Value copy_of(Value value) {
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    const ir::Node& node = whole_[value];
    if (node.is<ir::Constant>()) return copies_[value] = part_.add(node);
    const std::string name = node.name.empty() ? fmt::format("value_{}", node.id) : node.name;
    return copies_[value] = add_input(name, node.type, *values_.tensors[value]);
  }

  Value add_input(std::string name, TensorType type, Tensor value) {
    while (part_.find_input(name)) name += '_';
    return part_.add({.op = ir::Input{.type = std::move(type), .pinned = std::move(value)}, .name = name});
  }

  void add_outputs(std::set<Value> results) {
    if (inside_.contains(finding_.nodes.front())) results.insert(finding_.nodes.front());
    for (const ir::Output& output : whole_.outputs()) {
      if (!inside_.contains(output.value) || output.role != Role::result) continue;
      results.insert(output.value);
    }
    for (const ir::Output& update : whole_.outputs(Role::update)) {
      if (!inside_.contains(update.value)) continue;
      part_.add_output(update.name, copies_[update.value], Role::update);
      results.erase(update.value);
    }
    for (const Value value : results) {
      const ir::Node& node = whole_[value];
      part_.add_output(node.name.empty() ? fmt::format("value_{}", node.id) : node.name, copies_[value]);
    }
    if (finding_.in_gradient && inside_.contains(finding_.nodes.front()))
      add_gradients(finding_.nodes.front());
  }

  // The seed varies, since equal ones cancel in the gradient of a softmax or a norm.
  void add_gradients(Value result) {
    const std::vector<Value> inputs = part_.inputs();
    Tensor seed(DType::f64, values_.tensors[result]->extents());
    double position = 0;
    for (double& element : seed.mutable_data<double>()) element = std::cos(++position);
    const TensorType& type = whole_.type(result);
    const Value sweep =
        part_.add(ir::Backward{}, {copies_[result], add_input("seed", type, seed.cast(type.dtype))});
    for (const Value input : inputs) {
      if (is_float(part_.type(input).dtype))
        part_.add_output(part_[input].name + ".grad", part_.add(ir::Gradient{}, {sweep, input}));
    }
  }

  // Sizes stay symbolic, so that the compiler meets the same graph. An input with no elements gives their
  // values to those that are no other input's axis.
  void define_sizes() {
    std::vector<Dim> defined = all_symbols(part_.signature());
    Shape shape{0};
    for (const Value value : part_.values()) {
      for (const Dim& symbol : mentioned_symbols(part_[value])) {
        if (std::ranges::count(defined, symbol) > 0) continue;
        defined.push_back(symbol);
        shape.push_back(symbol);
      }
    }
    if (shape.size() > 1)
      add_input("sizes", {DType::u8, shape}, Tensor(DType::u8, evaluate(shape, values_.sizes)));
  }

  const Finding& finding_;
  const ir::Graph& whole_;
  const NodeValues& values_;
  std::set<Value> inside_;
  std::map<Value, Value> copies_;
  ir::Graph part_;
};

// Ever wider neighbourhoods of some nodes, along edges in both directions: a rule may look at a node's other
// users as well as at its operands.
class Neighbourhood {
 public:
  Neighbourhood(const ir::Graph& graph, const NodeValues& values, std::span<const Value> centre)
      : graph_(graph), neighbours_(graph), seen_(graph) {
    const ir::SizeSources sources(graph);
    for (const Value value : graph.values()) {
      if (!values.tensors[value]) continue;
      std::vector<Value> needed = sources.of(graph[value]);
      std::ranges::copy(graph[value].operands, std::back_inserter(needed));
      for (const Value operand : needed) {
        if (graph[operand].is<ir::Constant>()) continue;
        neighbours_[value].push_back(operand);
        neighbours_[operand].push_back(value);
      }
    }
    for (const Value value : centre) reach(value);
  }

  // The nearest first.
  const std::vector<Value>& nodes() const { return nodes_; }

  // Returns false if there was nothing more to reach.
  bool widen(std::size_t edges) {
    const std::size_t before = nodes_.size();
    for (; (edges > 0 || nodes_.size() == before) && !rim_.empty();
         edges -= std::min<std::size_t>(edges, 1)) {
      for (const Value value : std::exchange(rim_, {})) {
        for (const Value neighbour : neighbours_[value]) reach(neighbour);
      }
    }
    return nodes_.size() > before;
  }

 private:
  void reach(Value value) {
    if (seen_[value]) return;
    seen_[value] = true;
    rim_.push_back(value);
    if (can_be_cut_out(graph_[value])) nodes_.push_back(value);
  }

  const ir::Graph& graph_;
  ir::ValueMap<std::vector<Value>> neighbours_;
  ir::ValueMap<bool> seen_;
  std::vector<Value> rim_;
  std::vector<Value> nodes_;
};

using NodeTest = std::function<bool(std::span<const Value>)>;

// Drops ever shorter stretches, the farthest first, wherever the rest still passes.
std::vector<Value> shrink(std::vector<Value> nodes, const NodeTest& passes) {
  int tests = 0;
  for (std::size_t length = nodes.size(); length > 1;) {
    length = (length + 1) / 2;
    for (std::size_t end = nodes.size(); end > 0 && tests < most_shrinking_tests; ++tests) {
      const std::size_t begin = end - std::min(end, length);
      std::vector<Value> rest = nodes;
      rest.erase(rest.begin() + begin, rest.begin() + end);
      if (passes(rest)) nodes = std::move(rest);
      end = begin;
    }
  }
  return nodes;
}

}  // namespace

std::optional<ir::Graph> reduce(const Finding& finding, std::span<const Tensor> inputs,
                                const FaultTest& test) {
  if (finding.nodes.empty()) return std::nullopt;
  const NodeValues values(finding.graph, inputs);
  const NodeTest shows_fault = [&](std::span<const Value> nodes) {
    if (nodes.empty()) return false;
    try {
      const ir::Graph part = Cut(finding, values, nodes).make();
      std::vector<Tensor> pinned;
      for (const Value input : part.inputs()) pinned.push_back(*part[input].as<ir::Input>()->pinned);
      return test(part, pinned);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) throw;
      return false;  // these nodes make no valid graph, or show another fault than the one that is sought
    }
  };
  Neighbourhood near(finding.graph, values, finding.nodes);
  for (std::size_t radius = 0; !shows_fault(near.nodes());) {
    const std::size_t step = radius / 2 + 1;
    if (!near.widen(step)) return std::nullopt;
    radius += step;
  }
  return Cut(finding, values, shrink(near.nodes(), shows_fault)).make();
}

}  // namespace sinter::diagnose
