// Follows each NaN and infinity from the node that makes it to the outputs.
#include <cmath>

#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/reference/observe.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

using diagnose::non_finite_elements;
using ir::Value;

// A NaN or an infinity, where it first appears.
struct Source {
  Value node;
  double value = 0;
  bool given = false;  // an input or a constant holds it
  std::string description;
  bool becomes_nan = false;

  // Masks are -inf, and most are constants. So those come last as suspects.
  int innocence() const { return value < 0 && !becomes_nan ? 1 + static_cast<int>(given) : 0; }
};

using Suspect = std::optional<Source>;

void keep_likelier(Suspect& kept, const Suspect& other) {
  if (other &&
      (!kept || std::pair(other->innocence(), other->node) < std::pair(kept->innocence(), kept->node)))
    kept = other;
}

// Where a tensor's NaNs come from, and its infinities.
struct Taint {
  Suspect nan;
  Suspect infinity;
};

// The element of `operand` that broadcasting takes to `index` of a result with these extents.
std::int64_t broadcast_index(const Tensor& operand, const Extents& extents, std::int64_t index) {
  std::int64_t result = 0;
  std::int64_t stride = 1;
  for (int back = 1; back <= operand.rank(); ++back) {
    const std::int64_t extent = operand.extents()[operand.rank() - back];
    const std::int64_t whole = extents[extents.size() - back];
    result += index % whole % extent * stride;
    index /= whole;
    stride *= extent;
  }
  return result;
}

Tensor with_ones_for_non_finite(const Tensor& tensor) {
  const std::vector<std::int64_t> places = non_finite_elements(tensor);
  if (places.empty()) return tensor;
  Tensor wide = tensor.cast(DType::f64);
  const std::span<double> elements = wide.mutable_data<double>();
  for (const std::int64_t place : places) elements[place] = 1;
  return wide.cast(tensor.dtype());
}

std::string name_node(const ir::Node& node) {
  std::string text = fmt::format("{} {}", name_of(node.op),
                                 node.name.empty() ? fmt::format("%{}", node.id) : "'" + node.name + "'");
  if (!node.origins.empty()) text += fmt::format(" ({})", fmt::join(node.origins, "; "));
  return text;
}

class Tracker {
 public:
  explicit Tracker(const ir::Graph& graph) : graph_(graph), taints_(graph) {}

  void see(Value value, std::span<const Tensor> operands, const Tensor& result, const Bindings& sizes) {
    const std::vector<std::int64_t> places = non_finite_elements(result);
    if (places.empty()) return;
    Taint inherited;
    for (const Value operand : graph_[value].operands) {
      keep_likelier(inherited.nan, taints_[operand].nan);
      keep_likelier(inherited.infinity, taints_[operand].infinity);
    }
    const std::vector<std::int64_t> made =
        inherited.nan || inherited.infinity ? made_anyway(graph_[value], operands, sizes, places) : places;
    const auto source_among = [&](std::span<const std::int64_t> candidates, bool nan) {
      return source(value, operands, result, candidates, nan);
    };

    Taint& taint = taints_[value] = {source_among(made, true), source_among(made, false)};
    if (source_among(places, false)) keep_likelier(taint.infinity, inherited.infinity);
    if (const Suspect nan = source_among(places, true)) {
      keep_likelier(taint.nan, inherited.nan);
      if (!taint.nan) taint.nan = nan_from_infinity(*nan, *inherited.infinity);
    }
    for (const Suspect& suspect : {taint.nan, taint.infinity}) {
      if (suspect && !suspect->given && suspect->innocence() == 0) keep_likelier(first_made_, suspect);
    }
  }

  std::optional<NonFinite> verdict() const {
    Suspect seen;
    for (const ir::Output& output : graph_.outputs()) {
      if (output.role == ir::Output::Role::effect) continue;
      for (Suspect suspect : {taints_[output.value].nan, taints_[output.value].infinity}) {
        if (!suspect) continue;
        suspect->description +=
            fmt::format(". It reaches the {} '{}'",
                        output.role == ir::Output::Role::update ? "state" : "output", output.name);
        keep_likelier(seen, suspect);
      }
    }
    const bool is_mask = seen && seen->given && seen->innocence() > 0;
    if (first_made_ && (!seen || is_mask)) return report(*first_made_, false);
    return seen ? std::optional(report(*seen, true)) : std::nullopt;
  }

 private:
  // Those of `places` that are not finite even for finite operands, so that what a node passes on does not
  // hide what it adds.
  static std::vector<std::int64_t> made_anyway(const ir::Node& node, std::span<const Tensor> operands,
                                               const Bindings& sizes, std::span<const std::int64_t> places) {
    if (node.is<ir::HostCall>()) return {};  // the user's function is called only once
    std::vector<Tensor> finite(operands.size());
    std::ranges::transform(operands, finite.begin(), with_ones_for_non_finite);
    std::vector<std::int64_t> made;
    std::ranges::set_intersection(places, non_finite_elements(reference::evaluate_node(node, finite, sizes)),
                                  std::back_inserter(made));
    return made;
  }

  // The first NaN among `candidates`, or else the first infinity of the greater sign.
  Suspect source(Value value, std::span<const Tensor> operands, const Tensor& result,
                 std::span<const std::int64_t> candidates, bool nan) const {
    std::int64_t count = 0;
    std::int64_t first = 0;
    for (const std::int64_t place : candidates) {
      const double element = result.as_double(place);
      if (std::isnan(element) == nan && (count++ == 0 || element > result.as_double(first))) first = place;
    }
    if (count == 0) return std::nullopt;
    const ir::Node& node = graph_[value];
    Source found{.node = value, .value = result.as_double(first), .given = node.operands.empty()};
    found.description =
        fmt::format("{} {} {} in {} of {} elements, first at {}", name_node(node),
                    found.given ? "holds" : "makes", nan ? "NaN" : fmt::format("{}", found.value), count,
                    result.size(), diagnose::format_index(result.extents(), first));
    if (!node.is<ir::Elementwise>() && !node.is<ir::Cast>()) return found;
    for (const Tensor& operand : operands) {
      found.description += &operand == operands.data() ? ", from " : " and ";
      found.description +=
          diagnose::format_element(operand, broadcast_index(operand, result.extents(), first), 6);
    }
    return found;
  }

  // As in inf - inf. The infinity is the earlier fault, unless it is a mask that was given.
  Source nan_from_infinity(Source nan, Source infinity) const {
    if (infinity.given && infinity.value < 0) {
      nan.description += fmt::format(", because {} holds an infinity", name_node(graph_[infinity.node]));
      return nan;
    }
    infinity.description += ". It becomes NaN in " + name_node(graph_[nan.node]);
    infinity.becomes_nan = true;
    return infinity;
  }

  NonFinite report(const Source& source, bool reaches_output) const {
    const ir::Node& node = graph_[source.node];
    return {node.id, node.origins, source.value, reaches_output,
            source.description + (reaches_output ? "" : ". It reaches no output")};
  }

  const ir::Graph& graph_;
  ir::ValueMap<Taint> taints_;
  Suspect first_made_;  // wherever it goes, unless it may be a mask
};

}  // namespace

std::optional<NonFinite> find_non_finite(const Graph& graph, std::span<const Tensor> inputs) {
  const StandardFloatMode float_mode;
  const ir::Graph source = gradient::differentiate(GraphState::of(graph).snapshot().graph);
  Tracker tracker(source);
  reference::observe(source, inputs, std::bind_front(&Tracker::see, &tracker));
  return tracker.verdict();
}

}  // namespace sinter
