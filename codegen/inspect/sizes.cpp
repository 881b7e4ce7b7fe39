#include "sinter/codegen/inspect/sizes.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter {
namespace {

constexpr std::int64_t usual_batch = 1;
constexpr std::int64_t usual_size = 16;
// Every size up to this is tried. Past it, only those that a requirement mentions.
constexpr std::int64_t search_limit = 1024;
// A round that improves nothing ends the search sooner.
constexpr int search_rounds = 16;

// A size that only ever leads an input with further axes is taken for a batch.
std::int64_t preferred_size(const Signature& signature, const Dim& symbol) {
  const bool batch = std::ranges::all_of(signature.inputs, [&](const Port& input) {
    const Shape& shape = input.type.shape;
    return std::ranges::count(shape, symbol) == (shape.size() > 1 && shape[0] == symbol ? 1 : 0);
  });
  return std::clamp(batch ? usual_batch : usual_size, symbol.bounds().low, symbol.bounds().high);
}

bool mentions(const Requirement& requirement, const Dim& symbol) {
  return std::ranges::count(requirement.left.symbols(), symbol) > 0 ||
         std::ranges::count(requirement.right.symbols(), symbol) > 0;
}

// How far the requirement is from holding.
double shortfall(const Requirement& requirement, const Bindings& sizes) {
  const double excess = static_cast<double>(requirement.left.evaluate(sizes)) -
                        static_cast<double>(requirement.right.evaluate(sizes));
  return requirement.relation == Requirement::Relation::equal ? std::abs(excess) : std::max(excess, 0.0);
}

double shortfall(const std::vector<Requirement>& requirements, const Bindings& sizes) {
  double total = 0;
  try {
    for (const Requirement& requirement : requirements) total += shortfall(requirement, sizes);
  } catch (const Error&) {
    return HUGE_VAL;  // these sizes overflow
  }
  return total;
}

// The values to try for `symbol`, nearest to its present one first.
std::vector<std::int64_t> candidates(const Dim& symbol, const std::vector<Requirement>& requirements,
                                     const Bindings& sizes) {
  std::vector<std::int64_t> values;
  for (std::int64_t value = 1; value <= search_limit; ++value) values.push_back(value);
  for (const Requirement& requirement : requirements) {
    values.push_back(requirement.left.evaluate(sizes));
    values.push_back(requirement.right.evaluate(sizes));
  }
  const Interval bounds = symbol.bounds();
  std::erase_if(values,
                [&](std::int64_t value) { return value < 1 || value < bounds.low || value > bounds.high; });
  const std::int64_t present = symbol.evaluate(sizes);
  std::ranges::stable_sort(values, {}, [&](std::int64_t value) { return std::abs(value - present); });
  return values;
}

// Moves one symbol to the value that leaves the least shortfall. Returns whether it moved.
bool improve(const Dim& symbol, const std::vector<Requirement>& requirements, Bindings& sizes) {
  double least = shortfall(requirements, sizes);
  if (least == 0) return false;
  const std::int64_t start = symbol.evaluate(sizes);
  std::int64_t best = start;
  for (const std::int64_t value : candidates(symbol, requirements, sizes)) {
    sizes.set(*symbol.symbol_name(), value);
    if (const double left = shortfall(requirements, sizes); left < least) {
      least = left;
      best = value;
    }
  }
  sizes.set(*symbol.symbol_name(), best);
  return best != start;
}

// Binds the symbols that are axes of given inputs, and returns what the other axes require.
std::vector<Requirement> read_shapes(const Signature& signature, const NamedTensors& given, Bindings& sizes) {
  std::vector<Requirement> requirements;
  for (const Port& input : signature.inputs) {
    const auto tensor = given.find(input.name);
    const bool known = tensor != given.end() && tensor->second.rank() == input.type.rank();
    const std::string reason = fmt::format("input '{}'", input.name);
    for (int axis = 0; axis < input.type.rank(); ++axis) {
      const Dim& dim = input.type.shape[axis];
      const auto name = dim.symbol_name();
      if (!known) {
        requirements.push_back({0, Requirement::Relation::at_most, dim, reason});
      } else if (!name) {
        requirements.push_back({dim, Requirement::Relation::equal, tensor->second.extents()[axis], reason});
      } else if (!sizes.find(*name)) {
        sizes.set(*name, tensor->second.extents()[axis]);
      }
    }
  }
  return requirements;
}

}  // namespace

Bindings choose_sizes(const Signature& signature, const NamedTensors& given, Bindings sizes) {
  std::vector<Requirement> requirements = read_shapes(signature, given, sizes);
  std::ranges::copy_if(
      signature.requirements, std::back_inserter(requirements),
      [&](const Requirement& requirement) { return sizes_needed(signature, requirement) == 0; });

  std::vector<Dim> free = signature.symbols();
  std::erase_if(free, [&](const Dim& symbol) { return sizes.find(*symbol.symbol_name()).has_value(); });
  for (const Dim& symbol : free) sizes.set(*symbol.symbol_name(), preferred_size(signature, symbol));
  std::erase_if(requirements, [&](const Requirement& requirement) {
    return std::ranges::none_of(free, [&](const Dim& symbol) { return mentions(requirement, symbol); });
  });

  // Coordinate descent, from the last symbol so that a batch is the last to grow.
  bool moved = true;
  for (int round = 0; moved && round < search_rounds; ++round) {
    moved = false;
    for (std::size_t i = free.size(); i-- > 0;) moved |= improve(free[i], requirements, sizes);
  }
  for (const Requirement& requirement : requirements) {
    if (shortfall(requirement, sizes) > 0) {
      fail(ErrorCode::shape_mismatch, "found no sizes with {} ({}). Give them with --dim or --input",
           to_string(requirement), requirement.reason);
    }
  }
  return sizes;
}

}  // namespace sinter
