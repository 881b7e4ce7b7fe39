#include "sinter/modules/onnx/offered_sizes.hpp"

#include <algorithm>

#include "sinter/graph/ir/graph.hpp"
#include "sinter/modules/onnx/importer.hpp"
#include "sinter/modules/onnx/input_types.hpp"

namespace sinter::onnx {
namespace {

// The options with each symbol fixed that an offered input gives a size to, or nothing if there is none.
// Inputs that contradict the model or each other are left for the run to report.
std::optional<LoadOptions> with_offered_sizes(const proto::Graph& graph, const LoadOptions& options) {
  const std::vector<proto::ValueInfo> inputs = true_inputs(graph);
  const std::vector<std::optional<Shape>> shapes = input_shapes(inputs, options, {});
  std::optional<LoadOptions> fixed;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto offered = options.inputs.find(inputs[i].name);
    const std::optional<Shape>& shape = shapes[i];
    if (offered == options.inputs.end() || !shape || offered->second.rank() != std::ssize(*shape)) continue;
    for (std::size_t axis = 0; axis < shape->size(); ++axis) {
      const std::optional<std::string_view> name = (*shape)[axis].symbol_name();
      const Interval bounds = (*shape)[axis].bounds();
      const std::int64_t size = offered->second.extents()[axis];
      if (!name || size < bounds.low || size > bounds.high) continue;
      if (!fixed) fixed = options;
      fixed->dims[std::string(*name)] = {size, size};
    }
  }
  return fixed;
}

bool rules_out(const Requirement& requirement, const LoadOptions& options) {
  const Dim excess = (requirement.left - requirement.right).substitute([&](std::string_view name) {
    const auto found = options.dims.find(name);
    const bool is_fixed = found != options.dims.end() && found->second.low == found->second.high;
    return is_fixed ? std::optional<Dim>(found->second.low) : std::nullopt;
  });
  if (!excess.is_static()) return false;
  return requirement.relation == Requirement::Relation::equal ? excess.value() != 0 : excess.value() > 0;
}

}  // namespace

Graph import_for_offered_sizes(const proto::Model& model, TensorReader& tensors, const LoadOptions& options) {
  const std::optional<LoadOptions> fixed = with_offered_sizes(model.graph, options);
  if (!fixed) return import_model(model, tensors, options);
  std::optional<Graph> symbolic;
  try {
    symbolic = import_model(model, tensors, options);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported && error.code() != ErrorCode::shape_mismatch) throw;
    return import_model(model, tensors, *fixed);
  }
  try {
    const auto fails = [&](const Requirement& requirement) { return rules_out(requirement, *fixed); };
    return std::ranges::any_of(symbolic->ir().requirements(), fails) ? import_model(model, tensors, *fixed)
                                                                     : *std::move(symbolic);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    return *std::move(symbolic);  // the sizes are wrong, and its run says which relation they break
  }
}

}  // namespace sinter::onnx
