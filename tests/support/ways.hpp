// The ways of running a graph, so that one test case serves every target. The environment variable
// SINTER_TEST_TARGET picks the targets: `cpu`, the default, or `cuda`, on whichever driver the library finds.
#pragma once

#include "sinter/codegen/target.hpp"
#include "sinter/graph/graph.hpp"
#include "sinter/runtime/executable.hpp"
#include "sinter/tests/support/comparison.hpp"
#include "sinter/tests/support/guarded_buffer.hpp"

namespace sinter::test {

struct Way {
  std::optional<Target> target;  // the reference evaluator if there is none
  bool passes = true;            // off disables every pass, fusion included
  bool constants = false;        // whether the inputs' values are built into the graph
  int threads = 1;
  bool backward_fusion = true;
};

std::string to_string(const Way& way);

// The host's CPU or the first GPU.
Target native_target();
// Each of the CPU's instruction sets, or the first GPU.
std::vector<Target> all_targets();

// Every target, with passes on and off, and with the values as inputs and as constants.
std::vector<Way> all_ways();
// Every target with passes on and the values as inputs. The reference evaluator goes with the CPU's.
std::vector<Way> each_target();
// Those, and one that `turn` picks from the rest of all the ways that generate code.
std::vector<Way> each_target_and_one_more(std::size_t turn);

// The uncompiled graph, the passes alone, and the native target with and without them: what `compile_in`
// takes.
std::vector<std::optional<Way>> graph_ways();
// Calls `Graph::compile` as the way says, unless there is none.
void compile_in(Graph& graph, const std::optional<Way>& way);

// A graph that is ready to run in one way. The verifier runs after each pass. Generated code works on guarded
// buffers, which for a GPU are in its own memory, and a run throws if it writes before one or changes an
// input. On the CPU the arena is guarded too, and each run finds it full of poison.
class Runner {
 public:
  Runner(ir::Graph graph, const Way& way);

  // The results and then the updates of a run from the initial state.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

 private:
  void prepare(ir::Graph graph);
  template <typename Buffer>
  std::vector<Tensor> run_guarded(std::span<const Tensor> inputs);

  Way way_;
  ir::Graph source_;
  ir::Graph prepared_;
  std::optional<Executable> executable_;
  std::unique_ptr<GuardedArena> arena_ = std::make_unique<GuardedArena>();
  std::optional<Context> context_;
};

struct Trial {
  std::vector<Tensor> inputs;
  Expectation expected;
};

// A trial of each run, expecting what the numerics admit.
std::vector<Trial> trials_of(const ir::Graph& graph, std::span<const std::vector<Tensor>> runs);

// Puts the graph through each trial in each way. A fault names its way and its inputs' types, and an Error
// counts as one.
Comparison compare_ways(const ir::Graph& graph, std::span<const Trial> trials, std::span<const Way> ways);

}  // namespace sinter::test
