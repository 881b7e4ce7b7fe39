// Initialisation, errors, devices and contexts.
#include <algorithm>
#include <cstdio>
#include <sstream>

#include "sinter/tests/simulator/driver/state.hpp"

namespace sinter::simulator {
namespace {

// Plain arrays, since the driver is still called while a process destroys its statics.
struct Caller {
  std::array<Context*, 64> contexts{};
  std::size_t depth = 0;
  Status last_status = Status::success;
  std::array<char, 512> last_cause{};
};

thread_local Caller caller;

State* make_state() {
  auto* made = new State;
  if (const char* devices = secure_getenv("SINTER_SIMULATOR_DEVICES")) {
    made->control.architectures.clear();
    std::istringstream list(devices);
    for (int architecture = 0; list >> architecture; list.ignore())
      made->control.architectures.push_back(architecture);
  }
  if (const char* bytes = secure_getenv("SINTER_SIMULATOR_MEMORY"))
    std::istringstream(bytes) >> made->control.memory_limit;
  made->control.clear_errors = [] {
    for (auto& [device, context] : state().contexts) context.error = {};
  };
  return made;
}

Status remember(Status status, const char* cause) {
  caller.last_status = status;
  std::snprintf(caller.last_cause.data(), caller.last_cause.size(), "simulator: %s", cause);
  return status;
}

}  // namespace

State& state() {
  static State* const only = make_state();
  return *only;
}

Status call(const std::function<void()>& work) {
  const std::scoped_lock lock(state().mutex);
  try {
    require(state().initialized, Status::not_initialized, "cuInit has not succeeded");
    work();
    return Status::success;
  } catch (const Failure& failure) {
    return remember(failure.status, failure.cause.c_str());
  } catch (const std::bad_alloc&) {
    return remember(Status::out_of_memory, "the host is out of memory");
  }
}

void require_healthy(const Context& context) {
  require(context.retained > 0, Status::invalid_context, "the context has been released");
  if (context.error.status != Status::success) throw Failure(context.error);
}

Context& current_context() {
  require(caller.depth > 0, Status::invalid_context, "this thread has no current context");
  Context& context = *caller.contexts[caller.depth - 1];
  require_healthy(context);
  return context;
}

int architecture_of(int device) {
  const std::vector<int>& architectures = state().control.architectures;
  require(device >= 0 && device < architectures.size(), Status::invalid_device, "there is no such device");
  return architectures[device];
}

Control* sinter_simulator_control() { return &state().control; }

Status cuInit(unsigned flags) {
  const std::scoped_lock lock(state().mutex);
  if (flags != 0) return remember(Status::invalid_value, "the flags must be 0");
  if (state().control.architectures.empty())
    return remember(Status::no_device, "no CUDA-capable device is detected");
  state().initialized = true;
  return Status::success;
}

Status cuDriverGetVersion(int* version) {
  *version = state().control.driver_version;
  return Status::success;
}

Status cuGetErrorName(Status status, const char** name) {
  switch (status) {
#define SINTER_NAME(enumerator, value, text) \
  case Status::enumerator: *name = (text); return Status::success;
    SINTER_SIMULATOR_STATUSES(SINTER_NAME)
#undef SINTER_NAME
  }
  *name = nullptr;
  return Status::invalid_value;
}

Status cuGetErrorString(Status status, const char** text) {
  if (status == Status::success || status != caller.last_status) return cuGetErrorName(status, text);
  *text = caller.last_cause.data();
  return Status::success;
}

Status cuDeviceGetCount(int* count) {
  return call([&] { *count = static_cast<int>(state().control.architectures.size()); });
}

Status cuDeviceGet(int* device, int ordinal) {
  return call([&] {
    architecture_of(ordinal);
    *device = ordinal;
  });
}

Status cuDeviceGetName(char* name, int capacity, int device) {
  return call([&] { std::snprintf(name, capacity, "Simulated sm_%d", architecture_of(device)); });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int capability_major = 75;
  constexpr int capability_minor = 76;
  return call([&] {
    require(attribute == capability_major || attribute == capability_minor, Status::not_supported,
            "the attribute is not modelled");
    *value = attribute == capability_major ? architecture_of(device) / 10 : architecture_of(device) % 10;
  });
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) {
  return call([&] {
    architecture_of(device);
    Context& primary = state().contexts[device];
    if (primary.retained++ == 0) {
      primary.device = device;
      primary.streams = {std::make_shared<Stream>(Stream{.context = &primary})};
    }
    *context = &primary;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return call([&] {
    architecture_of(device);
    Context& primary = state().contexts[device];
    require(primary.retained > 0, Status::invalid_context, "the context has not been retained");
    if (--primary.retained > 0) return;
    for (const std::shared_ptr<Stream>& stream : primary.streams) {
      stream->destroyed = true;
      stream->pending.clear();
    }
    free_all(primary);
    primary = {};
  });
}

Status cuCtxPushCurrent_v2(Context* context) {
  return call([&] {
    const bool is_live = std::ranges::any_of(state().contexts, [&](const auto& entry) {
      return &entry.second == context && entry.second.retained > 0;
    });
    require(is_live, Status::invalid_context, "the context is not a live one");
    require(caller.depth < caller.contexts.size(), Status::not_supported,
            "contexts are pushed and never popped");
    caller.contexts[caller.depth++] = context;
  });
}

Status cuCtxPopCurrent_v2(Context** context) {
  return call([&] {
    require(caller.depth > 0, Status::invalid_context, "this thread has no current context");
    --caller.depth;
    if (context != nullptr) *context = caller.contexts[caller.depth];
  });
}

Status cuCtxGetCurrent(Context** context) {
  return call([&] { *context = caller.depth == 0 ? nullptr : caller.contexts[caller.depth - 1]; });
}

}  // namespace sinter::simulator
