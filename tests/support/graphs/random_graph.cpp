#include "sinter/tests/support/graphs/random_graph.hpp"

#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/tests/support/graphs/grower.hpp"

namespace sinter::test {

// A move that is listed twice is twice as likely.
const std::vector<Grower::Move> Grower::all_moves = {
    &Grower::elementwise,    &Grower::elementwise, &Grower::elementwise, &Grower::elementwise,
    &Grower::arithmetic,     &Grower::arithmetic,  &Grower::choose,      &Grower::convert,
    &Grower::count,          &Grower::views,       &Grower::views,       &Grower::views,
    &Grower::views,          &Grower::join,        &Grower::look_up,     &Grower::reduce,
    &Grower::reduce,         &Grower::multiply,    &Grower::multiply,    &Grower::normalize,
    &Grower::activate,       &Grower::attend,      &Grower::pool,        &Grower::convolve,
    &Grower::scan,           &Grower::order,       &Grower::place,       &Grower::draw,
    &Grower::miss_softmax,   &Grower::miss_norm,   &Grower::miss_gelu,   &Grower::miss_attention,
    &Grower::multiply_narrow};

const std::vector<Grower::Move> Grower::chains = {
    &Grower::undo,   &Grower::undo,  &Grower::classify, &Grower::classify, &Grower::decide,
    &Grower::decide, &Grower::dense, &Grower::respond,  &Grower::respond,  &Grower::attend};

RandomGraph Grower::grow() {
  const bool trains = random_.one_in(3);
  // Fused gradients promise nothing about infinities, and a 16-bit one has bounds too wide to tell much.
  if (trains) leaves_.keep_finite();
  const DType dtype = !random_.one_in(3) ? DType::f32
                      : trains           ? random_.pick({DType::f64, DType::f64, DType::f64, DType::f16})
                                         : random_.pick(all_dtypes);
  pool_.push_back(leaves_.variable(leaves_.shape(random_.between(1, 4)), dtype));
  for (int moves = trains ? random_.between(1, 4) : random_.between(2, 9); moves > 0; --moves) {
    const GraphTensor x = random_.one_in(5) ? random_.pick(pool_) : pool_.back();
    const GraphTensor result = (this->*random_.pick(trains && !random_.one_in(3) ? chains : all_moves))(x);
    if (leaves_.fits(result.shape())) pool_.push_back(result);
  }
  // An output may be an intermediate, an input, or another output again.
  if (!trains || !random_.one_in(4)) pool_.back().retrieve("result");
  for (int extra = random_.below(trains ? 2 : 3); extra > 0; --extra) {
    random_.pick(pool_).retrieve("extra_" + std::to_string(extra));
  }
  const Gradients gradients = trains ? differentiate() : Gradients{};
  for (const GraphTensor& state : leaves_.state()) update(state, gradients);
  return {ir::prune(graph_.ir()), leaves_.runs()};
}

GraphTensor Grower::inner(const GraphTensor& x) {
  if (leaves_.fits(x.shape())) inner_.push_back(x);
  return x;
}

// The last tensor. A link of a chain may get a second consumer, a hook, or a place among the outputs.
GraphTensor Grower::objective() {
  GraphTensor y = as_float(pool_.back());
  if (inner_.empty()) return y;
  if (random_.one_in(4)) y = y + cast(sum(sin(random_.pick(inner_))), y.dtype());
  if (random_.one_in(6)) random_.pick(inner_).register_hook([](const GraphTensor& g) { return g * -1.5; });
  if (random_.one_in(6)) random_.pick(inner_).retrieve("link");
  return y;
}

Grower::Gradients Grower::differentiate() {
  const GraphTensor y = objective();
  std::vector<GraphTensor> xs = graph_.inputs();
  xs.insert(xs.end(), leaves_.state().begin(), leaves_.state().end());
  const ir::ValueMap<bool> reached =
      gradient::upstream_of(graph_.ir(), std::array{GraphState::of(y).value_of(y, {})});
  std::erase_if(xs, [&](const GraphTensor& x) {
    return !reached[GraphState::of(x).value_of(x, {})] || random_.one_in(8);
  });
  if (!inner_.empty() && random_.one_in(4)) xs.push_back(random_.pick(inner_));
  if (xs.empty() || random_.one_in(6)) xs.push_back(random_.pick(pool_));
  std::erase_if(xs, [](const GraphTensor& x) { return !is_float(x.dtype()); });
  if (xs.empty()) xs.push_back(y);

  std::vector<GraphTensor> found =
      random_.one_in(4) ? grad(y, xs) : grad(y, xs, leaves_.any(y.shape(), y.dtype()));
  if (random_.one_in(6)) {
    const GraphTensor first = random_.pick(found).retrieve("first_order");
    found = grad(first, xs, leaves_.any(first.shape(), first.dtype()));
  }
  Gradients gradients;
  gradients.reserve(xs.size());
  for (std::size_t i = 0; i < xs.size(); ++i) {
    // Of state, the update may be all that is kept.
    if (i == 0 || !graph_.ir()[GraphState::of(xs[i]).value_of(xs[i], {})].is_state() || random_.one_in(3))
      found[i].retrieve("gradient_" + std::to_string(i));
    gradients.emplace_back(xs[i], found[i]);
  }
  return gradients;
}

// A kernel that wrote the new value over the old too early would spoil most of these.
void Grower::update(const GraphTensor& state, const Gradients& gradients) {
  const auto gradient =
      std::ranges::find(gradients, state.name(), [](const auto& each) { return each.first.name(); });
  if (gradient != gradients.end()) return state.update(state - gradient->second * 0.25);
  std::vector<GraphTensor> alike = pool_;
  alike.insert(alike.end(), leaves_.state().begin(), leaves_.state().end());
  std::erase_if(alike, [&](const GraphTensor& x) { return x.type() != state.type(); });
  const GraphTensor other = random_.pick(alike);
  const int axis = state.rank() == 0 ? 0 : random_.below(state.rank());
  switch (random_.below(state.rank() == 0 ? 4 : 6)) {
    case 0: return;
    case 1: return state.update(other);
    case 2: return state.update(maximum(state, other));
    case 3: return state.update(minimum(state, cast(max(pool_.back()), state.dtype())));
    case 4: return state.update(minimum(flip(state, axis), other));
    default: return state.update(where(other < max(state, axis, true), other, state));
  }
}

RandomGraph random_graph(std::uint64_t seed) { return Grower(seed).grow(); }

ir::Graph with_only_output(const ir::Graph& graph, ir::Value value) {
  ir::Graph copy = graph.successor();
  for (const ir::Value each : graph.values()) copy.add(graph[each]);
  copy.add_output("result", value);
  return ir::prune(copy);
}

}  // namespace sinter::test
