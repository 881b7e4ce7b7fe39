// How a suite says that it cannot run here.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace sinter::test {

// Ends the process with the status that CTest counts as skipped.
[[noreturn]] inline void skip_suite(const std::string& reason) {
  std::printf("skipped: %s\n", reason.c_str());
  std::fflush(stdout);
  std::quick_exit(SINTER_SKIP_STATUS);
}

}  // namespace sinter::test
