// The share of the processors that Linux's control groups allow this process.
#pragma once

#include <filesystem>
#include <optional>

namespace sinter {

// In processors: the least quota of the process's group and of those above it, in version 1 or 2. Empty where
// there is none, or none can be read. `root` is where /proc and the mounts are found.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace sinter
