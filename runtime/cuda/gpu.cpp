#include "sinter/runtime/cuda/gpu.hpp"

#include <array>

#include "sinter/graph/types/format.hpp"

namespace sinter::cuda {
namespace {

constexpr int oldest_architecture = 75;

// `enqueue` puts a transfer on the default stream.
template <typename Enqueue>
void transfer(const Gpu& gpu, const char* action, Enqueue enqueue) {
  const Gpu::Scope scope(gpu);
  const Driver& driver = gpu.driver();
  driver.check(enqueue(driver), action);
  driver.check(driver.synchronize_stream(nullptr), action);
}

}  // namespace

Gpu::Gpu(int ordinal) : driver_(load_driver()), ordinal_(ordinal) {
  int count = 0;
  driver_.check(driver_.get_device_count(&count), "count the devices");
  if (ordinal < 0 || ordinal >= count) {
    fail(ErrorCode::invalid_argument, "there is no CUDA device {}. This machine has {}, numbered from 0",
         ordinal, count);
  }
  const auto ask = [&](Result result) { driver_.check(result, "describe the device"); };
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  ask(driver_.get_device(&handle_, ordinal));
  ask(driver_.get_device_name(name.data(), name.size() - 1, handle_));
  ask(driver_.get_device_attribute(&major, DeviceAttribute::capability_major, handle_));
  ask(driver_.get_device_attribute(&minor, DeviceAttribute::capability_minor, handle_));
  name_ = name.data();
  architecture_ = major * 10 + minor;
  if (architecture_ < oldest_architecture)
    fail(ErrorCode::unsupported, "{} is too old. Sinter needs sm_{} or later", describe(),
         oldest_architecture);
}

Gpu::~Gpu() {
  if (context_ != nullptr) driver_.release_primary_context(handle_);
}

std::string Gpu::describe() const {
  return fmt::format("CUDA device {} ({}, sm_{})", ordinal_, name_, architecture_);
}

void Gpu::pop_context() const noexcept {
  ContextHandle popped = nullptr;
  driver_.pop_context(&popped);
}

ContextHandle Gpu::retained_context() const {
  if (context_ != nullptr) return context_;
  const std::lock_guard lock(retaining_);
  if (context_ != nullptr) return context_;
  ContextHandle context = nullptr;
  if (const Result result = driver_.retain_primary_context(&context, handle_); result != Result::success) {
    fail(result == Result::out_of_memory ? ErrorCode::out_of_memory : ErrorCode::unsupported,
         "cannot open {}: {}", describe(), driver_.describe(result));
  }
  context_ = context;
  return context;
}

Gpu::Scope::Scope(const Gpu& gpu) : gpu_(gpu) {
  gpu.driver_.check(gpu.driver_.push_context(gpu.retained_context()), "enter the device's context");
}

Gpu::Scope::~Scope() { gpu_.pop_context(); }

Allocation::Allocation(std::shared_ptr<const Gpu> gpu, std::int64_t size, const char* purpose)
    : gpu_(std::move(gpu)), size_(size) {
  if (size == 0) return;
  const Gpu::Scope scope(*gpu_);
  const Result result = gpu_->driver().allocate(&address_, size);
  if (result == Result::out_of_memory) {
    fail(ErrorCode::out_of_memory, "{} is out of memory: cannot allocate {} bytes for {}", gpu_->describe(),
         size, purpose);
  }
  gpu_->driver().check(result, "allocate memory");
}

Allocation::~Allocation() {
  if (address_ != 0) gpu_->clean_up(gpu_->driver().free, address_);
}

void Allocation::clear() {
  if (size_ == 0) return;
  transfer(*gpu_, "clear memory",
           [&](const Driver& driver) { return driver.set_bytes(address_, 0, size_, nullptr); });
}

void Allocation::write(std::int64_t offset, const void* source, std::int64_t bytes) {
  if (bytes == 0) return;
  transfer(*gpu_, "copy to the device", [&](const Driver& driver) {
    return driver.copy_to_device(address_ + offset, source, bytes, nullptr);
  });
}

void Allocation::read(void* target) const {
  if (size_ == 0) return;
  transfer(*gpu_, "copy from the device",
           [&](const Driver& driver) { return driver.copy_to_host(target, address_, size_, nullptr); });
}

}  // namespace sinter::cuda
