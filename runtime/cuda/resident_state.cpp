#include "sinter/runtime/cuda/resident_state.hpp"

namespace sinter::cuda {

// The end of the latest run that one context has left in flight. It is gone once the context is, and by then
// all its runs are complete.
class Fence {
 public:
  explicit Fence(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {
    constexpr unsigned without_timing = 2;
    const Gpu::Scope scope(*gpu_);
    EventHandle event = nullptr;
    gpu_->driver().check(gpu_->driver().create_event(&event, without_timing), "make an event");
    event_ = {event, {gpu_.get(), gpu_->driver().destroy_event}};
  }

  EventHandle event() const { return event_.get(); }

 private:
  std::shared_ptr<const Gpu> gpu_;
  Owned<EventHandle> event_;
};

using Fences = std::vector<std::shared_ptr<const Fence>>;

class DeviceMirror final : public StateMirror {
 public:
  DeviceMirror(std::shared_ptr<const Gpu> gpu, const Tensor& value)
      : dtype_(value.dtype()),
        extents_(value.extents()),
        memory_(std::move(gpu), std::ssize(value.bytes()), "the state") {
    memory_.write(0, value.bytes().data(), memory_.size());
  }

  ~DeviceMirror() override {
    const auto wait = [&](const std::weak_ptr<const Fence>& user) {
      if (const auto fence = user.lock()) gpu().clean_up(gpu().driver().synchronize_event, fence->event());
    };
    wait(writer_);
    std::ranges::for_each(readers_, wait);
  }

  const Gpu& gpu() const { return memory_.gpu(); }
  DeviceAddress address() const { return memory_.address(); }

  Tensor download() const override {
    if (const auto fence = writer_.lock()) {
      const Gpu::Scope scope(gpu());
      gpu().driver().check(gpu().driver().synchronize_event(fence->event()), "finish a run");
    }
    Tensor value(dtype_, extents_);
    memory_.read(value.mutable_bytes().data());
    return value;
  }

  // Adds to `earlier` what a run of the context with the fence `own` must wait for.
  void find_conflicts(const std::shared_ptr<const Fence>& own, bool writes, Fences& earlier) const {
    const auto add = [&](const std::weak_ptr<const Fence>& user) {
      auto fence = user.lock();
      if (fence && fence != own && std::ranges::count(earlier, fence) == 0)
        earlier.push_back(std::move(fence));
    };
    add(writer_);
    if (writes) std::ranges::for_each(readers_, add);
  }

  // For a run that has waited for its conflicts.
  void add_user(const std::shared_ptr<const Fence>& own, bool writes) {
    if (writes) {
      writer_ = own;
      readers_.clear();
      return;
    }
    const std::lock_guard lock(joining_);
    std::erase_if(readers_, [&](const auto& reader) { return reader.expired() || reader.lock() == own; });
    readers_.push_back(own);
  }

 private:
  DType dtype_;
  Extents extents_;
  Allocation memory_;
  // A run that writes has the state to itself, so only readers can meet here.
  std::mutex joining_;
  std::weak_ptr<const Fence> writer_;
  std::vector<std::weak_ptr<const Fence>> readers_;  // since that write
};

ResidentState::ResidentState(std::shared_ptr<const Gpu> gpu, const BoundState& state,
                             std::span<const StatePort> ports)
    : gpu_(std::move(gpu)), state_(state), ports_(ports), addresses_(ports.size()) {
  if (!ports.empty()) fence_ = std::make_shared<const Fence>(gpu_);
}

void ResidentState::acquire(StreamHandle stream) {
  const auto suits = [&](const StateMirror& mirror) {
    const auto* on_device = dynamic_cast<const DeviceMirror*>(&mirror);
    return on_device != nullptr && on_device->gpu().ordinal() == gpu_->ordinal();
  };
  const auto upload = [&](const Tensor& value) { return std::make_shared<DeviceMirror>(gpu_, value); };
  Fences earlier;
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    mirrors_.push_back(std::static_pointer_cast<DeviceMirror>(state_.slot(i).mirror(suits, upload)));
    addresses_[i] = mirrors_[i]->address();
    mirrors_[i]->find_conflicts(fence_, ports_[i].updated, earlier);
  }
  for (const std::shared_ptr<const Fence>& fence : earlier)
    gpu_->driver().check(gpu_->driver().wait_for_event(stream, fence->event(), 0),
                         "wait for another context");
  for (std::size_t i = 0; i < ports_.size(); ++i) {
    mirrors_[i]->add_user(fence_, ports_[i].updated);
    if (ports_[i].updated) state_.slot(i).mirror_changes();
  }
}

void ResidentState::publish(StreamHandle stream) {
  if (fence_) gpu_->driver().check(gpu_->driver().record_event(fence_->event(), stream), "record an event");
}

}  // namespace sinter::cuda
