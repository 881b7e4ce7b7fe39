#include "sinter/graph/ir/ops/definition.hpp"

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

// `n == min(n,512)`, which a slice of a table of positions asks for, reads better as `n <= 512`.
Requirement equality(const Dim& a, const Dim& b, std::string reason) {
  for (const auto& [size, other] : {std::pair(a, b), std::pair(b, a)}) {
    const Dim::Atom* atom = as_atom(other);
    if (atom == nullptr || atom->kind != Dim::Atom::Kind::minimum ||
        (atom->left != size && atom->right != size))
      continue;
    return {size, Requirement::Relation::at_most, atom->left == size ? atom->right : atom->left,
            std::move(reason)};
  }
  return {a, Requirement::Relation::equal, b, std::move(reason)};
}

// What is proved of a quotient or a remainder holds only where its divisor is not 0.
void require_divisors(Inference& in, const Dim& dim) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      require_divisors(in, atom->left);
      const bool divides =
          atom->kind == Dim::Atom::Kind::quotient || atom->kind == Dim::Atom::Kind::remainder;
      if (divides) {
        in.require_at_most(1, max(atom->right, -atom->right), fmt::format("the size {} divides by 0", dim));
      } else {
        require_divisors(in, atom->right);
      }
    }
  }
}

}  // namespace

std::string Inference::describe(std::string_view problem) const {
  std::string text = fmt::format("{}: {}", op_, problem);
  if (!operands_.empty()) text += fmt::format(": {}", fmt::join(operands_, " and "));
  if (!place_.empty()) text += fmt::format(" ({})", place_);
  return text;
}

void Inference::fail(ErrorCode code, std::string_view problem, std::string_view hint) const {
  throw Error(code, hint.empty() ? describe(problem) : fmt::format("{}. {}", describe(problem), hint));
}

void Inference::expect_operands(std::size_t least, std::size_t most) const {
  if (operands_.size() >= least && operands_.size() <= most) return;
  const bool few = operands_.size() < least;
  const char* bound = few ? "at least " : "at most ";
  fail(ErrorCode::invalid_argument, fmt::format("takes {}{} operands, not {}", least == most ? "" : bound,
                                                few ? least : most, operands_.size()));
}

DType Inference::common_dtype(std::size_t first) const {
  for (std::size_t i = first; i < operands_.size(); ++i) {
    if (operands_[i].dtype != operands_[first].dtype)
      fail(ErrorCode::type_mismatch, "dtypes differ", "Cast one of them");
  }
  return operands_[first].dtype;
}

void Inference::expect_float() const {
  if (!is_float(common_dtype())) fail(ErrorCode::type_mismatch, "needs floating-point operands");
}

void Inference::expect_axis(int axis) const {
  if (axis < 0 || axis >= operands_[0].rank()) {
    fail(ErrorCode::invalid_argument, fmt::format("there is no axis {}", axis));
  }
}

void Inference::expect_sizes(const Shape& shape) {
  for (const Dim& dim : shape) {
    require_divisors(*this, dim);
    if (dim.bounds().low < 0) require_at_most(0, dim, fmt::format("the size {} is negative", dim));
  }
}

void Inference::expect_shape(const Shape& shape, const Shape& wanted, std::string_view problem) {
  if (shape.size() != wanted.size()) fail(ErrorCode::shape_mismatch, problem);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) unify(shape[axis], wanted[axis], problem);
}

Dim Inference::unify(const Dim& a, const Dim& b, std::string_view problem, std::string_view hint) {
  if (a == b) return a;
  if (provably_at_most(a + 1, b) || provably_at_most(b + 1, a))
    fail(ErrorCode::shape_mismatch, problem, hint);
  requirements_.push_back(equality(a, b, describe(problem)));
  const auto complexity = [](const Dim& dim) { return dim.is_static() ? 0 : (dim.symbol_name() ? 1 : 2); };
  return complexity(b) < complexity(a) ? b : a;
}

void Inference::require_at_most(const Dim& a, const Dim& b, std::string_view problem) {
  require_divisors(*this, a);
  require_divisors(*this, b);
  if (provably_at_most(a, b)) return;
  if (provably_at_most(b + 1, a)) fail(ErrorCode::shape_mismatch, problem);
  requirements_.push_back({a, Requirement::Relation::at_most, b, describe(problem)});
}

Shape Inference::broadcast(std::span<const Dim> a, std::span<const Dim> b) {
  Shape shape(std::max(a.size(), b.size()));
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : 1;
    const Dim y = back <= b.size() ? b[b.size() - back] : 1;
    Dim& dim = shape[shape.size() - back];
    if (x == 1 || y == 1) {
      dim = x == 1 ? y : x;
    } else {
      dim = unify(x, y, "shapes do not broadcast");
    }
  }
  return shape;
}

}  // namespace sinter::ir
