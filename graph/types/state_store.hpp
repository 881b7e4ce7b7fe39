// What lies behind a State, for the code that runs graphs on it.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "sinter/graph/types/state.hpp"

namespace sinter {

// A tensor's copy on a device. A back end derives from it.
class StateMirror {
 public:
  virtual ~StateMirror() = default;
  // Waits for the runs that write it.
  virtual Tensor download() const = 0;
};

class StateSlot {
 public:
  StateSlot(std::string name, Tensor value);

  const TensorType& type() const { return type_; }
  // Two slots with the same stamp hold the same value.
  std::uint64_t stamp() const { return stamp_; }

  // These throw if the value has been lost. `host` fetches it from the mirror if that is newer.
  const Tensor& host();
  // Takes the lead from the mirror, and changes the stamp.
  std::byte* host_for_writing();
  void set(Tensor value);

  // The mirror that holds the value, made by `upload` unless `suits` accepts the one at hand.
  std::shared_ptr<StateMirror> mirror(
      const std::function<bool(const StateMirror&)>& suits,
      const std::function<std::shared_ptr<StateMirror>(const Tensor&)>& upload);
  // Says that a run is about to write to the mirror.
  void mirror_changes();
  // Says that a run failed while it was updating the value.
  void lose() { lost_ = true; }

 private:
  friend class State;
  void check_not_lost() const;
  const Tensor& fetch();

  std::string name_;
  TensorType type_;
  std::mutex transfer_;                  // runs that only read may meet here, each wanting it on its own side
  std::optional<Tensor> host_;           // empty while the mirror is newer
  std::shared_ptr<StateMirror> mirror_;  // null while the host is newer
  std::uint64_t stamp_;
  bool lost_ = false;
};

struct StateStore {
  // Held around any use of the slots: by one writer, or by any number of readers. Throws, instead of waiting
  // for ever, where a callback of a run asks for the state that the run holds.
  class Lock {
   public:
    Lock(StateStore& store, bool writes);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    StateStore& store_;
    bool writes_;
    bool nested_ = false;
    const Lock* outer_;
  };

  static StateStore& of(const State& state) { return *state.store_; }
  // Throws if there is none. A slot stays where it is as long as the store lives.
  StateSlot& find(std::string_view name);

  std::shared_mutex mutex;
  std::map<std::string, StateSlot, std::less<>> slots;
};

}  // namespace sinter
