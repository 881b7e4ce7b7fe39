// The one exception type that Sinter throws.
#pragma once

#include <stdexcept>
#include <string>

namespace sinter {

enum class ErrorCode {
  invalid_argument,  // a name, axis, option or call order that makes no sense
  type_mismatch,
  shape_mismatch,
  version_mismatch,    // a view whose base has been changed in place
  index_out_of_range,  // found in a tensor's values during a run
  invalid_file,        // a file that is not what it should be
  io,                  // a file that cannot be read or written
  unsupported,         // valid, but needs something that Sinter lacks
  out_of_memory,
  internal,  // a bug in Sinter
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace sinter
