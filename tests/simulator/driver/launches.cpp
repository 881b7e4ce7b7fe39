// Modules, launches and graphs of launches.
#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "sinter/tests/simulator/compiler/host_compiler.hpp"
#include "sinter/tests/simulator/compiler/image.hpp"
#include "sinter/tests/simulator/compiler/translate.hpp"
#include "sinter/tests/simulator/driver/state.hpp"

namespace sinter::simulator {

struct Module {
  Context* context = nullptr;
  std::shared_ptr<void> library;
  const KernelEntry* kernels = nullptr;
  std::map<std::string, Function*> functions;
};

struct Function {
  Context* context = nullptr;
  const KernelEntry* kernel = nullptr;
  // Picks the order of the next launch. Each kernel counts for itself, so that any three launches of it
  // differ.
  std::uint64_t turn = 0;
};

// A launch that has been checked, with a copy of its parameters.
struct GraphNode {
  Function* function = nullptr;
  Grid grid;
  std::vector<std::size_t> dependencies;
};

struct Graph {
  std::deque<GraphNode> nodes;
};

struct GraphExec {
  std::vector<GraphNode> nodes;  // in the order in which they run
  Mark last_launch;
};

namespace {

constexpr unsigned most_blocks = 0x7FFFFFFF;

// The translated source, if the device can run it: a cubin needs its own major architecture, and PTX any
// later one.
std::string source_in(std::string_view image, int device_architecture) {
  const bool is_ptx = image.starts_with(ptx_heading);
  require(is_ptx || image.starts_with(cubin_heading), Status::invalid_image,
          "the image is not from the simulator's NVRTC");
  image.remove_prefix(is_ptx ? ptx_heading.size() : cubin_heading.size());
  const std::size_t line_end = image.find('\n');
  const int architecture = std::stoi(std::string(image.substr(0, line_end)));
  require(architecture <= device_architecture && (is_ptx || architecture / 10 == device_architecture / 10),
          is_ptx ? Status::invalid_ptx : Status::no_binary_for_gpu, "the image is for another architecture");
  return std::string(image.substr(line_end + 1));
}

std::shared_ptr<void> open_library(const std::string& source) {
  try {
    const std::string path = compile_for_host(source);
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr)
      throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
    return {library, dlclose};
  } catch (const std::runtime_error& error) {
    throw Failure{Status::invalid_image, error.what()};
  }
}

GraphNode checked(const Launch& launch) {
  const KernelEntry& kernel = *state().functions.at(launch.function)->kernel;
  require(launch.grid_y == 1 && launch.grid_z == 1 && launch.block_y == 1 && launch.block_z == 1 &&
              launch.shared_bytes == 0 && launch.extra == nullptr,
          Status::not_supported, "only launches of one dimension, with static shared memory, are modelled");
  require(launch.grid_x >= 1 && launch.grid_x <= most_blocks, Status::invalid_value,
          "a grid has 1 to 2^31 - 1 blocks");
  require(launch.block_x >= 1 && launch.block_x <= most_threads, Status::invalid_value,
          "a block has 1 to 1024 threads");
  require(launch.block_x <= kernel.thread_limit, Status::invalid_value,
          "the block exceeds the kernel's launch bounds");
  require(kernel.parameter_count == 0 || launch.parameters != nullptr, Status::invalid_value,
          "the parameters are missing");
  Grid grid = {&kernel, launch.grid_x, launch.block_x, std::vector<Address>(kernel.parameter_count)};
  for (int index = 0; index < kernel.parameter_count; ++index) {
    std::memcpy(&grid.parameters[index], launch.parameters[index], sizeof(Address));
  }
  return {launch.function, std::move(grid)};
}

void check_context(const GraphNode& node, const Stream& stream) {
  require(state().functions.at(node.function)->context == stream.context, Status::invalid_handle,
          "the kernel and the stream have different contexts");
}

void execute(const GraphNode& node) {
  constexpr std::array orders = {Order::forward, Order::backward, Order::shuffled};
  Function& function = *state().functions.at(node.function);
  const KernelEntry& kernel = *node.grid.kernel;
  Grid grid = node.grid;
  for (int index = 0; index < kernel.parameter_count; ++index) {
    if (kernel.is_pointer[index])
      grid.parameters[index] = host_address(*function.context, grid.parameters[index]);
  }
  const Order order = state().control.order;
  run_grid(grid, order == Order::varying ? orders[function.turn % orders.size()] : order, function.turn);
  ++function.turn;
  for (int index = 0; index < kernel.parameter_count; ++index) {
    if (kernel.is_pointer[index]) check_margins(node.grid.parameters[index], kernel.name);
  }
}

// Each node as early as its dependencies allow, and the newest first, so that a missing dependency shows.
std::vector<GraphNode> in_running_order(const Graph& graph) {
  std::vector<std::size_t> depths;
  std::vector<std::size_t> order;
  for (const GraphNode& node : graph.nodes) {
    std::size_t depth = 0;
    for (const std::size_t dependency : node.dependencies) depth = std::max(depth, depths[dependency] + 1);
    order.push_back(depths.size());
    depths.push_back(depth);
  }
  std::ranges::sort(
      order, [&](std::size_t a, std::size_t b) { return std::pair(depths[a], b) < std::pair(depths[b], a); });
  std::vector<GraphNode> nodes;
  nodes.reserve(order.size());
  for (const std::size_t index : order) nodes.push_back(graph.nodes[index]);
  return nodes;
}

}  // namespace

Status cuModuleLoadData(Module** module, const void* image) {
  return call([&] {
    Context& context = current_context();
    require(image != nullptr, Status::invalid_value, "the image is missing");
    const auto library =
        open_library(source_in(static_cast<const char*>(image), architecture_of(context.device)));
    auto* connect = reinterpret_cast<Connect*>(dlsym(library.get(), connect_symbol));
    *module = state().modules.add(std::make_shared<Module>(Module{&context, library, connect(hardware())}));
    ++counters().modules_loaded;
    ++counters().live_modules;
  });
}

// A launch that is still queued then fails, since nothing says that this waits for it.
Status cuModuleUnload(Module* module) {
  return call([&] {
    const Module& unloaded = *state().modules.at(module);
    require(unloaded.context == &current_context(), Status::invalid_context,
            "the module is another context's");
    for (const auto& [name, function] : unloaded.functions) state().functions.remove(function);
    state().modules.remove(module);
    --counters().live_modules;
  });
}

Status cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return call([&] {
    Module& owner = *state().modules.at(module);
    const KernelEntry* kernel = owner.kernels;
    while (kernel->name != nullptr && std::string_view(kernel->name) != name) ++kernel;
    require(kernel->name != nullptr, Status::not_found, "the module has no kernel of that name");
    const std::uint64_t first_turn = counters().modules_loaded + (kernel - owner.kernels);
    Function*& handle = owner.functions[name];
    if (handle == nullptr)
      handle = state().functions.add(std::make_shared<Function>(Function{owner.context, kernel, first_turn}));
    *function = handle;
  });
}

Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream* stream,
                      void** parameters, void** extra) {
  return call([&] {
    current_context();
    const std::shared_ptr<Stream>& queue = find_stream(stream);
    GraphNode node = checked(
        {function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, parameters, extra});
    check_context(node, *queue);
    enqueue(queue, [node = std::move(node)] { execute(node); });
    ++counters().launches;
  });
}

Status cuGraphCreate(Graph** graph, unsigned flags) {
  return call([&] {
    require(flags == 0, Status::invalid_value, "the flags must be 0");
    *graph = state().graphs.add(std::make_shared<Graph>());
  });
}

Status cuGraphDestroy(Graph* graph) {
  return call([&] { state().graphs.remove(graph); });
}

Status cuGraphAddKernelNode(GraphNode** node, Graph* graph, GraphNode* const* dependencies, std::size_t count,
                            const Launch* launch) {
  return call([&] {
    current_context();
    std::deque<GraphNode>& nodes = state().graphs.at(graph)->nodes;
    GraphNode added = checked(*launch);
    for (const GraphNode* dependency : std::span(dependencies, count)) {
      const auto found =
          std::ranges::find_if(nodes, [&](const GraphNode& old) { return &old == dependency; });
      require(found != nodes.end(), Status::invalid_value, "a dependency is not a node of the graph");
      added.dependencies.push_back(found - nodes.begin());
    }
    *node = &nodes.emplace_back(std::move(added));
  });
}

Status cuGraphInstantiateWithFlags(GraphExec** executable, Graph* graph, unsigned long long flags) {
  return call([&] {
    current_context();
    require(flags == 0, Status::not_supported, "the flags are not modelled");
    *executable = state().graph_execs.add(
        std::make_shared<GraphExec>(GraphExec{in_running_order(*state().graphs.at(graph))}));
    ++counters().graphs_instantiated;
    ++counters().live_graphs;
  });
}

// Its queued launches still run.
Status cuGraphExecDestroy(GraphExec* executable) {
  return call([&] {
    state().graph_execs.remove(executable);
    --counters().live_graphs;
  });
}

// The launches of one graph run one after another, whatever their streams.
Status cuGraphLaunch(GraphExec* executable, Stream* stream) {
  return call([&] {
    const std::shared_ptr<GraphExec>& graph = state().graph_execs.at(executable);
    const std::shared_ptr<Stream>& queue = find_stream(stream);
    for (const GraphNode& node : graph->nodes) check_context(node, *queue);
    std::vector<Mark> after;
    if (graph->last_launch.stream != nullptr) after.push_back(graph->last_launch);
    graph->last_launch =
        enqueue(queue, [graph] { std::ranges::for_each(graph->nodes, execute); }, std::move(after));
    ++counters().graph_launches;
  });
}

}  // namespace sinter::simulator
