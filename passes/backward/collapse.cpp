// Chains whose gradient collapses: functions that undo each other, and views that merge.
#include "sinter/passes/backward/rules.hpp"

namespace sinter::passes::backward {
namespace {

// Keeps the search linear in the graph's size. A longer chain collapses in pieces.
constexpr std::size_t longest_chain = 64;

enum class Link { neg, reciprocal, log, exp, permute, reshape };

std::optional<Link> link_of(const Forward& graph, const Node& node) {
  if (node.is(Function::neg)) return Link::neg;
  if (node.is(Function::div) && graph.is_number(node.input(0), 1)) return Link::reciprocal;
  if (node.is(Function::log)) return Link::log;
  if (node.is(Function::exp)) return Link::exp;
  if (node.is<ir::Permute>()) return Link::permute;
  if (node.is<ir::Reshape>()) return Link::reshape;
  return std::nullopt;
}

// What is left of a chain as it is walked from its end. Functions and views commute, so they cancel apart.
class Remainder {
 public:
  // Returns whether the link has cancelled or merged with the one before.
  bool add(Link link, const Node& node, const Shape& operand) {
    if (link == Link::permute) return add_permute(node.as<ir::Permute>()->axes);
    if (link == Link::reshape) return add_reshape(node.type.shape, operand);
    const Link undoer = link == Link::exp ? Link::log : link;
    const bool cancels = link != Link::log && !functions_.empty() && functions_.back() == undoer;
    cancels ? functions_.pop_back() : functions_.push_back(link);
    return cancels;
  }

  bool is_only_views() const { return functions_.empty(); }

  GraphTensor apply_to(GraphTensor gradient) const {
    for (const View& view : views_)
      gradient = view.axes ? permute(gradient, *view.axes) : reshape(gradient, view.to);
    return gradient;
  }

 private:
  // A step of the gradient: a permute, or else a reshape.
  struct View {
    std::optional<std::vector<int>> axes;
    Shape from;
    Shape to;
  };

  bool add_permute(const std::vector<int>& forward) {
    const bool merges = !views_.empty() && views_.back().axes;
    std::vector<int> axes(forward.size());
    for (int i = 0; i < std::ssize(forward); ++i) axes[forward[i]] = merges ? (*views_.back().axes)[i] : i;
    if (merges) views_.pop_back();
    if (!std::ranges::is_sorted(axes)) views_.push_back({std::move(axes)});
    return merges;
  }

  bool add_reshape(const Shape& result, const Shape& operand) {
    const bool merges = !views_.empty() && !views_.back().axes;
    const Shape from = merges ? views_.back().from : result;
    if (merges) views_.pop_back();
    if (from != operand) views_.push_back({std::nullopt, from, operand});
    return merges;
  }

  std::vector<Link> functions_;
  std::vector<View> views_;
};

// The longest chain before `last` that comes down to views alone.
std::optional<Chain> collapse(Link outermost, const Forward& graph, Value last) {
  if (link_of(graph, graph[last]) != outermost) return std::nullopt;
  std::optional<Chain> best;
  std::vector<Value> inner;
  Remainder remainder;
  for (Value value = last; inner.size() < longest_chain;) {
    const std::optional<Link> link = link_of(graph, graph[value]);
    if (!link) break;
    const Value operand = graph[value].operands.back();
    if (remainder.add(*link, graph[value], graph[operand].type.shape) && remainder.is_only_views()) {
      if (best && std::ranges::any_of(inner, [&](Value each) { return graph.is_observed(each); })) break;
      best = {{operand}, inner, [remainder](const BackwardCall& call) {
                return InputGradients{remainder.apply_to(call.gradient)};
              }};
    }
    inner.push_back(value = operand);
  }
  return best;
}

}  // namespace

// Each is named after its outermost op. Any of the others may lie within or between.
std::vector<Rule> collapsing_rules() {
  return {
      {"neg-of-neg", std::bind_front(collapse, Link::neg)},
      {"reciprocal-of-reciprocal", std::bind_front(collapse, Link::reciprocal)},
      {"log-of-exp", std::bind_front(collapse, Link::log)},
      {"permute-of-permute", std::bind_front(collapse, Link::permute)},
      {"reshape-of-reshape", std::bind_front(collapse, Link::reshape)},
  };
}

}  // namespace sinter::passes::backward
