// Each optimiser's arithmetic. What is the same for all elements is worked out once, in f64.
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/optim/optim.hpp"

namespace sinter::optim {
namespace {

void expect_within(std::string_view option, double value, double end, Location location) {
  if (value >= 0 && value < end) return;
  fail(ErrorCode::invalid_argument, "{} must be at least 0 and below {}, not {} ({}:{})", option, end, value,
       location.file_name(), location.line());
}

AdamOptions checked(AdamOptions options, double default_decay, Location location) {
  options.weight_decay = options.weight_decay.value_or(default_decay);
  expect_within("beta1", options.beta1, 1, location);
  expect_within("beta2", options.beta2, 1, location);
  expect_within("epsilon", options.epsilon, HUGE_VAL, location);
  expect_within("weight_decay", *options.weight_decay, HUGE_VAL, location);
  return options;
}

GraphTensor with_decay(const GraphTensor& gradient, const GraphTensor& value, double decay) {
  return decay == 0 ? gradient : gradient + value * decay;
}

// These two update `buffer`, and return its new value.
GraphTensor accumulate(const GraphTensor& buffer, double keep, const GraphTensor& term) {
  buffer.update(buffer * keep + term);
  return buffer.updated();
}

GraphTensor average(const GraphTensor& buffer, double keep, const GraphTensor& sample) {
  buffer.update(buffer + (sample - buffer) * (1 - keep));
  return buffer.updated();
}

// What Adam takes away from the parameter.
template <typename Update>
GraphTensor adam_step(const Update& update, const GraphTensor& gradient, const AdamOptions& options) {
  const DType dtype = gradient.dtype();
  const GraphTensor first = average(update.buffer("exp_avg"), options.beta1, gradient);
  const GraphTensor second = average(update.buffer("exp_avg_sq"), options.beta2, square(gradient));
  const GraphTensor rate = cast(update.learning_rate / (1 - pow(options.beta1, update.step)), dtype);
  const GraphTensor correction = cast(1 / sqrt(1 - pow(options.beta2, update.step)), dtype);
  const GraphTensor scaled = first * rate;
  return scaled / (sqrt(second) * correction + options.epsilon);
}

}  // namespace

Sgd::Sgd(const Parameters& parameters, const SgdOptions& options, Location location)
    : Optimizer(parameters, options.learning_rate, location), options_(options) {
  expect_within("momentum", options.momentum, HUGE_VAL, location);
  expect_within("weight_decay", options.weight_decay, HUGE_VAL, location);
}

GraphTensor Sgd::next_value(const Update& update) const {
  GraphTensor direction = with_decay(update.gradient, update.value, options_.weight_decay);
  if (options_.momentum != 0) {
    const GraphTensor velocity = accumulate(update.buffer("momentum_buffer"), options_.momentum, direction);
    direction = options_.nesterov ? direction + velocity * options_.momentum : velocity;
  }
  return update.value - direction * cast(update.learning_rate, direction.dtype());
}

RmsProp::RmsProp(const Parameters& parameters, const RmsPropOptions& options, Location location)
    : Optimizer(parameters, options.learning_rate, location), options_(options) {
  expect_within("alpha", options.alpha, 1, location);
  expect_within("epsilon", options.epsilon, HUGE_VAL, location);
  expect_within("momentum", options.momentum, HUGE_VAL, location);
  expect_within("weight_decay", options.weight_decay, HUGE_VAL, location);
}

GraphTensor RmsProp::next_value(const Update& update) const {
  const GraphTensor gradient = with_decay(update.gradient, update.value, options_.weight_decay);
  GraphTensor power = average(update.buffer("square_avg"), options_.alpha, square(gradient));
  if (options_.centered) power = power - square(average(update.buffer("grad_avg"), options_.alpha, gradient));
  GraphTensor direction = gradient / (sqrt(power) + options_.epsilon);
  if (options_.momentum != 0)
    direction = accumulate(update.buffer("momentum_buffer"), options_.momentum, direction);
  return update.value - direction * cast(update.learning_rate, direction.dtype());
}

Adam::Adam(const Parameters& parameters, const AdamOptions& options, Location location)
    : Optimizer(parameters, options.learning_rate, location), options_(checked(options, 0, location)) {}

GraphTensor Adam::next_value(const Update& update) const {
  return update.value -
         adam_step(update, with_decay(update.gradient, update.value, *options_.weight_decay), options_);
}

AdamW::AdamW(const Parameters& parameters, const AdamOptions& options, Location location)
    : Optimizer(parameters, options.learning_rate, location), options_(checked(options, 0.01, location)) {}

GraphTensor AdamW::next_value(const Update& update) const {
  const GraphTensor kept = cast(1 - update.learning_rate * *options_.weight_decay, update.value.dtype());
  const GraphTensor step = adam_step(update, update.gradient, options_);
  return update.value * kept - step;
}

}  // namespace sinter::optim
