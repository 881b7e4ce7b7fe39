#include "sinter/graph/types/run_sizes.hpp"

#include "sinter/graph/types/dim_ranges.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {

std::vector<Dim> all_symbols(const Signature& signature) {
  std::vector<Dim> symbols = signature.symbols();
  for (const FoundSize& size : signature.found_sizes) symbols.push_back(size.symbol);
  return symbols;
}

std::size_t sizes_needed(const Signature& signature, const Dim& dim) {
  std::size_t needed = signature.found_sizes.size();
  while (needed > 0 && !mentions(dim, *signature.found_sizes[needed - 1].symbol.symbol_name())) --needed;
  return needed;
}

std::size_t sizes_needed(const Signature& signature, const Requirement& requirement) {
  return std::max(sizes_needed(signature, requirement.left), sizes_needed(signature, requirement.right));
}

void check_requirements(const Signature& signature, std::size_t found, const Bindings& bindings) {
  for (const Requirement& requirement : signature.requirements) {
    if (sizes_needed(signature, requirement) != found) continue;
    const std::int64_t left = requirement.left.evaluate(bindings);
    const std::int64_t right = requirement.right.evaluate(bindings);
    if (requirement.relation == Requirement::Relation::equal ? left != right : left > right) {
      fail(ErrorCode::shape_mismatch, "the graph needs {}, which is false{}. Otherwise: {}",
           to_string(requirement),
           describe_symbols(std::array{requirement.left, requirement.right}, bindings), requirement.reason);
    }
  }
}

void find_size(const Signature& signature, std::size_t number, std::int64_t value, std::string_view node,
               Bindings& bindings) {
  const auto& [symbol, most] = signature.found_sizes[number];
  if (const std::int64_t entries = most.evaluate(bindings); value < 0 || value > entries)
    fail(ErrorCode::index_out_of_range, "{}: cannot keep {} of {} entries", node, value, entries);
  if (const Interval bounds = symbol.bounds(); value < bounds.low || value > bounds.high) {
    fail(ErrorCode::shape_mismatch, "{}: '{}' is {}, but must be at {} {}", node, *symbol.symbol_name(),
         value, value < bounds.low ? "least" : "most", value < bounds.low ? bounds.low : bounds.high);
  }
  bindings.set(*symbol.symbol_name(), value);
  check_requirements(signature, number + 1, bindings);
}

std::string describe_symbols(std::span<const Dim> dims, const Bindings& bindings) {
  std::vector<std::string> values;
  for (const Dim& dim : dims) {
    for (const Dim& symbol : dim.symbols()) {
      std::string value = fmt::format("{} = {}", symbol, symbol.evaluate(bindings));
      if (std::ranges::find(values, value) == values.end()) values.push_back(std::move(value));
    }
  }
  return values.empty() ? "" : fmt::format(" with {}", fmt::join(values, ", "));
}

SizeLimits::SizeLimits(const Signature& signature, const Bindings& bindings)
    : signature_(signature), bindings_(bindings) {
  for (const auto& [symbol, most] : signature.found_sizes) {
    const Interval bounds = symbol.bounds();
    const std::int64_t limit = std::clamp(of(most), bounds.low, bounds.high);
    if (count_ < first_limits_.size()) {
      first_limits_[count_] = limit;
    } else {
      later_limits_.push_back(limit);
    }
    ++count_;
  }
}

// A size need not grow with the found ones, as `n - count` shows, so their whole intervals are carried
// through.
std::int64_t SizeLimits::of(const Dim& dim) const {
  if (sizes_needed(signature_, dim) == 0) return dim.evaluate(bindings_);
  const auto of_symbol = [this](const Dim::Atom& symbol) -> Interval {
    for (std::size_t i = 0; i < count_; ++i) {
      if (signature_.found_sizes[i].symbol.symbol_name() != symbol.name) continue;
      const std::size_t first = first_limits_.size();
      return {symbol.bounds.low, i < first ? first_limits_[i] : later_limits_[i - first]};
    }
    const std::optional<std::int64_t> value = bindings_.find(symbol.name);
    return value ? Interval{*value, *value} : symbol.bounds;
  };
  const std::int64_t high = bounds_within(dim, of_symbol).high;
  if (high == Interval::unbounded)
    fail(ErrorCode::unsupported, "the size {} has no upper bound to plan memory by", dim);
  return std::max<std::int64_t>(high, 0);
}

Extents SizeLimits::of(const Shape& shape) const {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(of(dim));
  return extents;
}

}  // namespace sinter
