// Turns a user's row of the table, which names ops, into a rule.
#include <sstream>

#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/backward/rules.hpp"

namespace sinter::passes::backward {
namespace {

using Words = std::vector<std::string>;

Words words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool fits(const Node& node, const Words& wanted) {
  if (name_of(node.op) != wanted.front() || node.operands.empty()) return false;
  const Words actual = words_of(text::print_attributes(node.op));
  return std::all_of(wanted.begin() + 1, wanted.end(),
                     [&](const std::string& word) { return std::ranges::count(actual, word) > 0; });
}

// `links` ends with the op of `last`.
std::optional<Chain> match_links(const Forward& graph, Value last, std::span<const Words> links) {
  const Node& node = graph[last];
  if (!fits(node, links.back())) return std::nullopt;
  if (links.size() == 1) return Chain{node.operands};
  const std::size_t slots = node.is(Function::add) || node.is(Function::mul) ? 2 : 1;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    std::optional<Chain> chain = match_links(graph, node.input(slot), links.first(links.size() - 1));
    if (!chain) continue;
    chain->inner.push_back(node.input(slot));
    for (std::size_t other = 0; other < node.operands.size(); ++other) {
      if (other != slot) chain->inputs.push_back(node.input(other));
    }
    return chain;
  }
  return std::nullopt;
}

}  // namespace

Rule from_user(const BackwardRule& rule) {
  if (rule.name.empty() || rule.chain.empty() || !rule.backward)
    fail(ErrorCode::invalid_argument, "the backward rule '{}' needs a name, a chain and a backward",
         rule.name);
  const std::vector<ir::Op> ops = ir::all_ops();
  std::vector<Words> links;
  for (const std::string& entry : rule.chain) {
    const Words& link = links.emplace_back(words_of(entry));
    if (link.empty() || std::ranges::count(ops, link.front(), ir::name_of) == 0)
      fail(ErrorCode::invalid_argument, "the backward rule '{}' names no op in '{}'", rule.name, entry);
  }
  const auto checked = [rule](const BackwardCall& call) {
    InputGradients gradients = rule.backward(call);
    if (gradients.empty() || gradients.size() == call.inputs.size()) return gradients;
    fail(ErrorCode::invalid_argument, "it gave {} gradients for {} inputs", gradients.size(),
         call.inputs.size());
  };
  const auto match = [links, checked](const Forward& graph, Value last) {
    std::optional<Chain> chain = match_links(graph, last, links);
    if (chain) chain->backward = checked;
    return chain;
  };
  return {rule.name, match, rule.min_elements};
}

}  // namespace sinter::passes::backward
