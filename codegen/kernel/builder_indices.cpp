// From index expressions to values and addresses.
#include <algorithm>

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/indexing.hpp"

namespace sinter::kernel {
namespace {

using Kind = Dim::Atom::Kind;

// An index may be computed ahead of a loop that never runs, so its divisor may be 0. That gives 0, as on the
// host.
Value divide_index(const Dim::Atom& atom, Value a, Value b) {
  const bool quotient = atom.kind == Kind::quotient;
  if (atom.left.bounds().low < 0 || atom.right.bounds().low < 0) {
    const Value rest = floored_remainder(a, b);
    return quotient ? divide_integers(a - rest, b) : rest;
  }
  const bool may_be_zero = atom.right.bounds().low == 0;
  const Value divisor = convert(may_be_zero ? greater_of(b, like(b, 1)) : b, DType::u64);
  const Value result = convert(a.builder->operation(quotient ? Opcode::div : Opcode::rem, DType::u64,
                                                    {convert(a, DType::u64), divisor}),
                               DType::i64);
  return may_be_zero && quotient ? select(equal(b, 0), 0, result) : result;
}

}  // namespace

Dim Builder::fresh_counter(const Dim& extent) {
  return fusion::private_counter(fmt::format("k{}", counters_++), extent);
}

Dim Builder::as_index(Value value, const Dim& extent) {
  Dim index = fresh_counter(extent);
  if (const auto name = index.symbol_name()) index_values_.emplace(*name, value);
  return index;
}

Dim Builder::bounded(const Dim& expression, const Dim& extent) {
  if (expression.is_static()) return expression;
  Dim index = fresh_counter(extent);
  if (const auto name = index.symbol_name()) definitions_.emplace(*name, expression);
  return index;
}

Dim Builder::lane(int lanes) {
  const auto [entry, added] = lanes_.try_emplace(lanes);
  if (added && lanes > 1)
    entry->second = as_index(place({.opcode = Opcode::lane_index, .type = {DType::i64, lanes}}, 0), lanes);
  return entry->second;
}

Value Builder::evaluate(const Dim::Atom& atom) {
  if (atom.kind == Kind::symbol) {
    if (const auto value = index_values_.find(atom.name); value != index_values_.end()) return value->second;
    if (const auto parts = definitions_.find(atom.name); parts != definitions_.end())
      return index(parts->second);
    fail(ErrorCode::internal, "kernel IR: the index '{}' is not defined", atom.name);
  }
  const Value left = index(atom.left);
  const Value right = index(atom.right);
  if (atom.kind == Kind::minimum) return lesser_of(left, right);
  if (atom.kind == Kind::maximum) return greater_of(left, right);
  return divide_index(atom, left, right);
}

Value Builder::index(const Dim& expression) {
  // Outer and scalar parts come first, so that the partial results leave the inner loops.
  const auto fold = [&](Opcode opcode, std::vector<Value> parts) {
    std::ranges::stable_sort(parts, {},
                             [&](const Value& part) { return std::pair(part.lanes(), depth_of(part)); });
    Value result = parts.front();
    for (const Value& part : std::span(parts).subspan(1))
      result = operation(opcode, DType::i64, {result, part});
    return result;
  };
  if (expression.is_static()) return integer(DType::i64, expression.constant());
  std::vector<Value> terms;
  for (const Dim::Term& term : expression.terms()) {
    std::vector<Value> factors;
    factors.reserve(term.factors.size() + 1);
    for (const AtomRef& atom : term.factors) factors.push_back(evaluate(*atom));
    if (term.coefficient != 1) factors.push_back(integer(DType::i64, term.coefficient));
    terms.push_back(fold(Opcode::mul, std::move(factors)));
  }
  // The constant comes last, where it becomes an instruction's displacement.
  const Value sum = fold(Opcode::add, std::move(terms));
  return expression.constant() == 0 ? sum : sum + integer(DType::i64, expression.constant());
}

Builder::Address Builder::address(const Dim& offset, int lanes) {
  std::function<std::optional<Dim>(std::string_view)> expand =
      [&](std::string_view name) -> std::optional<Dim> {
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) return std::nullopt;
    return found->second.substitute(expand);
  };
  const Dim expanded = merge_remainders(offset.substitute(expand));
  if (lanes > 1 && stride_of(expanded, *lane(lanes).symbol_name()) == Dim(1)) {
    if (const Value first = index(expanded - lane(lanes)); first.lanes() == 1) return {first, lanes};
  }
  const Value each = index(expanded);
  return {each, each.lanes()};
}

Value Builder::load(Buffer buffer, const Dim& offset, const Lanes& lanes) {
  const Address at = address(offset, lanes.count);
  Instruction instruction{.opcode = Opcode::load,
                          .type = {buffer.dtype, at.lanes},
                          .operands = {at.offset.id},
                          .immediate = buffer.number};
  if (lanes.mask && at.lanes > 1) instruction.operands.push_back(lanes.mask->id);
  return append(std::move(instruction));
}

void Builder::store(Buffer buffer, const Dim& offset, Value value, const Lanes& lanes) {
  if (value.dtype() != buffer.dtype)
    fail(ErrorCode::internal, "kernel IR: a {} buffer is given {}", buffer.dtype, value.dtype());
  Address at = address(offset, lanes.count);
  // Lanes can share an address only where the mask leaves one of them.
  if (at.lanes != lanes.count) at.offset = splat(at.offset, lanes.count);
  Instruction instruction{.opcode = Opcode::store,
                          .operands = {at.offset.id, splat(value, lanes.count).id},
                          .immediate = buffer.number};
  if (lanes.mask && lanes.count > 1) instruction.operands.push_back(lanes.mask->id);
  append(std::move(instruction));
}

void Builder::prefetch(Buffer buffer, const Dim& offset) {
  append(
      {.opcode = Opcode::prefetch, .operands = {address(offset, 1).offset.id}, .immediate = buffer.number});
}

}  // namespace sinter::kernel
