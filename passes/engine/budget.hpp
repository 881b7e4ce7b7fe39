// How `PassOptions::max_rewrites` is shared among the passes of one pipeline.
#pragma once

#include <algorithm>

#include "sinter/passes/options.hpp"

namespace sinter::passes {

inline std::size_t count_rewrites(const PassReport& report) {
  std::size_t count = 0;
  for (const auto& [rule, times] : report.rewrites) count += times;
  return count;
}

// Whether the pass that is writing `report` may make another rewrite.
inline bool may_rewrite(const PassOptions& options, const PassReport& report) {
  return !options.max_rewrites || count_rewrites(report) < *options.max_rewrites;
}

// Options for a run of several passes, whose `max_rewrites` falls by what each pass has used.
class RewriteBudget {
 public:
  explicit RewriteBudget(const PassOptions& options) : options_(options) {
    if (!options.max_rewrites) return;
    options_.after_pass = [this, next = options.after_pass](const PassReport& report,
                                                            const ir::Graph& graph) {
      *options_.max_rewrites -= std::min(*options_.max_rewrites, count_rewrites(report));
      if (next) next(report, graph);
    };
  }
  RewriteBudget(const RewriteBudget&) = delete;
  RewriteBudget& operator=(const RewriteBudget&) = delete;

  const PassOptions& options() const { return options_; }

 private:
  mutable PassOptions options_;
};

}  // namespace sinter::passes
