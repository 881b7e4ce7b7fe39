#include <unordered_set>

#include <fmt/ranges.h>

#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/text/number.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::text {
namespace {

using ir::Value;

// The inputs, then operands before users, depth first from each output and then from each dead node.
std::vector<Value> canonical_order(const ir::Graph& graph) {
  std::vector<Value> roots = graph.inputs();
  for (const ir::Output& output : graph.outputs()) roots.push_back(output.value);
  for (const Value value : graph.values()) roots.push_back(value);

  std::vector<Value> order;
  ir::ValueMap<bool> placed(graph);
  ir::ValueMap<std::size_t> next_operand(graph);
  const ir::SizeSources sources(graph);
  std::vector<Value> path;
  for (const Value root : roots) {
    if (!placed[root]) path.push_back(root);
    while (!path.empty()) {
      const Value value = path.back();
      if (next_operand[value] < graph[value].operands.size()) {
        const Value operand = graph[value].input(next_operand[value]++);
        if (!placed[operand]) path.push_back(operand);
        continue;
      }
      const std::vector<Value> needed = sources.of(graph[value]);
      if (const auto late = std::ranges::find_if(needed, [&](Value source) { return !placed[source]; });
          late != needed.end()) {
        path.push_back(*late);
        continue;
      }
      placed[value] = true;
      order.push_back(value);
      path.pop_back();
    }
  }
  return order;
}

// An attribute's value.
struct FieldText {
  const PrintOptions& options;

  template <typename T>
    requires std::is_arithmetic_v<T>
  std::string operator()(const T* number) const {
    return format_number(dtype_of<T>(), reinterpret_cast<const std::byte*>(number));
  }
  std::string operator()(const DType* dtype) const { return std::string(to_string(*dtype)); }
  std::string operator()(const Dim* dim) const { return to_string(*dim); }
  std::string operator()(const Shape* shape) const { return to_string(*shape); }
  std::string operator()(const TensorType* type) const { return to_string(*type); }
  std::string operator()(const std::vector<int>* list) const {
    return fmt::format("[{}]", fmt::join(*list, ","));
  }
  template <typename T>
  std::string operator()(const std::optional<T>* field) const {
    return *field ? (*this)(&**field) : "";
  }
  std::string operator()(const Tensor* tensor) const {
    return to_string(tensor->type()) + ' ' + values(*tensor);
  }

  std::string values(const Tensor& tensor) const {
    if (tensor.size() > options.inline_limit) {
      if (options.sink) return "from " + quote(options.sink(tensor));
      if (options.elide) return "...";
    }
    std::string text;
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      if (i > 0) text += ',';
      text += format_number(tensor.dtype(), &tensor.bytes()[i * size_of(tensor.dtype())]);
    }
    return tensor.rank() == 0 ? text : '[' + text + ']';
  }
};

// Each after a space.
std::string attributes_text(ir::Op op, const PrintOptions& options) {
  std::string text;
  for (const ir::Attribute& attribute : ir::attributes_of(op)) {
    const std::string value = std::visit(FieldText{options}, attribute.field);
    if (!value.empty())
      text += fmt::format(" {}{}{}", attribute.key, attribute.key.empty() ? "" : "=", value);
  }
  return text;
}

class Printer {
 public:
  Printer(const ir::Graph& graph, const PrintOptions& options)
      : graph_(graph), options_(options), labels_(graph) {
    for (const Value input : graph.inputs()) used_names_.insert(graph[input].name);
    for (const Value state : graph.state()) used_names_.insert(graph[state].name);
  }

  std::string print() && {
    text_ = fmt::format("sinter {}\n", format_version);
    print_symbols();
    // Before the nodes, so that these keep their order and reasons when the type rules require them again.
    print_requirements();
    for (const Value value : options_.canonical ? canonical_order(graph_) : graph_.values())
      print_node(value);
    print_outputs();
    return std::move(text_);
  }

 private:
  void print_symbols() {
    for (const Dim& symbol : all_symbols(graph_.signature())) {
      const Interval bounds = symbol.bounds();
      if (bounds == Interval{}) continue;
      text_ += fmt::format("dim {} {}..{}\n", symbol, bounds.low,
                           bounds.high == Interval::unbounded ? "" : std::to_string(bounds.high));
    }
  }

  void print_requirements() {
    std::vector<std::string> lines;
    for (Requirement requirement : graph_.requirements()) {
      const bool equality = requirement.relation == Requirement::Relation::equal;
      if (options_.canonical && equality && compare(requirement.left, requirement.right) < 0) {
        std::swap(requirement.left, requirement.right);
      }
      lines.push_back(fmt::format("require {} {} {}{}\n", requirement.left,
                                  equality ? "==" : "<=", requirement.right,
                                  options_.canonical ? "" : ' ' + quote(requirement.reason)));
    }
    if (options_.canonical) std::ranges::sort(lines);
    for (const std::string& line : lines) text_ += line;
  }

  void print_node(Value value) {
    const ir::Node& node = graph_[value];
    // A name labels one node only. Any other node goes by its id.
    const bool by_name = node.is<ir::Input>() ||
                         (!options_.canonical && !node.name.empty() && used_names_.insert(node.name).second);
    const std::int64_t id = options_.canonical ? next_id_ : node.id;
    labels_[value] = by_name ? quote_unless_identifier(node.name) : fmt::format("%{}", id);

    text_ += fmt::format("{} = {}", labels_[value], ir::name_of(node.op));
    for (const Value operand : node.operands) text_ += ' ' + labels_[operand];
    text_ += attributes_text(node.op, options_);
    if (!options_.canonical) print_annotations(node, by_name);
    text_ += '\n';
    next_id_ = std::max(next_id_, id + 1);
  }

  void print_annotations(const ir::Node& node, bool by_name) {
    if (by_name && node.id != next_id_) text_ += fmt::format(" @id={}", node.id);
    if (!by_name && !node.name.empty()) text_ += " @name=" + quote_unless_identifier(node.name);
    for (const std::string& origin : node.origins) text_ += " @from=" + quote(origin);
    if (!node.operands.empty()) text_ += fmt::format("  # {}", node.type);
  }

  void print_outputs() {
    std::vector<std::string> items;
    for (const ir::Output& effect : graph_.outputs(ir::Output::Role::effect))
      text_ += fmt::format("effect {}\n", labels_[effect.value]);
    for (const auto& [name, value, role] : graph_.outputs(ir::Output::Role::update))
      text_ += fmt::format("update {} = {}\n", quote_unless_identifier(name), labels_[value]);
    for (const auto& [name, value, role] : graph_.outputs(ir::Output::Role::result)) {
      const bool implied = options_.canonical || name == graph_[value].name;
      items.push_back(implied ? labels_[value] : quote_unless_identifier(name) + '=' + labels_[value]);
    }
    text_ += fmt::format("return{}{}\n", items.empty() ? "" : " ", fmt::join(items, ", "));
  }

  const ir::Graph& graph_;
  const PrintOptions& options_;
  ir::ValueMap<std::string> labels_;
  std::unordered_set<std::string_view> used_names_;
  std::int64_t next_id_ = 0;  // what the parser gives a node that states no id
  std::string text_;
};

}  // namespace

std::string print(const ir::Graph& graph, const PrintOptions& options) {
  return Printer(graph, options).print();
}

std::string print_attributes(const ir::Op& op) { return attributes_text(op, {}); }

}  // namespace sinter::text
