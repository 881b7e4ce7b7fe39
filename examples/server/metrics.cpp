#include "sinter/examples/server/metrics.hpp"

#include <string_view>

#include "sinter/examples/server/refusal.hpp"

namespace server {

void Metrics::count_reply(int status, double seconds) {
  const std::lock_guard lock(mutex_);
  ++replies_[status];
  // Refusals are quick, so they would make an overloaded server look fast.
  if (status != ok) return;
  answer_seconds_ += seconds;
  for (std::size_t i = 0; i < bucket_seconds.size(); ++i) answered_within_[i] += seconds <= bucket_seconds[i];
}

void Metrics::count_batch(std::int64_t requests) {
  const std::lock_guard lock(mutex_);
  ++batches_;
  batched_requests_ += requests;
}

std::string Metrics::text(std::int64_t queue_length) const {
  std::string text;
  std::string_view metric;
  const auto declare = [&](std::string_view name, std::string_view type, std::string_view help) {
    metric = name;
    text += fmt::format("# HELP sinter_{0} {1}\n# TYPE sinter_{0} {2}\n", name, help, type);
  };
  const auto sample = [&](std::string_view suffix, auto value) {
    text += fmt::format("sinter_{}{} {}\n", metric, suffix, value);
  };

  const std::lock_guard lock(mutex_);
  declare("requests_total", "counter", "Inference requests, by the status of the reply.");
  for (const auto& [status, count] : replies_) sample(fmt::format("{{status=\"{}\"}}", status), count);

  declare("request_duration_seconds", "histogram", "The time to answer a request that succeeds.");
  for (std::size_t i = 0; i < bucket_seconds.size(); ++i) {
    sample(fmt::format("_bucket{{le=\"{}\"}}", bucket_seconds[i]), answered_within_[i]);
  }
  sample("_bucket{le=\"+Inf\"}", replies_.at(ok));
  sample("_sum", answer_seconds_);
  sample("_count", replies_.at(ok));

  declare("batch_requests", "summary", "The requests in each batch.");
  sample("_sum", batched_requests_);
  sample("_count", batches_);

  declare("queue_length", "gauge", "Requests that wait for a worker.");
  sample("", queue_length);
  return text;
}

}  // namespace server
