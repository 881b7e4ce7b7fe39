#include "sinter/graph/types/signature.hpp"

#include <cstring>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/graph/types/suggest.hpp"

namespace sinter {
namespace {

constexpr std::int64_t unset = -1;

TensorType type_of(const TensorView& view) { return {view.dtype, to_shape(view.extents)}; }

std::string input_names(const Signature& signature) {
  std::vector<std::string> names;
  names.reserve(signature.inputs.size());
  for (const Port& input : signature.inputs) names.push_back(fmt::format("'{}'", input.name));
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

void check_layout(const Port& input, const TensorView& given) {
  if (given.dtype != input.type.dtype) {
    fail(ErrorCode::type_mismatch, "input '{}' must be {}, but is {}", input.name, input.type,
         type_of(given));
  }
  if (given.extents.size() != input.type.shape.size() ||
      std::ranges::any_of(given.extents, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorCode::shape_mismatch, "input '{}' must be {}, but is {}", input.name, input.type,
         type_of(given));
  }
}

void define_symbols(const Signature& signature, std::size_t position, const TensorView& given,
                    Bindings& bindings) {
  const Port& input = signature.inputs[position];
  for (int axis = 0; axis < input.type.rank(); ++axis) {
    const Dim& dim = input.type.shape[axis];
    const std::optional<std::string_view> name = dim.symbol_name();
    if (!name) continue;
    const std::int64_t extent = given.extents[axis];
    if (const std::int64_t earlier = *bindings.find(*name); earlier != unset && earlier != extent) {
      const Port& first = *std::ranges::find_if(
          signature.inputs, [&](const Port& port) { return std::ranges::count(port.type.shape, dim) > 0; });
      fail(ErrorCode::shape_mismatch, "inputs disagree on '{}': it is {} in '{}', but {} on axis {} of '{}'",
           *name, earlier, first.name, extent, axis, input.name);
    }
    if (const Interval bounds = dim.bounds(); extent < bounds.low || extent > bounds.high) {
      fail(ErrorCode::shape_mismatch, "input '{}' is {}, but '{}' must be at {} {}", input.name,
           type_of(given), *name, extent < bounds.low ? "least" : "most",
           extent < bounds.low ? bounds.low : bounds.high);
    }
    bindings.set(*name, extent);
  }
}

void bind_shapes(const Signature& signature, std::span<const TensorView> given, Bindings& bindings) {
  const std::vector<Port>& inputs = signature.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_layout(inputs[i], given[i]);
    for (const Dim& dim : inputs[i].type.shape) {
      if (const auto name = dim.symbol_name()) bindings.set(*name, unset);
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) define_symbols(signature, i, given[i], bindings);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].type.shape;
    if (!std::ranges::equal(shape, given[i].extents, {},
                            [&](const Dim& dim) { return dim.evaluate(bindings); })) {
      fail(ErrorCode::shape_mismatch, "input '{}' must be {}{}, but is {}", inputs[i].name, inputs[i].type,
           describe_symbols(shape, bindings), type_of(given[i]));
    }
  }
  check_requirements(signature, 0, bindings);
}

void check_count(const Signature& signature, std::size_t given) {
  if (given != signature.inputs.size()) {
    fail(ErrorCode::invalid_argument, "the graph takes {} inputs ({}), but {} were given",
         signature.inputs.size(), input_names(signature), given);
  }
}

}  // namespace

std::string to_string(const Requirement& requirement) {
  return fmt::format("{} {} {}", requirement.left,
                     requirement.relation == Requirement::Relation::equal ? "==" : "<=", requirement.right);
}

std::vector<Dim> Signature::symbols() const {
  std::vector<Dim> found;
  for (const Port& input : inputs) {
    for (const Dim& dim : input.type.shape) {
      if (dim.symbol_name() && std::ranges::find(found, dim) == found.end()) found.push_back(dim);
    }
  }
  return found;
}

void Signature::bind(std::span<const TensorView> given, Bindings& bindings) const {
  check_count(*this, given.size());
  bind_shapes(*this, given, bindings);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Tensor>& pinned = inputs[i].pinned;
    if (pinned && !std::ranges::equal(pinned->extents(), given[i].extents)) {
      fail(ErrorCode::shape_mismatch, "input '{}' is pinned to a value of {}, but is {}", inputs[i].name,
           pinned->type(), type_of(given[i]));
    }
    if (element_count(given[i].extents) == 0) continue;
    if (given[i].data == nullptr)
      fail(ErrorCode::invalid_argument, "the buffer of input '{}' is null", inputs[i].name);
    if (pinned && given[i].memory != Memory::host) {
      fail(ErrorCode::invalid_argument, "input '{}' decides a shape, so it must be in host memory",
           inputs[i].name);
    }
    if (pinned && std::memcmp(pinned->bytes().data(), given[i].data, pinned->bytes().size()) != 0) {
      fail(ErrorCode::invalid_argument,
           "input '{}' decides a shape, so it must keep the value that it had at import. Import the model "
           "again "
           "with the new value",
           inputs[i].name);
    }
  }
}

Bindings Signature::bind(std::span<const Extents> given) const {
  check_count(*this, given.size());
  std::vector<TensorView> views;
  views.reserve(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) views.push_back({inputs[i].type.dtype, given[i]});
  Bindings bindings;
  bind_shapes(*this, views, bindings);
  return bindings;
}

std::vector<Tensor> Signature::in_order(const NamedTensors& given) const {
  const auto is_given = [&](const Port& input) { return given.contains(input.name); };
  if (std::ranges::count_if(inputs, is_given) < std::ssize(given)) {
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &Port::name);
    for (const auto& [name, tensor] : given) {
      if (std::ranges::count(names, name) > 0) continue;
      fail(ErrorCode::invalid_argument, "there is no input '{}'.{} The inputs are: {}", name,
           did_you_mean(name, names), input_names(*this));
    }
  }
  std::vector<Tensor> ordered;
  for (const Port& input : inputs) {
    const auto found = given.find(input.name);
    if (found == given.end())
      fail(ErrorCode::invalid_argument, "input '{}' ({}) has no value", input.name, input.type);
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace sinter
