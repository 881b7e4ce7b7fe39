#include "sinter/tests/support/graphs/random_leaves.hpp"

#include <cmath>
#include <cstring>

namespace sinter::test {
namespace {

constexpr std::int64_t most_elements = 6000;
constexpr std::size_t greatest_rank = 5;
constexpr int symbolic_runs = 3;

}  // namespace

RandomLeaves::RandomLeaves(Graph& graph, Random& random)
    : graph_(graph),
      random_(random),
      symbolic_(random.one_in(2)),
      special_(random.one_in(6)),
      stateful_(random.one_in(3)),
      runs_(symbolic_ ? symbolic_runs : 1) {}

std::int64_t RandomLeaves::size() {
  if (random_.one_in(50)) return 0;
  // Around a block of keys, and a run of a sum.
  if (random_.one_in(30)) return random_.pick({95, 96, 97, 127, 128, 129, 255, 257});
  if (random_.one_in(3)) return random_.pick({8, 12, 13, 15, 16, 17, 24, 29, 31, 32, 33, 47, 48, 63, 64, 65});
  return random_.between(1, 7);
}

// `m` may be 0 and `n` may not. A vector input defines each.
Dim RandomLeaves::symbol() {
  const bool positive = random_.one_in(2);
  const std::string name = positive ? "n" : "m";
  Dim symbol = graph_.dim(name, {.low = positive ? 1 : 0});
  if (runs_[0].bindings.find(name)) return symbol;
  for (Run& run : runs_) run.bindings.set(name, random_.one_in(8) ? symbol.bounds().low : size() + positive);
  input({symbol}, DType::f32);
  return symbol;
}

Dim RandomLeaves::dim() { return symbolic_ && random_.one_in(3) ? symbol() : Dim(size()); }

Shape RandomLeaves::shape(int rank) {
  Shape shape(rank);
  do {
    for (Dim& each : shape) each = dim();
  } while (!fits(shape));
  return shape;
}

bool RandomLeaves::fits(const Shape& shape) const {
  // An empty axis counts as 1, since a reduction makes it so.
  return shape.size() <= greatest_rank && std::ranges::all_of(runs_, [&](const Run& run) {
           std::int64_t count = 1;
           for (const Dim& each : shape) count *= std::max<std::int64_t>(each.evaluate(run.bindings), 1);
           return count <= most_elements;
         });
}

Tensor RandomLeaves::values(DType dtype, const Extents& extents) {
  Tensor tensor = random_.tensor(dtype, extents);
  if (!special_ || tensor.size() == 0 || random_.one_in(2)) return tensor;
  const Tensor specials = is_float(dtype) && random_.one_in(2)
                              ? tensor_of(dtype, {6}, {NAN, HUGE_VAL, -HUGE_VAL, 0, -0.0, -0.0})
                              : special_values(dtype);
  const std::int64_t width = size_of(dtype);
  for (int count = random_.below(4); count > 0; --count) {
    const std::int64_t to = random_.below(tensor.size());
    const std::int64_t from = random_.below(specials.size());
    std::memcpy(&tensor.mutable_bytes()[to * width], &specials.bytes()[from * width], width);
  }
  return tensor;
}

GraphTensor RandomLeaves::make_input(const Shape& shape, DType dtype, const Filler& fill) {
  const std::string name = "x" + std::to_string(runs_[0].inputs.size());
  for (Run& run : runs_) run.inputs.push_back(fill(evaluate(shape, run.bindings), run.bindings));
  return graph_.input(name, shape, dtype);
}

GraphTensor RandomLeaves::input(const Shape& shape, DType dtype) {
  return make_input(shape, dtype,
                    [&](const Extents& extents, const Bindings&) { return values(dtype, extents); });
}

GraphTensor RandomLeaves::variable(const Shape& shape, DType dtype) {
  if (!stateful_ || !is_static(shape) || random_.one_in(4)) return input(shape, dtype);
  return state_.emplace_back(graph_.state("", values(dtype, evaluate(shape))));
}

GraphTensor RandomLeaves::any(const Shape& shape, DType dtype) {
  if (!is_static(shape) || stateful_ || random_.one_in(2)) return variable(shape, dtype);
  return graph_.constant(values(dtype, evaluate(shape)));
}

GraphTensor RandomLeaves::indices(const Shape& shape, const Dim& extent) {
  const DType dtype = random_.pick({DType::i64, DType::i64, DType::i32, DType::i16, DType::u8, DType::u32});
  // A cast from f64 saturates, which keeps an index in range.
  const Filler fill = [&](const Extents& extents, const Bindings& bindings) {
    const auto count = static_cast<int>(extent.evaluate(bindings));
    Tensor indices(DType::f64, extents);
    for (double& index : indices.mutable_data<double>()) {
      index = random_.between(is_signed_integer(dtype) ? -count : 0, count - 1);
    }
    return indices.cast(dtype);
  };
  if (is_static(shape) && extent.is_static() && random_.one_in(2)) {
    return graph_.constant(fill(evaluate(shape), {}));
  }
  return make_input(shape, dtype, fill);
}

std::vector<std::vector<Tensor>> RandomLeaves::runs() const {
  std::vector<std::vector<Tensor>> inputs(runs_.size());
  std::ranges::transform(runs_, inputs.begin(), &Run::inputs);
  return inputs;
}

}  // namespace sinter::test
