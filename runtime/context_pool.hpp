// A fixed number of contexts that any number of threads take turns with.
#pragma once

#include "sinter/runtime/executable.hpp"

namespace sinter {

// Thread-safe. Threads that wait are served in the order in which they came.
class ContextPool {
  struct Shared;

 public:
  // One context, until it is destroyed. It may outlive the pool.
  class Lease {
   public:
    Lease(Lease&&) noexcept = default;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease();

    Context& operator*() const { return *context_; }
    Context* operator->() const { return context_.get(); }
    // What this context runs, which after a `replace` may be older than the pool's.
    const Executable& executable() const;

   private:
    friend class ContextPool;
    Lease() = default;
    void give_back() noexcept;

    std::shared_ptr<Shared> pool_;
    std::shared_ptr<const Executable> executable_;
    std::unique_ptr<Context> context_;
  };

  // Makes `size` contexts. Unless `options` says otherwise, they divide the available threads among them.
  ContextPool(const Executable& executable, int size, const ContextOptions& options = {});
  ContextPool(const ContextPool&) = delete;
  ContextPool& operator=(const ContextPool&) = delete;

  // Waits until a context is free.
  Lease acquire();
  // The same, but empty if `stop` comes to hold first. A free context is given even if it holds already.
  std::optional<Lease> try_acquire(const StopCondition& stop);

  // Later leases run `executable`. Those that are out finish on the old one, which the pool lets go when the
  // last is back. If this throws, nothing has changed.
  void replace(const Executable& executable, const ContextOptions& options);
  // What a lease would run now.
  Executable executable() const;

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace sinter
