// What the simulated driver remembers between calls. One lock covers all of it, and is held while kernels
// run.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "sinter/tests/simulator/api.hpp"
#include "sinter/tests/simulator/device/grid.hpp"
#include "sinter/tests/simulator/device/region.hpp"

namespace sinter::simulator {

// The objects of one kind that callers hold. A handle is a number that is never used again, so a stale one
// shows.
template <typename T>
class Handles {
 public:
  T* add(std::shared_ptr<T> object) {
    T* handle = reinterpret_cast<T*>(next_ += 16);  // NOLINT(performance-no-int-to-ptr): never dereferenced
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  const std::shared_ptr<T>& at(T* handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Status::invalid_handle, "the handle is not a live one");
    return found->second;
  }
  void remove(T* handle) {
    at(handle);
    objects_.erase(handle);
  }

 private:
  std::map<T*, std::shared_ptr<T>> objects_;
  std::uintptr_t next_ = 0;
};

// The moment when a stream has done so many tasks.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::uint64_t tasks = 0;
};

struct Task {
  std::vector<Mark> after;
  std::function<void()> work;
};

struct Stream {
  Context* context = nullptr;
  // Whether it and the legacy default stream wait for each other.
  bool blocking = true;
  bool destroyed = false;
  std::uint64_t tasks_done = 0;
  std::deque<Task> pending;
};

// A device's primary context.
struct Context {
  int device = 0;
  int retained = 0;
  // A faulty kernel's, which every later call in this context returns.
  Failure error;
  // The first is the legacy default stream. One that is destroyed stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
};

struct Event {
  bool timed = true;
  Context* context = nullptr;
  Mark mark;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

struct Allocation {
  Context* context = nullptr;
  std::unique_ptr<Region> region;
};

struct State {
  std::mutex mutex;
  Control control;
  bool initialized = false;
  std::map<int, Context> contexts;
  std::map<Address, Allocation> allocations;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  Handles<Function> functions;
  Handles<Graph> graphs;
  Handles<GraphExec> graph_execs;
  Handles<Blas> libraries;
};

State& state();
inline Counters& counters() { return state().control.counters; }

// The body of a driver call: runs `work` under the lock, after cuInit, and turns a Failure into its status.
Status call(const std::function<void()>& work);

// The top of the calling thread's stack of contexts. Throws its error, if it has one.
Context& current_context();
void require_healthy(const Context& context);
int architecture_of(int device);

// Nothing that is queued runs until the host waits for it, or for something that comes after it.
const std::shared_ptr<Stream>& find_stream(Stream* handle);
Mark enqueue(const std::shared_ptr<Stream>& stream, std::function<void()> work, std::vector<Mark> after = {});
void finish_all(Context& context);

// The host's address for a kernel's parameter. Anything but an address in one of the context's buffers gives
// one that faults.
Address host_address(const Context& context, Address address);
// The host's address of `size` bytes. Throws unless they lie within one live buffer.
std::byte* device_bytes(Address address, std::size_t size);
// Throws if the kernel has written next to the buffer that `address` lies in.
void check_margins(Address address, const char* kernel);
void free_all(const Context& context);

}  // namespace sinter::simulator
