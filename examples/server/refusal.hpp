// A request that the server turns down.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace server {

enum Status {
  ok = 200,
  bad_request = 400,
  not_found = 404,
  too_large = 413,
  wrong_media_type = 415,
  internal_error = 500,
  unavailable = 503,
};

class Refusal : public std::runtime_error {
 public:
  Refusal(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

template <typename... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> message, Args&&... args) {
  throw Refusal(bad_request, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace server
