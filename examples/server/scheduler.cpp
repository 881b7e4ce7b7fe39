#include "sinter/examples/server/scheduler.hpp"

#include <algorithm>

#include "sinter/examples/server/refusal.hpp"

namespace server {

using Clock = std::chrono::steady_clock;

Scheduler::Scheduler(const sinter::Executable& model, const Options& options, Metrics& metrics)
    : model_(model), options_(options), metrics_(metrics) {
  for (const sinter::StatePort& state : model.signature().state) {
    if (!state.updated) continue;
    throw std::invalid_argument(
        fmt::format("the model updates {}, so one request would change the next one's answer", state.name));
  }
  if (options.max_batch > 1) require_batch_axis(model.signature());

  const int share = std::max(1, sinter::available_threads() / options.workers);
  const sinter::ContextOptions context_options{.threads = options.threads > 0 ? options.threads : share};
  for (int i = 0; i < options.workers; ++i) {
    workers_.emplace_back([this, context = model.make_context(context_options)](
                              const std::stop_token& stop) mutable { work(stop, context); });
  }
}

Tensors Scheduler::run(Tensors inputs) {
  // Only inputs that fit the signature may join others.
  std::vector<sinter::TensorView> views(inputs.size());
  std::ranges::transform(inputs, views.begin(), &sinter::Tensor::view);
  sinter::Bindings bindings;
  model_.signature().bind(views, bindings);

  std::future<Tensors> outputs;
  {
    const std::lock_guard lock(mutex_);
    if (std::ssize(queue_) >= options_.max_queue) throw Refusal(unavailable, "the server's queue is full");
    queue_.push_back(
        {std::move(inputs), Clock::now() + std::chrono::microseconds(options_.batch_wait_us), {}});
    outputs = queue_.back().outputs.get_future();
  }
  arrived_.notify_all();
  return outputs.get();
}

std::int64_t Scheduler::queue_length() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(queue_);
}

void Scheduler::work(const std::stop_token& stop, sinter::Context& context) {
  for (std::vector<Request> batch; !(batch = next_batch(stop)).empty(); batch.clear()) {
    metrics_.count_batch(std::ssize(batch));
    run_batch(context, batch);
  }
}

// The places of the oldest request and of those that can join it, in order. So no request starves.
std::vector<std::size_t> Scheduler::choose_batch(std::int64_t& rows) const {
  std::vector<std::size_t> places = {0};
  rows = options_.max_batch == 1 ? 1 : row_count(queue_[0].inputs);
  for (std::size_t i = 1; i < queue_.size() && rows < options_.max_batch; ++i) {
    const Tensors& inputs = queue_[i].inputs;
    if (rows + row_count(inputs) > options_.max_batch || !can_join(queue_[0].inputs, inputs)) continue;
    rows += row_count(inputs);
    places.push_back(i);
  }
  return places;
}

// Empty once it is time to stop.
std::vector<Scheduler::Request> Scheduler::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [this] { return !queue_.empty(); })) {
    std::int64_t rows = 0;
    const std::vector<std::size_t> places = choose_batch(rows);
    const Clock::time_point until = queue_[0].waits_until;
    if (rows < options_.max_batch && std::ssize(queue_) < options_.max_queue && Clock::now() < until) {
      arrived_.wait_until(lock, until);
      continue;
    }
    std::vector<Request> batch;
    for (const std::size_t place : places) {
      const auto request = queue_.begin() + static_cast<std::ptrdiff_t>(place - batch.size());
      batch.push_back(std::move(*request));
      queue_.erase(request);
    }
    return batch;
  }
  return {};
}

void Scheduler::run_batch(sinter::Context& context, std::span<Request> batch) {
  if (batch.size() == 1) {
    try {
      batch[0].outputs.set_value(context.run(batch[0].inputs));
    } catch (...) {
      batch[0].outputs.set_exception(std::current_exception());
    }
    return;
  }

  std::vector<Tensors> results;
  try {
    std::vector<const Tensors*> inputs(batch.size());
    std::ranges::transform(batch, inputs.begin(), [](const Request& request) { return &request.inputs; });
    const Tensors outputs = context.run(join(inputs));
    std::int64_t first = 0;
    for (const Request& request : batch) {
      results.push_back(take_rows(outputs, first, row_count(request.inputs)));
      first += row_count(request.inputs);
    }
  } catch (const std::exception&) {
    // One request's fault, such as an index out of range, must not fail the others.
    for (Request& request : batch) run_batch(context, {&request, 1});
    return;
  }
  for (std::size_t i = 0; i < batch.size(); ++i) batch[i].outputs.set_value(std::move(results[i]));
}

}  // namespace server
