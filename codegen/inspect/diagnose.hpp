// Why a graph is wrong or slow. Each function runs it on `inputs`, which are in the signature's order, and
// leaves its state as it was.
#pragma once

#include "sinter/codegen/inspect/inspect.hpp"

namespace sinter {

struct VerifyOptions {
  CompileOptions compile;
  int threads = 0;  // as in ContextOptions
  // Has the reference evaluator run the passes' result, so that no code is generated.
  bool passes_only = false;
  // Is told of each step of the search.
  std::function<void(const std::string& activity)> progress;
};

struct Verification {
  // A result, or the new value of state.
  struct Output {
    std::string name;
    TensorType type;
    bool is_state = false;
    double largest_difference = 0;
    double allowed = 0;
    std::string fault;  // empty if it agrees
  };

  // The first step of the compiler whose result departs from the reference evaluator's.
  struct Culprit {
    enum class Kind {
      rewrite,
      pass,      // outside any rule
      kernel,    // for the operands that it was given
      memory,    // each kernel is right while every tensor has a buffer of its own
      rounding,  // each step is right, and the graph magnifies their small differences
    };

    Kind kind = Kind::rounding;
    std::string pass;
    std::string rule;
    std::string kernel;  // its family and its loops
    // Of a rewrite, the least `max_rewrites` that goes wrong. Of a kernel, its place in a run.
    std::size_t number = 0;
    std::string node;  // its op and its origin
    std::string fault;
  };

  std::vector<Output> outputs;
  std::optional<Culprit> culprit;  // empty if every output agrees
  // A few nodes that have the same culprit under the same options. Their inputs are pinned to the values
  // that show it.
  std::optional<Graph> reproducer;
};

// Compares compiled code with the reference evaluator, and searches for the cause of a difference. The search
// runs the graph, and so its callbacks, many times.
Verification verify(const Graph& graph, std::span<const Tensor> inputs, const VerifyOptions& options = {});
// A line for each output, and then the culprit.
std::string to_string(const Verification& verification);

// Where a NaN or an infinity comes from.
struct NonFinite {
  Inspection::Id node = 0;
  std::vector<std::string> origins;
  double value = 0;
  bool reaches_output = false;
  std::string message;  // all that, with the element and its operands
};

// Goes through the graph as it was built, with the reference evaluator. It prefers the first node whose NaN
// or infinity reaches an output, and takes a -inf that reaches none for a mask.
std::optional<NonFinite> find_non_finite(const Graph& graph, std::span<const Tensor> inputs);

struct ProfileOptions {
  InspectOptions inspect;  // its sizes are taken from the inputs
  int threads = 0;         // as in ContextOptions
  double seconds = 1;
};

// An inspection with its `profile`: each kernel's median time and, on the CPU, the machine's limits.
Inspection profile(const Graph& graph, std::span<const Tensor> inputs, const ProfileOptions& options = {});

// These throw for an inspection without a profile.
std::string profile_table(const Inspection& inspection);
// One run's kernels, end to end, in the Trace Event Format that Perfetto reads.
std::string to_chrome_trace(const Inspection& inspection);

}  // namespace sinter
