// What all optimisers share: their state, and the way from gradients to updates.
#include <cmath>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/origin_scope.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/widened.hpp"
#include "sinter/modules/optim/optim.hpp"

namespace sinter::optim {
namespace {

Tensor checked_rate(double rate) {
  if (!(rate >= 0) || std::isinf(rate))
    fail(ErrorCode::invalid_argument, "the learning rate must be finite and at least 0, not {}", rate);
  return Tensor::scalar(DType::f64, rate);
}

Graph graph_of(const Parameters& parameters, Location location) {
  if (parameters.named.empty())
    fail(ErrorCode::invalid_argument, "an optimiser needs parameters ({}:{})", location.file_name(),
         location.line());
  return parameters.named.front().second.graph();
}

bool is_leaf(const GraphTensor& x) {
  return GraphState::of(x).leaves.contains(GraphState::cell_of(x).source);
}

}  // namespace

Parameters::Parameters(const std::vector<GraphTensor>& tensors) {
  named.reserve(tensors.size());
  for (const GraphTensor& tensor : tensors) named.emplace_back(tensor.name(), tensor);
}

Optimizer::Optimizer(const Parameters& parameters, double learning_rate, Location location)
    : learning_rate_(graph_of(parameters, location).state("", checked_rate(learning_rate), location)),
      step_(learning_rate_.graph().state("", Tensor(DType::i64, {}), location)) {
  GraphState& state = GraphState::of(step_);
  state.changing_state.insert(learning_rate_.name());
  std::set<ir::Value> seen;  // a tied parameter takes one step
  for (const auto& [name, tensor] : parameters.named) {
    state.value_of(tensor, location);
    const ir::Value source = GraphState::cell_of(tensor).source;
    if (!state.graph[source].is_state())
      reject(ErrorCode::invalid_argument, "optimiser", "only a tensor from Graph::parameter can be trained",
             tensor, location);
    if (!is_leaf(tensor) || !seen.insert(source).second) continue;
    names_.push_back(name);
    parameters_.push_back(tensor);
  }
  if (parameters_.empty())
    fail(ErrorCode::invalid_argument, "optimiser: no parameter requires a gradient ({})",
         state.place(location));
}

void Optimizer::minimize(const GraphTensor& loss, const Clipping& clipping, Location location) {
  if (element_count(loss.shape()) != 1)
    reject(ErrorCode::shape_mismatch, "minimize", "the loss must be one number", loss, location);
  if (!loss.requires_grad())
    reject(ErrorCode::invalid_argument, "minimize", "the loss depends on nothing that requires a gradient",
           loss, location);
  // As in PyTorch, a parameter that the loss does not reach takes no step, not even of weight decay.
  const GraphState& state = GraphState::of(loss);
  const ir::ValueMap<bool> reached =
      gradient::upstream_of(state.graph, std::array{state.value_of(loss, location)});
  const auto is_used = [&](const GraphTensor& parameter) {
    return reached[state.value_of(parameter, location)];
  };
  keep_only(is_used);
  apply(grad(loss, parameters_, std::nullopt, location), clipping, location);
}

void Optimizer::step(const Clipping& clipping, Location location) {
  if (std::ranges::none_of(parameters_, &GraphTensor::has_grad))
    reject(ErrorCode::invalid_argument, "step", "no parameter has a gradient. Call backward first",
           parameters_.front(), location);
  keep_only(&GraphTensor::has_grad);
  std::vector<GraphTensor> gradients;
  gradients.reserve(parameters_.size());
  for (const GraphTensor& parameter : parameters_) gradients.push_back(parameter.grad(location));
  apply(gradients, clipping, location);
  for (const GraphTensor& gradient : gradients) gradient.update(zeros_like(gradient, location), location);
}

void Optimizer::keep_only(const std::function<bool(const GraphTensor&)>& is_wanted) {
  for (std::size_t i = parameters_.size(); !applied_ && i-- > 0;) {
    if (is_wanted(parameters_[i]) && is_leaf(parameters_[i])) continue;
    parameters_.erase(parameters_.begin() + i);
    names_.erase(names_.begin() + i);
  }
}

void Optimizer::apply(const std::vector<GraphTensor>& gradients, const Clipping& clipping,
                      Location location) {
  const OriginScope origin(step_, location);
  const std::string& place = GraphState::of(step_).origin;
  if (applied_)
    fail(ErrorCode::invalid_argument,
         "this optimiser's step is already in the graph ({}). Each run takes one step", place);
  if (gradients.size() != parameters_.size())
    fail(ErrorCode::invalid_argument, "apply: there are {} gradients for {} parameters ({})",
         gradients.size(), parameters_.size(), place);
  std::vector<GraphTensor> wide;
  wide.reserve(gradients.size());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].type() != parameters_[i].type()) {
      fail(ErrorCode::shape_mismatch, "apply: '{}' is {}, but its gradient is {} ({})", names_[i],
           parameters_[i].type(), gradients[i].type(), place);
    }
    wide.push_back(widened(gradients[i]));
  }
  wide = clip_gradients(std::move(wide), clipping);
  applied_ = true;
  step_.update(step_ + 1);
  const GraphTensor count = cast(step_.updated(), DType::f64);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const GraphTensor& parameter = parameters_[i];
    const auto buffer = [&](const std::string& name) {
      const Tensor zeros(wide[i].dtype(), evaluate(parameter.shape()));
      return buffers_.emplace_back(fmt::format("{}.{}", names_[i], name), step_.graph().state("", zeros))
          .second;
    };
    const GraphTensor next =
        next_value({widened(parameter.updated()), wide[i], learning_rate_, count, buffer});
    parameter.update(cast(next, parameter.dtype()));
  }
}

double Optimizer::learning_rate() const { return learning_rate_.value().as_double(0); }

void Optimizer::set_learning_rate(double rate) const { learning_rate_.set(checked_rate(rate)); }

StateDict Optimizer::state_dict() const {
  StateDict entries{{"learning_rate", learning_rate_}, {"step", step_}};
  GraphState& state = GraphState::of(step_);
  if (const std::optional<ir::Value> key = state.graph.find_input(GraphState::random_key_name))
    entries.emplace_back(GraphState::random_key_name, state.handle(*key));
  entries.insert(entries.end(), buffers_.begin(), buffers_.end());
  return entries;
}

std::vector<GraphTensor> clip_gradients(std::vector<GraphTensor> gradients, const Clipping& clipping,
                                        Location location) {
  if (gradients.empty()) return gradients;
  for (const std::optional<double>& limit : {clipping.norm, clipping.value}) {
    if (limit && !(*limit > 0))
      reject(ErrorCode::invalid_argument, "clip_gradients", "a limit must be positive", gradients.front(),
             location);
  }
  const OriginScope origin(gradients.front(), location);
  if (clipping.value) {
    for (GraphTensor& gradient : gradients) gradient = clip(gradient, -*clipping.value, *clipping.value);
  }
  if (!clipping.norm) return gradients;
  GraphTensor total = gradients.front().graph().scalar(0, DType::f64);
  for (const GraphTensor& gradient : gradients)
    total = total + cast(sum(square(widened(gradient))), DType::f64);
  constexpr double guard = 1e-6;  // PyTorch's
  const GraphTensor factor = minimum(*clipping.norm / (sqrt(total) + guard), 1);
  for (GraphTensor& gradient : gradients) gradient = gradient * cast(factor, gradient.dtype());
  return gradients;
}

}  // namespace sinter::optim
