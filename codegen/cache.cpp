#include "sinter/codegen/cache.hpp"

#include <cstdlib>

#include "sinter/codegen/artifact/build.hpp"
#include "sinter/codegen/artifact/cache_folder.hpp"
#include "sinter/codegen/artifact/cache_key.hpp"
#include "sinter/codegen/inspect/source.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/load.hpp"

namespace sinter {
namespace {

std::string_view variable(const char* name) {
  const char* const value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

// Only code that is generated afresh has symbols for a profiler.
bool is_profiled() { return !variable("SINTER_PERF_MAP").empty() && variable("SINTER_PERF_MAP") != "0"; }

class CachedCompile {
 public:
  CachedCompile(const CompileOptions& options, const CacheOptions& cache)
      : options_(options), cache_(cache) {}

  Executable run(Snapshot source) {
    const std::optional<std::string> key =
        is_profiled() ? std::nullopt : artifact::cache_key(source.graph, options_);
    if (!key || !attempt("the compile cache is not used", [&] { folder_.emplace(cache_.folder); }))
      return compile_snapshot(std::move(source), options_);

    std::optional<Program> program;
    attempt("a compile cache entry is being rebuilt", [&] {
      if (std::optional<artifact::Contents> found = folder_->find(*key))
        program = load(std::move(*found), source.folded);
    });
    if (!program) return Executable(build(std::move(source), *key));

    log(LogLevel::info, "the compiled code came from the cache");
    inspection::dump_if_asked(std::exchange(source.graph, {}), options_);
    if (!options_.savable) artifact::copy_constants(*program);  // so that it runs as a fresh compile does
    return Executable(std::move(*program));
  }

 private:
  void log(LogLevel level, std::string_view message) const {
    if (cache_.log) cache_.log(level, message);
  }

  // Turns a failure into a warning.
  bool attempt(std::string_view consequence, const std::function<void()>& action) const {
    try {
      action();
      return true;
    } catch (const Error& error) {
      log(LogLevel::warning, fmt::format("{}: {}", consequence, error.what()));
      return false;
    }
  }

  Program load(artifact::Contents contents, const std::vector<FoldedState>& folded) const {
    Program program = artifact::load_built(contents, options_.target, folded);
    if (options_.savable) program.artifact = std::make_shared<const artifact::Contents>(std::move(contents));
    return program;
  }

  Program build(Snapshot source, const std::string& key) const {
    const std::vector<FoldedState> folded = source.folded;
    artifact::Contents contents =
        artifact::build(optimize_snapshot(std::move(source), options_), std::span(&options_.target, 1),
                        options_.passes, options_.savable ? cpu::Portability::level : cpu::Portability::host);
    attempt("the compiled code is not cached", [&] { folder_->store(key, contents, cache_.max_bytes); });
    return load(std::move(contents), folded);
  }

  const CompileOptions& options_;
  const CacheOptions& cache_;
  std::optional<artifact::CacheFolder> folder_;
};

}  // namespace

std::filesystem::path default_cache_folder() {
  using std::filesystem::path;
  if (const std::string_view named = variable("SINTER_CACHE_DIR"); !named.empty()) return named;
  if (const path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "sinter";
  if (const path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "sinter";
  return {};
}

Executable compile(const Graph& graph, const CompileOptions& options, const CacheOptions& cache) {
  return CachedCompile(options, cache).run(take_snapshot(graph, options));
}

Executable compile(Graph&& graph, const CompileOptions& options, const CacheOptions& cache) {
  Snapshot source = take_snapshot(Graph(std::move(graph)), options);
  return CachedCompile(options, cache).run(std::move(source));
}

}  // namespace sinter
