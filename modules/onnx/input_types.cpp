#include "sinter/modules/onnx/input_types.hpp"

#include <set>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/suggest.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

using Shapes = std::vector<std::optional<Shape>>;
using Bounds = std::map<std::string, Interval, std::less<>>;

// Gives the shapes with unbounded symbols, which it lists in `symbols`.
Shapes declared_shapes(const std::vector<proto::ValueInfo>& inputs, Bounds& symbols) {
  for (const proto::ValueInfo& input : inputs) {
    if (!input.shape) continue;
    for (const proto::Dimension& dimension : *input.shape) {
      if (dimension.value < 0 && !dimension.param.empty()) symbols.emplace(dimension.param, Interval{});
    }
  }
  const auto fresh = [&](std::string name) {
    while (!symbols.emplace(name, Interval{}).second) name += '_';
    return name;
  };
  Shapes shapes;
  for (const proto::ValueInfo& input : inputs) {
    std::optional<Shape>& shape = shapes.emplace_back();
    if (!input.shape) continue;
    shape.emplace();
    for (const auto& [value, param] : *input.shape) {
      if (value >= 0) {
        shape->emplace_back(value);
      } else {
        shape->push_back(Dim::symbol(param.empty() ? fresh(fmt::format("{}_{}", input.name, shape->size()))
                                                   : std::string(param)));
      }
    }
  }
  return shapes;
}

void apply_options(const LoadOptions& options, Bounds& symbols) {
  for (const auto& [name, bounds] : options.dims) {
    if (!symbols.contains(name)) {
      std::vector<std::string> names;
      for (const auto& symbol : symbols) names.push_back(quote_unless_identifier(symbol.first));
      fail(ErrorCode::invalid_argument, "the model has no size named '{}'.{} Its sizes are: {}", name,
           did_you_mean(name, names), names.empty() ? "all fixed" : fmt::to_string(fmt::join(names, ", ")));
    }
    symbols[name] = Dim::symbol(name, bounds).bounds();  // which checks them
  }
}

void fix_sizes(const proto::ValueInfo& input, const Shape& shape, const Tensor& value, Bounds& symbols) {
  const TensorType declared{declared_dtype(input), shape};
  const auto mismatch = [&](ErrorCode code) {
    fail(code, "input '{}' must be {}, but is {}", input.name, declared, value.type());
  };
  if (value.dtype() != declared.dtype) mismatch(ErrorCode::type_mismatch);
  if (value.rank() != declared.rank()) mismatch(ErrorCode::shape_mismatch);
  for (int axis = 0; axis < value.rank(); ++axis) {
    const std::int64_t extent = value.extents()[axis];
    if (const auto name = shape[axis].symbol_name()) {
      Interval& bounds = symbols.find(*name)->second;
      if (extent < bounds.low || extent > bounds.high) {
        fail(ErrorCode::shape_mismatch, "input '{}' is {}, but '{}' must be at {} {}", input.name,
             value.type(), *name, extent < bounds.low ? "least" : "most",
             std::clamp(extent, bounds.low, bounds.high));
      }
      bounds = {extent, extent};
    } else if (shape[axis] != extent) {
      mismatch(ErrorCode::shape_mismatch);
    }
  }
}

}  // namespace

std::vector<proto::ValueInfo> true_inputs(const proto::Graph& graph) {
  std::set<std::string_view> constants(graph.sparse_initializers.begin(), graph.sparse_initializers.end());
  for (const proto::Tensor& initializer : graph.initializers) constants.insert(initializer.name);
  std::vector<proto::ValueInfo> inputs = graph.inputs;
  std::erase_if(inputs, [&](const proto::ValueInfo& input) { return constants.contains(input.name); });
  return inputs;
}

DType declared_dtype(const proto::ValueInfo& info) {
  if (!info.other_kind.empty()) fail(ErrorCode::unsupported, "{} type", info.other_kind);
  return to_dtype(info.data_type);
}

Shapes input_shapes(const std::vector<proto::ValueInfo>& inputs, const LoadOptions& options,
                    const NamedTensors& pinned) {
  Bounds symbols;
  Shapes shapes = declared_shapes(inputs, symbols);
  apply_options(options, symbols);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto value = pinned.find(inputs[i].name);
    if (value != pinned.end()) fix_sizes(inputs[i], *shapes[i], value->second, symbols);
  }
  for (std::optional<Shape>& shape : shapes) {
    if (!shape) continue;
    for (Dim& dim : *shape) {
      if (dim.is_static()) continue;
      const auto& [name, bounds] = *symbols.find(*dim.symbol_name());
      dim = bounds.low == bounds.high ? Dim(bounds.low) : Dim::symbol(name, bounds);
    }
  }
  return shapes;
}

}  // namespace sinter::onnx
