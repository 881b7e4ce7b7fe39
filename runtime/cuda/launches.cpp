#include "sinter/runtime/cuda/launches.hpp"

#include <algorithm>
#include <utility>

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

// A graph that runs the kernels one after another.
Owned<GraphExecHandle> instantiate(const Gpu& gpu, std::span<const Launch> kernels) {
  const Driver& driver = gpu.driver();
  GraphHandle handle = nullptr;
  driver.check(driver.create_graph(&handle, 0), "make a graph");
  const Owned<GraphHandle> graph(handle, {&gpu, driver.destroy_graph});
  GraphNodeHandle last = nullptr;
  for (const Launch& launch : kernels) {
    const auto& kernel = std::get<KernelLaunch>(launch.work);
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

}  // namespace

Recording record(const Gpu& gpu, std::span<const Launch> launches) {
  const auto is_product = [](const Launch& launch) {
    return std::holds_alternative<BoundProduct>(launch.work);
  };
  Recording recording;
  for (auto next = launches.begin(); next != launches.end();) {
    if (is_product(*next)) {
      recording.emplace_back(std::get<BoundProduct>((next++)->work));
    } else {
      const auto end = std::find_if(next, launches.end(), is_product);
      recording.emplace_back(instantiate(gpu, {std::exchange(next, end), end}));
    }
  }
  return recording;
}

Queue::Queue(const Gpu& gpu, StreamHandle stream) : gpu_(gpu), stream_(stream) {
  if (stream_ != nullptr) return;
  const Gpu::Scope scope(gpu);
  // Without flags, a stream keeps in order with the default stream, where callers fill and read their
  // buffers.
  gpu.driver().check(gpu.driver().create_stream(&stream_, 0), "make a stream");
  own_stream_ = {stream_, {&gpu, gpu.driver().destroy_stream}};
}

bool Queue::has_cublas() {
  if (!sought_cublas_) cublas_ = Cublas::open(gpu_, stream_);
  sought_cublas_ = true;
  return cublas_ != nullptr;
}

void Queue::launch(const Launch& launch) const {
  if (const auto* product = std::get_if<BoundProduct>(&launch.work)) return cublas_->multiply(*product);
  const Driver& driver = gpu_.driver();
  const auto& kernel = std::get<KernelLaunch>(launch.work);
  std::vector<void*> parameters = parameter_addresses(kernel);
  driver.check(driver.launch_kernel(kernel.function, kernel.blocks, 1, 1, kernel.threads, 1, 1, 0, stream_,
                                    parameters.data(), nullptr),
               "launch a kernel");
}

void Queue::replay(const Recording& recording) const {
  const Driver& driver = gpu_.driver();
  for (const auto& part : recording) {
    if (const auto* product = std::get_if<BoundProduct>(&part)) {
      cublas_->multiply(*product);
    } else {
      driver.check(driver.launch_graph(std::get<Owned<GraphExecHandle>>(part).get(), stream_),
                   "launch a graph");
    }
  }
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
