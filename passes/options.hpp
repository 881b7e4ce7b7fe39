// What a user may ask of the passes, and what they report back.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sinter/graph/gradient.hpp"

namespace sinter {

// What one run of one pass did.
struct PassReport {
  // Nodes go by their ids here.
  struct Removal {
    std::int64_t node;
    std::string rule;
    std::int64_t into;  // what the rule made or kept in its place, or -1 if that has gone too
  };
  struct Refusal {
    std::int64_t node;
    std::string rule;
    std::string reason;
  };

  struct Rewrite {
    std::string rule;
    std::int64_t node = 0;  // the id of its pattern's root, in the pass's result
  };

  std::string pass;
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  double milliseconds = 0;
  std::map<std::string, int> rewrites;  // by rule
  std::map<std::string, int> declined;  // by "rule: reason", where a pattern matched but its condition failed
  // The same node by node, for the rewrite engine and backward fusion. Kept only if there is an `after_pass`.
  std::vector<Removal> removals;
  std::vector<Refusal> refusals;
  std::optional<Rewrite> withheld;  // the pass's first rewrite beyond `max_rewrites`
};

// A row of the `backward-fusion` table: one gradient for a whole chain of ops.
struct BackwardRule {
  std::string name;
  // First to last, as graph text names them. Each op but the first has the one before it as an operand. An
  // entry may go on with attributes that must match, as in "softmax axis=1".
  std::vector<std::string> chain;
  // The call's inputs are the first op's operands, then the other operands of each later op. An empty list of
  // gradients declines.
  std::function<InputGradients(const BackwardCall&)> backward;
  // The fewest elements that the chain's first input must have. A symbolic size always passes.
  std::int64_t min_elements = 0;
};

struct BackwardFusionOptions {
  bool enabled = true;
  std::vector<BackwardRule> rules;                   // tried before the built-in ones
  std::map<std::string, std::int64_t> min_elements;  // by rule, in place of its own
};

// How the weights of f32 matmuls, 1x1 convolutions and lookup tables are held. Kernels widen them as they go.
enum class WeightFormat { unchanged, f16, bf16, int8 };

// What the factors of those matmuls and convolutions are rounded to. Their sums stay in f32.
enum class ProductPrecision { full, bf16 };

struct PassOptions {
  // Allows rewrites that change where NaN or infinity appears, or the sign of a zero.
  bool fast_math = false;
  // These two trade accuracy for speed and memory. `ProductPrecision::bf16` implies weights in bf16.
  WeightFormat weights = WeightFormat::unchanged;
  ProductPrecision precision = ProductPrecision::full;
  // Passes to run in this order, in place of the usual ones. Gradients are still expanded before any
  // rewrite, and a back end still ends with `fuse`.
  std::vector<std::string> pipeline;
  // An unknown name is an error.
  std::set<std::string> disabled_passes;
  std::set<std::string> disabled_rules;
  BackwardFusionOptions backward_fusion;
  // Only so many rewrites are made, counted through all the passes before `fuse`.
  std::optional<std::size_t> max_rewrites;
  // Runs the verifier after each pass.
  bool verify = false;
  std::function<void(const PassReport&, const ir::Graph&)> after_pass;
};

}  // namespace sinter
