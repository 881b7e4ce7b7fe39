#include "sinter/runtime/cuda/launches.hpp"

#include <algorithm>

namespace sinter::cuda {
namespace {

// The driver only reads through these.
std::vector<void*> parameter_addresses(const KernelLaunch& kernel) {
  std::vector<void*> addresses;
  addresses.reserve(kernel.parameters.size());
  for (const std::uint64_t& value : kernel.parameters)
    addresses.push_back(const_cast<std::uint64_t*>(&value));
  return addresses;
}

}  // namespace

void launch(const Gpu& gpu, const KernelLaunch& kernel, StreamHandle stream) {
  const Driver& driver = gpu.driver();
  std::vector<void*> parameters = parameter_addresses(kernel);
  driver.check(driver.launch_kernel(kernel.function, kernel.blocks, 1, 1, kernel.threads, 1, 1, 0, stream,
                                    parameters.data(), nullptr),
               "launch a kernel");
}

Owned<GraphExecHandle> instantiate(const Gpu& gpu, std::span<const KernelLaunch> kernels) {
  const Driver& driver = gpu.driver();
  GraphHandle handle = nullptr;
  driver.check(driver.create_graph(&handle, 0), "make a graph");
  const Owned<GraphHandle> graph(handle, {&gpu, driver.destroy_graph});
  GraphNodeHandle last = nullptr;
  for (const KernelLaunch& kernel : kernels) {
    std::vector<void*> parameters = parameter_addresses(kernel);
    const KernelNode node{.function = kernel.function,
                          .grid_x = kernel.blocks,
                          .block_x = kernel.threads,
                          .parameters = parameters.data()};
    GraphNodeHandle before = last;
    const bool first = before == nullptr;
    driver.check(driver.add_kernel_node(&last, handle, first ? nullptr : &before, first ? 0 : 1, &node),
                 "add a kernel to a graph");
  }
  GraphExecHandle instance = nullptr;
  driver.check(driver.instantiate_graph(&instance, handle, 0), "instantiate a graph");
  return {instance, {&gpu, driver.destroy_graph_exec}};
}

GraphCache::Entry* GraphCache::find(const Key& key) {
  if (const auto entry = std::ranges::find(entries_, key, &Entry::key); entry != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, entry);
    return &entries_.front();
  }
  if (seen_once_.remove(key) == 0) {
    seen_once_.push_front(key);
    if (seen_once_.size() > capacity_) seen_once_.pop_back();
    return nullptr;
  }
  if (entries_.size() == capacity_) entries_.pop_back();
  return &entries_.emplace_front(Entry{.key = key});
}

void GraphCache::clear() {
  seen_once_.clear();
  entries_.clear();
}

}  // namespace sinter::cuda
