#include "sinter/modules/nn/layers/checks.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::nn {

void reject_setting(std::string_view layer, std::string_view problem, Location location) {
  const std::string_view path = location.file_name();
  fail(ErrorCode::invalid_argument, "{}: {} ({}:{})", layer, problem, path.substr(path.find_last_of('/') + 1),
       location.line());
}

std::int64_t checked_size(std::string_view layer, std::string_view what, std::int64_t size, Location location,
                          std::int64_t least) {
  if (size < least)
    reject_setting(layer, fmt::format("{} must be at least {}, not {}", what, least, size), location);
  return size;
}

double checked_fraction(std::string_view layer, std::string_view what, double fraction, Location location) {
  if (fraction >= 0 && fraction <= 1) return fraction;
  reject_setting(layer, fmt::format("{} must be from 0 to 1, not {}", what, fraction), location);
}

DType checked_dtype(std::string_view layer, DType dtype, Location location) {
  if (!is_float(dtype))
    reject_setting(layer, fmt::format("parameters must be floats, not {}", dtype), location);
  return dtype;
}

void reject_input(std::string_view layer, std::string_view problem, const GraphTensor& x) {
  reject(ErrorCode::shape_mismatch, layer, problem, x, Location::current());
}

void expect_sizes(std::string_view layer, const GraphTensor& x, int first, const Shape& sizes) {
  const std::string problem = fmt::format("the sizes from axis {} must be {}", first, to_string(sizes));
  if (first < 0) first += x.rank();
  if (first < 0 || first + std::ssize(sizes) > x.rank()) reject_input(layer, problem, x);
  GraphState& state = GraphState::of(x);
  ir::Inference check(layer, {x.type()}, state.place(Location::current()));
  for (const Dim& size : sizes) check.unify(x.shape()[first++], size, problem);
  for (Requirement& requirement : check.take_requirements()) state.graph.require(std::move(requirement));
}

}  // namespace sinter::nn
