#include <cmath>
#include <numbers>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

// Successive tensors of random bits for one call.
class Draws {
 public:
  Draws(std::string_view op, Graph& graph, Shape shape, const RandomOptions& options, Location location)
      : graph_(graph), shape_(std::move(shape)), seed_(options.seed), location_(location) {
    if (!is_float(options.dtype)) {
      fail(ErrorCode::type_mismatch, "{}: needs a floating-point dtype, not {} ({})", op, options.dtype,
           GraphState::of(graph).place(location));
    }
  }

  // Multiples of the dtype's least spacing below 1, so that none rounds up to 1.
  GraphTensor uniform(DType dtype) {
    constexpr int word = 32;
    const int digits = dtype == DType::f64 ? 53 : (dtype == DType::f32 ? 24 : (dtype == DType::f16 ? 11 : 8));
    const DType wide = arithmetic_dtype(dtype);
    GraphTensor fraction =
        here(leading_bits(std::min(digits, word), wide)) * std::ldexp(1.0, -std::min(digits, word));
    if (digits > word) {
      const GraphTensor rest = here(leading_bits(digits - word, wide)) * std::ldexp(1.0, -digits);
      fraction = here(fraction) + rest;
    }
    return cast(fraction, dtype, location_);
  }

  Operand here(const GraphTensor& tensor) const { return {tensor, location_}; }

 private:
  GraphTensor leading_bits(int count, DType dtype) {
    GraphState& state = GraphState::of(graph_);
    if (seed_) seed_ = scramble_seed(*seed_);
    const GraphTensor key = seed_ ? graph_.constant(Tensor::of<std::uint64_t>({}, {*seed_}), location_)
                                  : state.random_key(location_);
    const auto stream = static_cast<std::int64_t>(seed_ ? 0 : state.graph.size());
    const GraphTensor bits = make_op(ir::RandomBits{shape_, stream}, {key}, location_);
    return cast(here(bits) / (std::uint32_t{1} << (32 - count)), dtype, location_);
  }

  Graph& graph_;
  Shape shape_;
  std::optional<std::uint64_t> seed_;
  Location location_;
};

}  // namespace

GraphTensor full(Graph& graph, Shape shape, double value, DType dtype, Location location) {
  if (!is_float(dtype) && !holds_exactly(dtype, value))
    fail(ErrorCode::type_mismatch, "full: {} cannot hold {} ({})", dtype, value,
         GraphState::of(graph).place(location));
  return broadcast_to(graph.scalar(value, dtype, location), std::move(shape), location);
}

GraphTensor zeros(Graph& graph, Shape shape, DType dtype, Location location) {
  return full(graph, std::move(shape), 0, dtype, location);
}

GraphTensor ones(Graph& graph, Shape shape, DType dtype, Location location) {
  return full(graph, std::move(shape), 1, dtype, location);
}

GraphTensor full_like(const GraphTensor& x, double value, Location location) {
  Graph graph = x.graph();
  return full(graph, x.shape(), value, x.dtype(), location);
}

GraphTensor zeros_like(const GraphTensor& x, Location location) { return full_like(x, 0, location); }

GraphTensor ones_like(const GraphTensor& x, Location location) { return full_like(x, 1, location); }

// In 64 bits, so that each element is rounded once.
GraphTensor arange(Graph& graph, double start, double stop, double step, DType dtype, Location location) {
  const double count = std::max(std::ceil((stop - start) / step), 0.0);
  const double last = start + std::max(count - 1, 0.0) * step;
  const auto holds_ends = [&](DType type) { return holds_exactly(type, start) && holds_exactly(type, last); };
  const bool whole = holds_exactly(DType::i64, step) && holds_ends(DType::i64);
  if (step == 0 || !holds_exactly(DType::i64, count) || (!is_float(dtype) && !(whole && holds_ends(dtype)))) {
    fail(ErrorCode::invalid_argument, "arange: {} cannot count from {} to {} by {} ({})", dtype, start, stop,
         step, GraphState::of(graph).place(location));
  }
  const GraphTensor steps = graph.iota(static_cast<std::int64_t>(count), location);
  const Operand wide(cast(steps, whole ? DType::i64 : DType::f64, location), location);
  return cast(Operand(wide * step, location) + start, dtype, location);
}

GraphTensor eye(Graph& graph, const Dim& rows, const Dim& columns, std::int64_t offset, DType dtype,
                Location location) {
  const GraphTensor wanted = Operand(unsqueeze(graph.iota(rows, location), 1, location), location) + offset;
  return cast(equal({wanted, location}, graph.iota(columns, location)), dtype, location);
}

GraphTensor uniform(Graph& graph, Shape shape, const RandomOptions& options, Location location) {
  return Draws("uniform", graph, std::move(shape), options, location).uniform(options.dtype);
}

// The Box-Muller transform.
GraphTensor normal(Graph& graph, Shape shape, const RandomOptions& options, Location location) {
  Draws draws("normal", graph, std::move(shape), options, location);
  const auto here = [&](const GraphTensor& tensor) { return draws.here(tensor); };
  const DType wide = arithmetic_dtype(options.dtype);
  const GraphTensor positive = Operand(1, location) - draws.uniform(wide);
  const GraphTensor radius = sqrt(here(here(log(here(positive))) * -2));
  const GraphTensor angle = here(draws.uniform(wide)) * (2 * std::numbers::pi);
  return cast(here(radius) * cos(here(angle)), options.dtype, location);
}

}  // namespace sinter
