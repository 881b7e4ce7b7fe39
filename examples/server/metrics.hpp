// Counts of what the server does, in Prometheus's text format. Any thread may call any function.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace server {

class Metrics {
 public:
  void count_reply(int status, double seconds);
  void count_batch(std::int64_t requests);
  std::string text(std::int64_t queue_length) const;

 private:
  static constexpr std::array bucket_seconds = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                0.1,    0.25,  0.5,    1.0,   2.5,  10.0};

  mutable std::mutex mutex_;
  std::map<int, std::int64_t> replies_ = {{200, 0}, {400, 0}, {503, 0}};
  std::array<std::int64_t, bucket_seconds.size()> answered_within_ = {};
  double answer_seconds_ = 0;
  std::int64_t batches_ = 0;
  std::int64_t batched_requests_ = 0;
};

}  // namespace server
