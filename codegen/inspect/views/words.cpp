#include "sinter/codegen/inspect/views/words.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"

namespace sinter::inspection {

std::string with_unit(double amount, std::string_view unit) {
  constexpr std::array prefixes = {"", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  return fmt::format("{:.3g} {}{}", amount, prefixes.at(prefix), unit);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string formula(const Node& node, const NodeIndex& nodes) {
  std::string text = fmt::format("%{} = {}", node.id, node.op);
  for (const Id id : node.operands) {
    const Node* operand = nodes.find(id);
    text += operand != nullptr && is_scalar(*operand) ? ' ' + operand->attributes : fmt::format(" %{}", id);
  }
  const bool repeats_type = (node.op == "reshape" || node.op == "broadcast" || node.op == "cast");
  if (!node.attributes.empty() && !repeats_type) text += ' ' + node.attributes;
  return printable(text);
}

std::string provenance(const Node& node) {
  if (node.origins.empty()) return printable(node.name);
  std::string text = node.origins.front();
  if (node.origins.size() > 1) text += fmt::format(" and {} more", node.origins.size() - 1);
  // An exporter names a tensor after its node.
  const auto implies_name = [&](const std::string& origin) {
    return node.name == origin || node.name.starts_with(origin + "_output_");
  };
  if (!node.name.empty() && std::ranges::none_of(node.origins, implies_name)) text += ", as " + node.name;
  return printable(text);
}

std::string node_line(const Node& node, const NodeIndex& nodes) {
  const std::string comment = provenance(node);
  return fmt::format("{} : {}{}{}", formula(node, nodes), printable(node.type), comment.empty() ? "" : "  # ",
                     comment);
}

std::string kernel_heading(const Inspection& inspection, std::size_t number) {
  const Inspection::Kernel& kernel = inspection.kernels[number];
  std::string text = fmt::format("kernel {}: {}, {}, {}", number, printable(kernel.name),
                                 with_unit(kernel.flops, "FLOP"), with_unit(kernel.bytes, "B"));
  if (inspection.profile) text += fmt::format(", {:.3g} ms", inspection.profile->kernel_ms.at(number));
  return text;
}

std::string kernel_body(const Inspection::Kernel& kernel, std::span<const Id> ids, const NodeIndex& nodes,
                        const Ids& marked) {
  std::string text;
  std::string last;
  for (const Id id : ids) {
    const Node& node = nodes[id];
    const std::string comment = provenance(node);
    const bool is_new = std::exchange(last, comment) != comment && !comment.empty();
    text += fmt::format("{} {} {} : {}{}\n", marked.contains(id) ? '>' : ' ',
                        std::ranges::count(kernel.writes, id) > 0 ? "store" : "     ", formula(node, nodes),
                        printable(node.type), is_new ? "  # " + comment : "");
  }
  return text;
}

std::string rules_fired(const Pass& pass) {
  std::vector<std::string> rules;
  rules.reserve(pass.rules.size());
  for (const auto& [rule, count] : pass.rules) rules.push_back(fmt::format("{} x{}", rule, count));
  return printable(fmt::format("{}", fmt::join(rules, ", ")));
}

}  // namespace sinter::inspection
