// One device with its primary context, and ownership of what the driver makes there.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "sinter/runtime/cuda/driver.hpp"

namespace sinter::cuda {

// Of each tensor that Sinter places in device memory. The driver's allocations have it too.
inline constexpr std::int64_t device_alignment = 256;

class Gpu {
 public:
  // Throws as CudaDevice does.
  explicit Gpu(int ordinal);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  const Driver& driver() const { return driver_; }
  int ordinal() const { return ordinal_; }
  const std::string& name() const { return name_; }
  int architecture() const { return architecture_; }
  // "CUDA device 0 (Tesla T4, sm_75)"
  std::string describe() const;

  // Makes the primary context the thread's current one, and afterwards puts back the one before.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Gpu& gpu_;
  };

  // Within a Scope, gives the thread back the context that it had before, for code that is not Sinter's.
  class Recess {
   public:
    explicit Recess(const Gpu& gpu) : gpu_(gpu) { gpu.pop_context(); }
    Recess(const Recess&) = delete;
    Recess& operator=(const Recess&) = delete;
    ~Recess() { gpu_.driver_.push_context(gpu_.context_); }

   private:
    const Gpu& gpu_;
  };

  // For destructors, after some Scope has been opened. A failure is ignored: the process is ending or the
  // context is lost, and either way the driver takes everything back.
  template <typename Status, typename Handle>
  void clean_up(Status (*function)(Handle), Handle handle) const noexcept {
    if (driver_.push_context(context_) != Result::success) return;
    function(handle);
    pop_context();
  }

 private:
  ContextHandle retained_context() const;
  void pop_context() const noexcept;

  Driver driver_;
  int ordinal_;
  DeviceHandle handle_ = 0;
  std::string name_;
  int architecture_ = 0;

  // Retained by the first Scope, since making a context is slow and asking for the architecture needs none.
  mutable std::mutex retaining_;
  mutable std::atomic<ContextHandle> context_ = nullptr;
};

template <typename Handle>
struct Destroy {
  const Gpu* gpu = nullptr;
  Result (*function)(Handle) = nullptr;

  void operator()(Handle handle) const noexcept { gpu->clean_up(function, handle); }
};

// A module, stream, event or graph. Its Gpu must outlive it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

// Device memory, not cleared. An empty one has the address 0.
class Allocation {
 public:
  // Throws `out_of_memory`, naming the purpose.
  Allocation(std::shared_ptr<const Gpu> gpu, std::int64_t size, const char* purpose);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  const Gpu& gpu() const { return *gpu_; }
  DeviceAddress address() const { return address_; }
  std::int64_t size() const { return size_; }

  // These work on the default stream and wait for it, so that all other streams see what they did.
  void clear();
  void write(std::int64_t offset, const void* source, std::int64_t bytes);
  void read(void* target) const;

 private:
  std::shared_ptr<const Gpu> gpu_;
  DeviceAddress address_ = 0;
  std::int64_t size_;
};

}  // namespace sinter::cuda
