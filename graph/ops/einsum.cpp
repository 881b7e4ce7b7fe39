// Einstein summation, as diagonals, sums, permutes and matrix products.
#include <map>
#include <numeric>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

// A letter's code. The axes that `...` stands for are ..., -2, -1, so that they line up from the right, and
// sort before the letters.
using Label = int;
using Labels = std::vector<Label>;

constexpr std::string_view ellipsis = "...";

// What a symbolic size counts as when the order of the products is chosen.
constexpr double typical_size = 128;

bool has(const Labels& labels, Label label) { return std::ranges::count(labels, label) > 0; }

int position_of(const Labels& labels, Label label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

std::vector<int> positions_of(const Labels& labels, const Labels& wanted) {
  std::vector<int> positions;
  positions.reserve(wanted.size());
  for (const Label label : wanted) positions.push_back(position_of(labels, label));
  return positions;
}

Labels common(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](Label label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](Label label) { return has(others, label); });
  return labels;
}

Labels joined(Labels labels, const Labels& more) {
  for (const Label label : more) {
    if (!has(labels, label)) labels.push_back(label);
  }
  return labels;
}

std::string spell(Label label) {
  return fmt::format("'{}'", label < 0 ? std::string(ellipsis) : std::string(1, static_cast<char>(label)));
}

// One operand's part of the equation, or the output's.
struct Subscripts {
  Labels letters;
  std::optional<int> ellipsis_at;

  Labels labels(int ellipsis_axes) const {
    Labels all = letters;
    for (int axis = 1; axis <= ellipsis_axes; ++axis)
      all.insert(all.begin() + ellipsis_at.value_or(0), -axis);
    return all;
  }
};

Subscripts parse_subscripts(std::string_view text, const ir::Inference& check) {
  Subscripts subscripts;
  while (!text.empty()) {
    const char next = text.front();
    if (text.starts_with(ellipsis)) {
      if (subscripts.ellipsis_at) check.fail(ErrorCode::invalid_argument, "one term has '...' twice");
      subscripts.ellipsis_at = static_cast<int>(subscripts.letters.size());
      text.remove_prefix(ellipsis.size());
      continue;
    }
    if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      subscripts.letters.push_back(next);
    } else if (next != ' ') {
      check.fail(ErrorCode::invalid_argument, fmt::format("expected a letter or '...' at '{}'", text));
    }
    text.remove_prefix(1);
  }
  return subscripts;
}

std::vector<Labels> parse_inputs(std::string_view text, const ir::Inference& check) {
  if (const auto terms = std::ranges::count(text, ',') + 1; terms != std::ssize(check.operands())) {
    check.fail(ErrorCode::invalid_argument,
               fmt::format("the equation is for {} operand(s), not {}", terms, check.operands().size()));
  }
  std::vector<Labels> inputs;
  inputs.reserve(check.operands().size());
  for (const TensorType& type : check.operands()) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    const Subscripts subscripts = parse_subscripts(term, check);
    const int unlabelled = type.rank() - static_cast<int>(subscripts.letters.size());
    if (unlabelled < 0 || (unlabelled > 0 && !subscripts.ellipsis_at))
      check.fail(ErrorCode::shape_mismatch, fmt::format("'{}' does not fit the axes of {}", term, type));
    inputs.push_back(subscripts.labels(unlabelled));
  }
  return inputs;
}

// Without an arrow, the output has the ellipsis and then, in order, the letters that occur once.
Labels parse_output(std::optional<std::string_view> text, const std::vector<Labels>& inputs,
                    const ir::Inference& check) {
  std::map<Label, int> counts;
  for (const Labels& input : inputs) {
    for (const Label label : input) ++counts[label];
  }
  if (!text) {
    Labels output;
    for (const auto& [label, count] : counts) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    return output;
  }
  const Subscripts subscripts = parse_subscripts(*text, check);
  for (const Label letter : subscripts.letters) {
    if (!counts.contains(letter))
      check.fail(ErrorCode::invalid_argument, fmt::format("the output's {} is in no operand", spell(letter)));
    if (std::ranges::count(subscripts.letters, letter) > 1)
      check.fail(ErrorCode::invalid_argument, fmt::format("the output has {} twice", spell(letter)));
  }
  const int ellipsis_axes = static_cast<int>(std::distance(counts.begin(), counts.lower_bound(0)));
  if (ellipsis_axes > 0 && !subscripts.ellipsis_at)
    check.fail(ErrorCode::invalid_argument, "the output lacks the operands' '...'");
  return subscripts.labels(ellipsis_axes);
}

// A literal 1 stretches to another operand's size, but not to another of its own operand's.
std::map<Label, Dim> unify_sizes(const std::vector<Labels>& inputs, ir::Inference& check) {
  std::map<Label, Dim> sizes;
  for (std::size_t operand = 0; operand < inputs.size(); ++operand) {
    const Shape& shape = check[operand].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Label label = inputs[operand][axis];
      const std::string problem = fmt::format("the sizes of {} differ", spell(label));
      const Dim own = check.unify(shape[position_of(inputs[operand], label)], shape[axis], problem);
      Dim& size = sizes.try_emplace(label, 1).first->second;
      if (own != 1) size = size == 1 ? own : check.unify(size, own, problem);
    }
  }
  return sizes;
}

// A tensor with a label for each axis.
struct Term {
  GraphTensor tensor;
  Labels labels;
};

// Multiplies the terms two at a time, and sums over each label as soon as nothing else has it.
class Contraction {
 public:
  Contraction(std::map<Label, Dim> sizes, Labels output, Location location)
      : sizes_(std::move(sizes)), output_(std::move(output)), location_(location) {}

  void add(const Term& term) { terms_.push_back(with_distinct_labels(with_common_sizes(term))); }

  GraphTensor finish() && {
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      const Term a = terms_[first];
      const Term b = terms_[second];
      terms_.erase(terms_.begin() + second);
      terms_.erase(terms_.begin() + first);
      Term product = multiply(a, b);
      terms_.insert(terms_.begin() + first, std::move(product));
    }
    const Term total = summed_to(terms_.front(), output_);
    return arranged(total, output_, shape_of(output_));
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    shape.reserve(labels.size());
    for (const Label label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  // Drops the axes of size 1, along which the term is constant, and respells the sizes of the rest.
  Term with_common_sizes(const Term& term) const {
    Labels kept;
    for (int axis = 0; axis < term.tensor.rank(); ++axis) {
      if (term.tensor.shape()[axis] != 1) kept.push_back(term.labels[axis]);
    }
    return {broadcast_to(squeeze(term.tensor, location_), shape_of(kept), location_), kept};
  }

  void move_to_back(Term& term, int axis) const {
    std::vector<int> axes(term.labels.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::rotate(axes.begin() + axis, axes.begin() + axis + 1, axes.end());
    std::ranges::rotate(term.labels.begin() + axis, term.labels.begin() + axis + 1, term.labels.end());
    term.tensor = permute(term.tensor, std::move(axes), location_);
  }

  // A repeated label picks a diagonal.
  Term with_distinct_labels(Term term) const {
    for (const Label label : Labels(term.labels)) {
      while (std::ranges::count(term.labels, label) > 1) {
        move_to_back(term, position_of(term.labels, label));
        move_to_back(term, position_of(term.labels, label));
        term.tensor = diagonal(term.tensor, 0, location_);
        term.labels.pop_back();
      }
    }
    return term;
  }

  Term summed_to(const Term& term, const Labels& kept) const {
    const std::vector<int> axes = positions_of(term.labels, without(term.labels, kept));
    return {axes.empty() ? term.tensor : sum(term.tensor, axes, false, location_), common(term.labels, kept)};
  }

  // The term's axes in the order that they have in `order`, reshaped.
  GraphTensor arranged(const Term& term, const Labels& order, Shape shape) const {
    const std::vector<int> axes = positions_of(term.labels, common(order, term.labels));
    const bool in_order = std::ranges::is_sorted(axes);
    return reshape(in_order ? term.tensor : permute(term.tensor, axes, location_), std::move(shape),
                   location_);
  }

  // With a size of 1 for each of `labels` that the term lacks.
  GraphTensor spread(const Term& term, const Labels& labels) const {
    Shape shape = shape_of(labels);
    for (const Label label : without(labels, term.labels)) shape[position_of(labels, label)] = 1;
    return arranged(term, labels, std::move(shape));
  }

  GraphTensor as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                          const Labels& columns) const {
    Shape shape = shape_of(batch);
    shape.insert(shape.end(), {element_count(shape_of(rows)), element_count(shape_of(columns))});
    return arranged(term, joined(joined(batch, rows), columns), std::move(shape));
  }

  // For two terms that have been taken out of `terms_`.
  Term multiply(const Term& first, const Term& second) const {
    Labels needed = output_;
    for (const Term& other : terms_) needed = joined(std::move(needed), other.labels);
    Term a = summed_to(first, joined(needed, second.labels));
    Term b = summed_to(second, joined(needed, first.labels));

    const Labels inner = without(a.labels, needed);
    if (inner.empty()) {
      const Labels labels = common(needed, joined(a.labels, b.labels));
      const Operand left(spread(a, labels), location_);
      return {left * spread(b, labels), labels};
    }
    // A matmul stores its result fastest along the right operand's own axes.
    if (!output_.empty() && has(without(a.labels, b.labels), output_.back())) std::swap(a, b);
    const Labels batch = without(common(a.labels, b.labels), inner);
    const Labels rows = without(a.labels, b.labels);
    const Labels columns = without(b.labels, a.labels);
    const Labels labels = joined(joined(batch, rows), columns);
    const GraphTensor left = as_matrices(a, batch, rows, inner);
    const GraphTensor product = matmul(left, as_matrices(b, batch, inner, columns), location_);
    return {reshape(product, shape_of(labels), location_), labels};
  }

  // The two terms whose product takes the fewest multiplications.
  std::pair<int, int> cheapest_pair() const {
    std::pair best(0, 1);
    double least = std::numeric_limits<double>::infinity();
    for (int first = 0; first < std::ssize(terms_); ++first) {
      for (int second = first + 1; second < std::ssize(terms_); ++second) {
        double work = 1;
        for (const Dim& size : shape_of(joined(terms_[first].labels, terms_[second].labels)))
          work *= size.is_static() ? static_cast<double>(size.value()) : typical_size;
        if (work >= least) continue;
        least = work;
        best = {first, second};
      }
    }
    return best;
  }

  std::map<Label, Dim> sizes_;
  Labels output_;
  Location location_;
  std::vector<Term> terms_;
};

}  // namespace

GraphTensor einsum(std::string_view equation, const std::vector<GraphTensor>& operands, Location location) {
  const std::string name = fmt::format("einsum '{}'", equation);
  if (operands.empty()) {
    fail(ErrorCode::invalid_argument, "{}: there are no operands ({}:{})", name, location.file_name(),
         location.line());
  }
  GraphState& state = GraphState::of(operands.front());
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const GraphTensor& operand : operands)
    types.push_back(state.graph.type(state.value_of(operand, location)));
  ir::Inference check(name, std::move(types), state.place(location));
  if (check.common_dtype() == DType::boolean)
    check.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");

  const std::size_t arrow = equation.find("->");
  const std::vector<Labels> inputs = parse_inputs(equation.substr(0, arrow), check);
  Labels output =
      parse_output(arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)),
                   inputs, check);
  Contraction contraction(unify_sizes(inputs, check), std::move(output), location);
  for (Requirement& requirement : check.take_requirements()) state.graph.require(std::move(requirement));
  for (std::size_t i = 0; i < operands.size(); ++i) contraction.add({operands[i], inputs[i]});
  return std::move(contraction).finish();
}

}  // namespace sinter
