// What the compiler makes of a graph, from its source ops to its machine code.
#pragma once

#include <filesystem>

#include "sinter/codegen/compile.hpp"

namespace sinter {

// One compile, as plain data that holds no weights. Nodes go by their ids, which stay the same through every
// pass. A kernel's number is its place in `kernels`, which is its place in a run and in `Context::profile`.
struct Inspection {
  using Id = std::int64_t;
  using Sizes = std::map<std::string, std::int64_t, std::less<>>;

  struct Port {
    std::string name;
    std::string type;
    bool updated = false;  // of state
  };

  struct Node {
    Id id = 0;
    std::string op;
    std::string attributes;  // as in graph text, without a large constant's values
    std::vector<Id> operands;
    std::string type;
    std::string name;
    // The ONNX nodes, or the C++ lines and module paths, of all that went into it.
    std::vector<std::string> origins;
  };

  struct Output {
    std::string name;
    Id node = 0;
    std::string role;  // "result", "effect" or "update"
  };

  struct Removal {
    Id id = 0;
    std::string rule;        // empty if no rule did it
    std::optional<Id> into;  // the node that does its work after the pass
  };

  // One run of one pass, and the graph that it left.
  struct Pass {
    std::string name;
    std::string label;  // "simplify.2" for the second run of a pass that has several, else the name
    double milliseconds = 0;
    std::size_t nodes_before = 0;
    std::map<std::string, int> rules;
    std::map<std::string, int> declined;
    std::vector<PassReport::Refusal> refusals;
    std::vector<Node> nodes;  // operands first
    std::vector<Output> outputs;
    std::vector<Removal> removed;
    std::vector<Removal> wrapped;  // nodes that stay, but whose users now read `into`, as in backward fusion
  };

  // One launch. Its nodes are the last pass's.
  struct Kernel {
    std::string name;
    std::string family;
    std::string space;      // the shape that its loops run over
    std::size_t group = 0;  // on a GPU one group of nodes may take several launches
    Id main = 0;
    std::vector<Id> nodes;  // a view or a cheap node may be in several kernels
    std::vector<Id> reads;
    std::vector<Id> writes;
    std::vector<std::string> origins;  // the main node's first
    double flops = 0;
    double bytes = 0;  // read and written, counting each element once
    std::size_t code = 0;
  };

  // Equal kernels share one. What the target lacks is empty.
  struct Code {
    std::string kernel_ir;
    std::string llvm;
    std::string assembly;
    std::string cuda;
  };

  // Why fusion left the kernels of two nodes apart.
  struct Decision {
    Id first = 0;
    Id second = 0;
    std::string reason;
  };

  struct Buffer {
    Id node = 0;
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
    std::size_t first = 0;  // the kernel that writes it
    std::size_t last = 0;   // the last that reads it
  };

  struct Arena {
    std::int64_t bytes = 0;  // without the threads' scratch
    std::vector<Buffer> buffers;
  };

  struct Profile {
    int threads = 0;
    double run_ms = 0;
    double peak_gflops = 0;  // the machine's limits, or 0 if they are not known
    double peak_gbs = 0;
    std::vector<double> kernel_ms;
  };

  std::string name;
  std::string target;
  Sizes sizes;  // that every figure is for
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> state;
  std::vector<Pass> passes;  // from "import" to "fuse"
  std::vector<Node> unused;  // no output needs them, so no pass sees them
  std::vector<Kernel> kernels;
  std::vector<Code> code;
  std::vector<Decision> decisions;
  std::map<Id, std::string> roots;  // why fusion computes a node once, and not again in each of its users
  std::int64_t weight_bytes = 0;    // of constants and state
  Arena arena;
  std::optional<Profile> profile;  // for a caller who has timed the kernels to fill in
};

struct InspectOptions {
  CompileOptions compile;
  std::string name;  // what reports call the model
  // Values for the symbolic sizes. They decide the figures, and not the code. One that is left out gets a
  // modest value.
  Inspection::Sizes sizes;
  // Without these it stops before `fuse`, and the target plays no part.
  bool kernels = true;
  // Whether to fill in `Inspection::code`, which takes most of the time.
  bool generated_code = true;
};

// Compiles as `compile` does, but loads nothing. A CUDA target needs no GPU, and is sm_80 unless it says
// otherwise.
Inspection inspect(const Graph& graph, const InspectOptions& options = {});

// The inputs and outputs, what each pass did, and the heaviest kernels.
std::string report(const Inspection& inspection);

// What became of a node, which kernel it is in, and why that did not fuse with each neighbour. `node` is an
// ONNX node's or a tensor's name, a module's path, a C++ line such as "model.cpp:41", or an id such as "%41".
std::string explain(const Inspection& inspection, std::string_view node);

struct GraphView {
  enum class Format { text, json, dot };

  // A label; a name, for that pass's last run or for the changes of all its runs; "all"; or empty for the
  // last.
  std::string pass;
  bool changes_only = false;
  std::string focus;  // a node as `explain` takes it, or empty for the whole graph
  int radius = 2;     // of the focus, in edges
  Format format = Format::text;
};

// The graph after a pass. After `fuse`, its nodes are grouped into kernels.
std::string show_graph(const Inspection& inspection, const GraphView& view = {});

// All of it, with each pass as its changes. docs/cli.md gives the keys.
std::string to_json(const Inspection& inspection);
// All of it as one interactive page that needs no network.
std::string to_html(const Inspection& inspection);

// Writes all those views of `graph` into `folder`, which it makes if need be. Each file is written whole or
// not at all. `compile` does the same if the environment variable SINTER_DUMP names a folder.
void dump(const Graph& graph, const std::filesystem::path& folder, const InspectOptions& options = {});

}  // namespace sinter
