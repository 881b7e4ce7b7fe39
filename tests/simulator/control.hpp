// What a test can see and set of the simulator. Another process sets it up through the environment:
//   SINTER_SIMULATOR_DEVICES  each device's architecture, as in "80,75", or "none"
//   SINTER_SIMULATOR_MEMORY   the bytes that may be allocated at once
#pragma once

#include <cstddef>
#include <cstdlib>
#include <vector>

#include <dlfcn.h>

namespace sinter::simulator {

// In which order blocks, warps and a warp's threads run. `varying` takes the others in turn, launch by
// launch.
enum class Order { varying, forward, backward, shuffled };

// A launch or copy counts when it is queued.
struct Counters {
  long launches = 0;  // by cuLaunchKernel
  long graph_launches = 0;
  long library_products = 0;
  long graphs_instantiated = 0;
  long live_graphs = 0;  // instantiated, and not destroyed
  long modules_loaded = 0;
  long live_modules = 0;
  long live_streams = 0;
  long live_events = 0;
  long allocations = 0;
  long live_allocations = 0;
  long synchronizations = 0;
  std::size_t live_bytes = 0;
  std::size_t bytes_uploaded = 0;
  std::size_t bytes_downloaded = 0;
};

// Touch it only while no other thread is in the driver.
struct Control {
  Counters counters;
  Order order = Order::varying;
  // One for each device. With none, cuInit finds no device.
  std::vector<int> architectures = {80, 75};
  int driver_version = 12000;  // 1000 * major + 10 * minor
  std::size_t memory_limit = std::size_t{4} << 30;
  // Forgets the errors of faulty kernels, which on a GPU last as long as the process.
  void (*clear_errors)() = nullptr;
};

// The simulator that SINTER_CUDA_DRIVER names, or null where the driver is a real one.
inline Control* control() {
  const char* path = secure_getenv("SINTER_CUDA_DRIVER");
  void* library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
  void* function = library == nullptr ? nullptr : dlsym(library, "sinter_simulator_control");
  return function == nullptr ? nullptr : reinterpret_cast<Control* (*)()>(function)();
}

}  // namespace sinter::simulator
