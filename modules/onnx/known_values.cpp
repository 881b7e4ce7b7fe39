#include "sinter/modules/onnx/known_values.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/modules/onnx/float_sizes.hpp"

namespace sinter::onnx {
namespace {

using Dims = std::vector<Dim>;
using ir::Function;

// Room for any shape, and for the pads of one; too little to turn a broadcast into a constant of any weight.
constexpr std::int64_t small_size = 64;
// Bounds the time and memory that a demanded value may take.
constexpr std::int64_t demanded_size = std::int64_t{1} << 20;
// Exporters' sizes have a handful of atoms.
constexpr int most_atoms = 256;
// The most that may be added to a symbol with no risk of overflow in a run.
constexpr std::int64_t largest_offset = std::int64_t{1} << 56;
// Strides and paddings lie well within these, which leave most of an f32's 24 bits to the size.
constexpr std::int64_t largest_float_term = 1 << 20;
constexpr std::int64_t largest_float_factor = 64;

bool take_atoms(const Dim& dim, int& budget) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (--budget < 0 || !take_atoms(atom->left, budget) || !take_atoms(atom->right, budget)) return false;
    }
  }
  return true;
}

// Truth is 0 or 1, which bounds settle where they can. Otherwise it stays an exact expression.
Dim is_at_most(const Dim& a, const Dim& b) { return min(max(b - a + 1, 0), 1); }

Dim is_equal(const Dim& a, const Dim& b) { return min(is_at_most(a, b), is_at_most(b, a)); }

// Dims divide by flooring, so each sign is divided apart.
std::optional<Dim> truncated_quotient(const Dim& a, const Dim& b) {
  const int sign = provably_at_most(0, b) ? 1 : -1;
  if (!provably_at_most(0, b * sign)) return std::nullopt;
  return (max(a, 0) / (b * sign) - max(-a, 0) / (b * sign)) * sign;
}

std::optional<Dim> apply_logic(Function function, const Dims& x) {
  switch (function) {
    case Function::bit_not: return 1 - x[0];
    case Function::bit_and: return min(x[0], x[1]);
    case Function::bit_or: return max(x[0], x[1]);
    case Function::bit_xor: return 1 - is_equal(x[0], x[1]);
    default: return std::nullopt;
  }
}

std::optional<Dim> apply(Function function, DType dtype, const Dims& x) {
  switch (function) {
    case Function::neg: return -x[0];
    case Function::abs: return max(x[0], -x[0]);
    case Function::sign: return min(max(x[0], -1), 1);
    case Function::add: return x[0] + x[1];
    case Function::sub: return x[0] - x[1];
    case Function::mul: return x[0] * x[1];
    case Function::div: return truncated_quotient(x[0], x[1]);
    case Function::mod: return provably_at_most(0, x[1]) ? std::optional(x[0] % x[1]) : std::nullopt;
    case Function::rem:
      if (!provably_at_most(0, x[1])) return std::nullopt;
      return max(x[0], 0) % x[1] - max(-x[0], 0) % x[1];
    case Function::minimum: return min(x[0], x[1]);
    case Function::maximum: return max(x[0], x[1]);
    case Function::equal: return is_equal(x[0], x[1]);
    case Function::not_equal: return 1 - is_equal(x[0], x[1]);
    case Function::less: return is_at_most(x[0] + 1, x[1]);
    case Function::less_equal: return is_at_most(x[0], x[1]);
    case Function::where: return x[0] * x[1] + (1 - x[0]) * x[2];
    default: return dtype == DType::boolean ? apply_logic(function, x) : std::nullopt;
  }
}

// One node, on operands of which some element is symbolic.
class SymbolicEvaluation {
 public:
  SymbolicEvaluation(const ir::Graph& graph, const ir::Node& node, std::vector<Dims> operands)
      : graph_(graph), node_(node), operands_(std::move(operands)), extents_(evaluate(node.type.shape)) {}

  std::optional<Dims> result() const {
    if (ir::is_view(node_.op) || node_.is<ir::Concat>() || node_.is<ir::Gather>() ||
        node_.is<ir::GatherElements>()) {
      return moved();
    }
    if (is_float(type(node_.operands.size() - 1).dtype) && !is_exact_on_floats()) return std::nullopt;
    if (node_.is<ir::Cast>()) return converted();
    if (const auto* elementwise = node_.as<ir::Elementwise>()) return mapped(elementwise->function);
    if (const auto* reduce = node_.as<ir::Reduce>()) return reduced(reduce->reduction);
    return std::nullopt;
  }

 private:
  const TensorType& type(std::size_t operand) const { return graph_.type(node_.input(operand)); }

  // The operands are whole numbers that f32 is taken to hold. These ops then neither round nor give -0.
  bool is_exact_on_floats() const {
    if (node_.is<ir::Cast>()) return true;
    const auto all_within = [](const Dims& dims, std::int64_t low, std::int64_t high) {
      return std::ranges::all_of(dims,
                                 [&](const Dim& x) { return x.constant() >= low && x.constant() <= high; });
    };
    const auto is_modest = [&](const Dims& dims) {
      return all_within(dims, -largest_float_term, largest_float_term);
    };
    const auto is_factor = [&](const Dims& dims) {
      return is_static(dims) && all_within(dims, 1, largest_float_factor);
    };
    if (!std::ranges::all_of(operands_, is_modest)) return false;
    if (node_.is(Function::mul)) return std::ranges::any_of(operands_, is_factor);
    return node_.is(Function::add) || node_.is(Function::sub) || node_.is(Function::minimum) ||
           node_.is(Function::maximum);
  }

  // A tensor of the operand's shape that counts up from `first`.
  Tensor positions(std::size_t operand, std::int64_t first = 0) const {
    std::vector<std::int64_t> values(operands_[operand].size());
    std::iota(values.begin(), values.end(), first);
    return Tensor::of(evaluate(type(operand).shape), values);
  }

  // The op's own definition moves positions, which then pick the Dims.
  std::optional<Dims> moved() const {
    Dims pool;
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (i == 0 || node_.is<ir::Concat>()) {
        tensors.push_back(positions(i, std::ssize(pool)));
        pool.insert(pool.end(), operands_[i].begin(), operands_[i].end());
      } else if (is_static(operands_[i])) {
        tensors.push_back(Tensor::of(evaluate(type(i).shape), evaluate(operands_[i])));
      } else {
        return std::nullopt;
      }
    }
    ir::Node on_positions = node_;
    on_positions.type.dtype = DType::i64;
    const Tensor picked = reference::evaluate_node(on_positions, tensors);
    Dims result;
    for (const std::int64_t position : picked.data<std::int64_t>()) result.push_back(pool[position]);
    return result;
  }

  Dims converted() const {
    Dims result = operands_[0];
    if (node_.type.dtype == DType::boolean) {
      for (Dim& dim : result) dim = 1 - is_equal(dim, 0);
    }
    return result;
  }

  std::optional<Dims> mapped(Function function) const {
    std::vector<Dims> arguments(element_count(extents_));
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const Tensor stretched = ir::broadcast_to(positions(i), extents_);
      for (std::size_t k = 0; k < arguments.size(); ++k)
        arguments[k].push_back(operands_[i][stretched.as_integer(k)]);
    }
    Dims result;
    for (const Dims& x : arguments) {
      const std::optional<Dim> element = apply(function, node_.type.dtype, x);
      if (!element) return std::nullopt;
      result.push_back(*element);
    }
    return result;
  }

  std::optional<Dims> reduced(ir::Reduction reduction) const {
    if (ir::gives_index(reduction)) return std::nullopt;
    constexpr std::array steps = {Function::add, Function::mul, Function::maximum, Function::minimum};
    std::vector<std::optional<Dim>> totals(element_count(extents_));
    bool manageable = true;
    ir::for_each_offset(
        evaluate(type(0).shape), ir::broadcast_strides(extents_, type(0).rank()),
        [&](std::int64_t position, std::int64_t row) {
          if (!manageable) return;
          const Dim& x = operands_[0][position];
          std::optional<Dim>& total = totals[row];
          total = total ? apply(steps.at(static_cast<int>(reduction)), node_.type.dtype, {*total, x}) : x;
          manageable = is_manageable(*total);
        });
    if (!manageable) return std::nullopt;
    Dims result;
    for (const std::optional<Dim>& total : totals) result.push_back(*total);
    return result;
  }

  const ir::Graph& graph_;
  const ir::Node& node_;
  std::vector<Dims> operands_;
  Extents extents_;
};

// Dims never wrap, so they stand only for dtypes in which sizes do not either.
std::optional<Known> to_known(Dims dims, const TensorType& type) {
  if (is_static(dims)) return Tensor::of(evaluate(type.shape), evaluate(dims)).cast(type.dtype);
  const auto fits = [&](const Dim& dim) {
    if (dim.is_static() && type.dtype != DType::i32) return true;
    const std::int64_t limit =
        type.dtype == DType::i32 ? std::numeric_limits<std::int32_t>::max() : largest_offset;
    return dim.constant() >= -limit - 1 && dim.constant() <= limit && is_manageable(dim);
  };
  const bool wide = size_of(type.dtype) >= 4 && !is_unsigned_integer(type.dtype);
  if ((!wide && type.dtype != DType::boolean) || !std::ranges::all_of(dims, fits)) return std::nullopt;
  return dims;
}

std::optional<Known> evaluate_symbolically(const ir::Graph& graph, const ir::Node& node,
                                           const std::vector<const Known*>& operands) {
  std::vector<Dims> elements;
  for (const Known* operand : operands) {
    std::optional<Dims> dims = to_dims(*operand);
    if (!dims) return std::nullopt;
    elements.push_back(*std::move(dims));
  }
  try {
    std::optional<Dims> result = SymbolicEvaluation(graph, node, std::move(elements)).result();
    return result ? to_known(*std::move(result), node.type) : std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::shape_mismatch) throw;
    return std::nullopt;  // a Dim overflowed, where the tensor's integers wrap
  }
}

bool has_at_most(const TensorType& type, std::int64_t elements) {
  return is_static(type.shape) && element_count(type.shape).value() <= elements;
}

bool belongs_to_a_run(const ir::Node& node) { return node.is<ir::HostCall>() || node.is<ir::RandomBits>(); }

bool starts_at_a_symbol(const ir::Node& node) {
  if (const auto* slice = node.as<ir::Slice>()) return !slice->start.is_static();
  const auto* pad = node.as<ir::Pad>();
  return pad != nullptr && !pad->start.is_static();
}

}  // namespace

std::optional<Dims> to_dims(const Known& known) {
  const auto* tensor = std::get_if<Tensor>(&known);
  if (tensor == nullptr) return std::get<Dims>(known);
  Dims dims;
  for (std::int64_t i = 0; i < tensor->size(); ++i) {
    const std::int64_t whole = tensor->as_integer(i);
    const double number = tensor->as_double(i);
    if (static_cast<double>(whole) != number || std::signbit(number) != (whole < 0)) return std::nullopt;
    dims.emplace_back(whole);
  }
  return dims;
}

bool is_manageable(const Dim& dim) {
  int budget = most_atoms;
  return take_atoms(dim, budget);
}

const Known* KnownValues::find(ir::Value value) {
  while (known_.size() <= position(value))
    known_.push_back(evaluate((*graph_)[static_cast<ir::Value>(known_.size())], small_size));
  const std::optional<Known>& known = known_[position(value)];
  return known ? &*known : nullptr;
}

const Known* KnownValues::demand(ir::Value value) {
  for (const ir::Value unknown : unknown_behind(value))
    known_[position(unknown)] = evaluate((*graph_)[unknown], demanded_size);
  return find(value);
}

std::vector<ir::Value> KnownValues::inputs_behind(ir::Value value) {
  std::vector<ir::Value> values = unknown_behind(value);
  std::erase_if(values, [&](ir::Value unknown) { return !(*graph_)[unknown].is<ir::Input>(); });
  return values;
}

std::optional<Known> KnownValues::evaluate(const ir::Node& node, std::int64_t most_elements) const {
  if (const auto* constant = node.as<ir::Constant>()) return constant->value;
  if (const auto* size = node.as<ir::DimValue>()) return to_known({size->dim}, node.type);
  if (!has_at_most(node.type, most_elements) || belongs_to_a_run(node)) return std::nullopt;
  if (has_at_most(node.type, 0)) return Tensor(node.type.dtype, sinter::evaluate(node.type.shape));
  if (node.is<ir::Input>() || starts_at_a_symbol(node)) return std::nullopt;
  if (const std::optional<Dim> rounded = rounded_size(node)) return to_known({*rounded}, node.type);

  std::vector<const Known*> operands;
  std::vector<Tensor> tensors;
  for (const ir::Value operand : node.operands) {
    const std::optional<Known>& known = known_[position(operand)];
    if (!known || !has_at_most(graph_->type(operand), most_elements)) return std::nullopt;
    operands.push_back(&*known);
    if (const auto* tensor = std::get_if<Tensor>(&*known)) tensors.push_back(*tensor);
  }
  if (tensors.size() == operands.size()) return reference::evaluate_node(node, tensors);
  return has_at_most(node.type, small_size) ? evaluate_symbolically(*graph_, node, operands) : std::nullopt;
}

std::optional<Dim> KnownValues::rounded_size(const ir::Node& node) const {
  return round_float_size(*graph_, node, [&](ir::Value value) {
    const std::optional<Known>& known = known_[position(value)];
    return known ? &*known : nullptr;
  });
}

std::vector<ir::Value> KnownValues::unknown_behind(ir::Value value) {
  std::set<ir::Value> found;
  for (std::vector<ir::Value> pending{value}; !pending.empty();) {
    const ir::Value next = pending.back();
    pending.pop_back();
    if (find(next) != nullptr || !found.insert(next).second) continue;
    const std::vector<ir::Value>& operands = (*graph_)[next].operands;
    pending.insert(pending.end(), operands.begin(), operands.end());
  }
  return {found.begin(), found.end()};
}

}  // namespace sinter::onnx
