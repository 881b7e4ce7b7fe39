// A bounded queue of requests, and the workers that run them in batches.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "sinter/examples/server/batch.hpp"
#include "sinter/examples/server/metrics.hpp"
#include "sinter/examples/server/options.hpp"
#include "sinter/runtime/executable.hpp"

namespace server {

class Scheduler {
 public:
  // Throws for a model that cannot be served with these options.
  Scheduler(const sinter::Executable& model, const Options& options, Metrics& metrics);

  // Waits for the outputs. Throws a Refusal at once if the queue is full, and whatever these inputs would
  // make a run throw. No call may be under way when the scheduler is destroyed.
  Tensors run(Tensors inputs);

  std::int64_t queue_length() const;

 private:
  struct Request {
    Tensors inputs;
    std::chrono::steady_clock::time_point waits_until;
    std::promise<Tensors> outputs;
  };

  void work(const std::stop_token& stop, sinter::Context& context);
  std::vector<Request> next_batch(const std::stop_token& stop);
  std::vector<std::size_t> choose_batch(std::int64_t& rows) const;
  static void run_batch(sinter::Context& context, std::span<Request> batch);

  sinter::Executable model_;
  Options options_;
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Request> queue_;
  std::vector<std::jthread> workers_;  // last, so that they end first
};

}  // namespace server
