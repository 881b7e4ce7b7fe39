// Sets an environment variable until the end of a scope, for a test that has no other thread running.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace sinter::test {

// NOLINTBEGIN(concurrency-mt-unsafe): see above
class ChangedVariable {
 public:
  ChangedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  ChangedVariable(const ChangedVariable&) = delete;
  ChangedVariable& operator=(const ChangedVariable&) = delete;
  ~ChangedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace sinter::test
