// A compile that is kept on disk for the next process. docs/artifacts.md is the reference.
#pragma once

#include <filesystem>

#include "sinter/codegen/compile.hpp"
#include "sinter/runtime/log.hpp"

namespace sinter {

// SINTER_CACHE_DIR, or else `sinter` in XDG_CACHE_HOME or ~/.cache. Empty if there is no home.
std::filesystem::path default_cache_folder();

struct CacheOptions {
  // Any number of processes may share it. The entries lie in a folder within it that only the user can open.
  std::filesystem::path folder = default_cache_folder();
  // Past this, the entries that were used longest ago are removed.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  // Gets a warning for each trouble with the cache, and an info if the code came from it.
  LogSink log;
};

// What `compile` gives without a cache. No trouble with the cache is an error. It is passed by where the
// graph or the options hold a C++ function, which no key can describe.
Executable compile(const Graph& graph, const CompileOptions& options, const CacheOptions& cache);
Executable compile(Graph&& graph, const CompileOptions& options, const CacheOptions& cache);

}  // namespace sinter
