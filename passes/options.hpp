// What a user may ask of the passes, and what they report back.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

namespace sinter {

namespace ir {
class Graph;
}

// What one run of one pass did.
struct PassReport {
  std::string pass;
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  double milliseconds = 0;
  std::map<std::string, int> rewrites;  // by rule
  std::map<std::string, int> declined;  // by "rule: reason", where a pattern matched but its condition failed
};

struct PassOptions {
  // Allows rewrites that change where NaN or infinity appears, or the sign of a zero.
  bool fast_math = false;
  // An unknown name is an error.
  std::set<std::string> disabled_passes;
  std::set<std::string> disabled_rules;
  // Runs the verifier after each pass.
  bool verify = false;
  std::function<void(const PassReport&, const ir::Graph&)> after_pass;
};

}  // namespace sinter
