#include "sinter/modules/nn/init.hpp"

#include <cmath>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::nn::init {
namespace {

using Pair = std::array<float, 2>;

thread_local int open_skips = 0;

// Points in the square from -1 to 1, one from each word of SplitMix64. The reference evaluator would take
// minutes to draw a large model's parameters.
class Points {
 public:
  explicit Points(Graph& graph) : counter_(GraphState::of(graph).take_seed()) {}

  Pair next() {
    std::uint64_t bits = counter_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    return {coordinate(bits), coordinate(bits >> 32)};
  }

 private:
  // An odd multiple of 2^-24, so that the values are symmetric and none is 0.
  static float coordinate(std::uint64_t bits) {
    return static_cast<float>((static_cast<std::int32_t>(bits) >> 7) | 1) * 0x1p-24F;
  }

  std::uint64_t counter_;
};

template <typename Draw>
Tensor draw_pairs(std::string_view name, Extents extents, double scale, DType dtype, const Draw& draw) {
  if (!is_float(dtype))
    fail(ErrorCode::type_mismatch, "init::{}: needs a floating-point dtype, not {}", name, dtype);
  if (!std::isfinite(scale) || scale < 0)
    fail(ErrorCode::invalid_argument, "init::{}: {} is no measure of spread", name, scale);
  if (open_skips > 0) return {dtype, std::move(extents)};
  Tensor tensor(DType::f32, std::move(extents));
  const std::span<float> values = tensor.mutable_data();
  const auto factor = static_cast<float>(scale);
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const Pair pair = draw();
    values[i] = pair[0] * factor;
    if (i + 1 < values.size()) values[i + 1] = pair[1] * factor;
  }
  return dtype == DType::f32 ? tensor : tensor.cast(dtype);
}

}  // namespace

Skip::Skip() { ++open_skips; }

Skip::~Skip() { --open_skips; }

Tensor constant(Extents extents, double value, DType dtype) {
  Tensor tensor(dtype, std::move(extents));
  const Tensor element = Tensor::scalar(dtype, value);
  with_element_type(
      dtype, [&]<typename T>(T) { std::ranges::fill(tensor.mutable_data<T>(), element.data<T>()[0]); });
  return tensor;
}

Tensor uniform(Graph& graph, Extents extents, double bound, DType dtype) {
  Points points(graph);
  return draw_pairs("uniform", std::move(extents), bound, dtype, [&] { return points.next(); });
}

// Marsaglia's polar method.
Tensor normal(Graph& graph, Extents extents, double deviation, DType dtype) {
  Points points(graph);
  return draw_pairs("normal", std::move(extents), deviation, dtype, [&] {
    while (true) {
      const auto [x, y] = points.next();
      const float square = x * x + y * y;
      if (square >= 1) continue;
      const float factor = std::sqrt(-2 * std::log(square) / square);
      return Pair{x * factor, y * factor};
    }
  });
}

}  // namespace sinter::nn::init
