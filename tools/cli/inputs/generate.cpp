#include "sinter/tools/cli/inputs/generate.hpp"

#include <random>

#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::cli {
namespace {

// Integers about which nothing is known are 0 or 1.
constexpr std::int64_t default_limit = 2;

void restrict_index(Domain& domain, std::int64_t limit) {
  domain.index_limit = std::min(domain.index_limit.value_or(limit), limit);
}

// The integers from 0 to just below this survive a cast to `dtype`.
std::int64_t exact_limit(DType dtype) {
  if (!is_integer(dtype)) return default_limit;
  return std::int64_t{1} << std::min(8 * size_of(dtype) - 1, 62);
}

std::optional<int> indexed_axis(const ir::Node& node) {
  if (const auto* scatter = node.as<ir::Scatter>()) return scatter->axis;
  if (const auto* gather = node.as<ir::Gather>()) return gather->axis;
  if (const auto* gather = node.as<ir::GatherElements>()) return gather->axis;
  return std::nullopt;
}

bool keeps_values(const ir::Node& node) {
  return ir::is_view(node.op) || node.is<ir::Concat>() || node.is<ir::Cast>() || node.is<ir::Gather>() ||
         node.is<ir::GatherElements>();
}

// In 0..1, never 0. The standard's distributions differ between libraries, unlike its engines.
double unit_interval(std::mt19937_64& random) { return static_cast<double>((random() >> 40) + 1) * 0x1p-24; }

}  // namespace

ir::ValueMap<Domain> find_domains(const ir::Graph& graph, const Bindings& sizes) {
  const Signature signature = graph.signature();
  ir::ValueMap<Domain> domains(graph);
  for (std::size_t position = graph.size(); position-- > 0;) {
    const auto value = static_cast<ir::Value>(position);
    const ir::Node& node = graph[value];
    const Domain result = domains[value];
    std::span<const ir::Value> sources = node.operands;
    if (const std::optional<int> axis = indexed_axis(node)) {
      // Of an axis whose size the run finds, only the first index is likely to exist.
      const Dim& length = graph.type(node.input(0)).shape[*axis];
      restrict_index(domains[node.input(1)],
                     sizes_needed(signature, length) > 0 ? 1 : length.evaluate(sizes));
      if (!node.is<ir::Scatter>()) sources = sources.first(1);
    }
    const bool kept = keeps_values(node);
    for (const ir::Value source : sources) {
      Domain& domain = domains[source];
      if (result.index_limit) {
        restrict_index(domain, *result.index_limit);
        restrict_index(domain, kept ? exact_limit(node.type.dtype) : default_limit);
      }
      domain.positive |=
          (kept && result.positive) || node.is(ir::Function::sqrt) || node.is(ir::Function::log);
    }
  }
  return domains;
}

Tensor generate(DType dtype, const Extents& extents, const Domain& domain, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  if (is_float(dtype)) {
    Tensor values(DType::f32, extents);
    for (float& value : values.mutable_data()) {
      const double unit = unit_interval(random);
      value = static_cast<float>(domain.positive ? unit : 2 * unit - 1);
    }
    return values.cast(dtype);
  }
  const std::int64_t limit = std::min(domain.index_limit.value_or(default_limit), exact_limit(dtype));
  Tensor values(DType::i64, extents);
  if (limit > 1) {
    const std::int64_t row = extents.empty() ? 1 : extents.back();
    const std::span<std::int64_t> elements = values.mutable_data<std::int64_t>();
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::int64_t least = i % row == 0 ? 1 : 0;
      elements[i] = least + static_cast<std::int64_t>(random() % (limit - least));
    }
  }
  return values.cast(dtype);
}

}  // namespace sinter::cli
