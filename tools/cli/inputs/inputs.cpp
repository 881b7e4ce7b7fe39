#include "sinter/tools/cli/inputs/inputs.hpp"

#include <cmath>

#include "sinter/codegen/inspect/sizes.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/extension.hpp"
#include "sinter/tools/cli/inputs/generate.hpp"

namespace sinter::cli {
namespace {

// Leaves a tensor of another kind alone, for the signature to refuse.
Tensor convert_width(const Port& input, const Tensor& given) {
  const DType from = given.dtype();
  const DType to = input.type.dtype;
  const bool same_kind = (is_integer(from) && is_integer(to)) || (is_float(from) && is_float(to));
  if (from == to || !same_kind) return given;
  Tensor converted = given.cast(to);
  for (std::int64_t i = 0; i < given.size(); ++i) {
    const double before = given.as_double(i);
    const double after = converted.as_double(i);
    if (is_float(to) ? std::isinf(after) && !std::isinf(before) : after != before) {
      fail(ErrorCode::type_mismatch, "input '{}' must be {}, but is {}, and its element {} ({}) does not fit",
           input.name, to, from, i, before);
    }
  }
  notice("converted input '{}' from {} to {}", input.name, from, to);
  return converted;
}

// Reports a wrong shape before anything is generated to match it.
void check_shapes(const Signature& signature, const NamedTensors& given, const Bindings& sizes) {
  std::vector<Extents> shapes;
  for (const Port& input : signature.inputs) {
    const auto found = given.find(input.name);
    shapes.push_back(found == given.end() ? evaluate(input.type.shape, sizes) : found->second.extents());
  }
  signature.bind(shapes);
}

}  // namespace

NamedTensors read_inputs(const ModelOptions& options) {
  NamedTensors inputs;
  for (const auto& [name, path] : options.input_files) {
    try {
      inputs.emplace(name, has_extension(path, ".pb") ? onnx::load_tensor(path) : npy::load(path));
    } catch (const Error& error) {
      // A file of a dtype that Sinter lacks is the wrong dtype for any model that it loads.
      fail(ErrorCode::invalid_file, "input '{}': {}", name, error.what());
    }
  }
  return inputs;
}

void check_input_names(const Signature& signature, NamedTensors given) {
  for (const Port& input : signature.inputs) given.try_emplace(input.name);
  signature.in_order(given);
}

std::vector<Tensor> complete_inputs(const ir::Graph& graph, NamedTensors given) {
  const Signature signature = graph.signature();
  check_input_names(signature, given);
  for (const Port& input : signature.inputs) {
    if (const auto found = given.find(input.name); found != given.end()) {
      found->second = convert_width(input, found->second);
    } else if (input.pinned) {
      notice("input '{}' was not given: using the value that the graph is pinned to", input.name);
      given.emplace(input.name, *input.pinned);
    }
  }
  const Bindings sizes = choose_sizes(signature, given);
  check_shapes(signature, given, sizes);

  const ir::ValueMap<Domain> domains = find_domains(graph, sizes);
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const auto& [name, type, pinned] = signature.inputs[i];
    if (given.contains(name)) continue;
    const Tensor value = generate(type.dtype, evaluate(type.shape, sizes), domains[graph.inputs()[i]], i);
    notice("input '{}' was not given: using seeded random values of {}", name, value.type());
    given.emplace(name, value);
  }
  std::vector<Tensor> inputs = signature.in_order(given);
  reference::bind_inputs(graph, inputs);
  return inputs;
}

}  // namespace sinter::cli
