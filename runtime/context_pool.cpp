#include "sinter/runtime/context_pool.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "sinter/graph/types/format.hpp"

namespace sinter {

struct ContextPool::Shared {
  explicit Shared(int contexts) : size(contexts), free(contexts) {}

  const int size;
  std::mutex mutex;
  std::shared_ptr<const Executable> executable;
  // At least `free` contexts of `executable`. The last to come back is the first to go out, with warm caches.
  std::vector<std::unique_ptr<Context>> idle;
  std::ptrdiff_t free;                            // `size` less the leases that are out, old ones included
  std::vector<std::condition_variable*> waiting;  // the first `free` of them may go
};

ContextPool::Lease& ContextPool::Lease::operator=(Lease&& other) noexcept {
  if (this == &other) return *this;
  give_back();
  pool_ = std::move(other.pool_);
  executable_ = std::move(other.executable_);
  context_ = std::move(other.context_);
  return *this;
}

ContextPool::Lease::~Lease() { give_back(); }

const Executable& ContextPool::Lease::executable() const { return *executable_; }

// An outdated context stays in `context_`, to be destroyed outside the lock.
void ContextPool::Lease::give_back() noexcept {
  if (!pool_) return;
  const std::lock_guard lock(pool_->mutex);
  if (executable_ == pool_->executable) pool_->idle.push_back(std::move(context_));
  if (pool_->free < std::ssize(pool_->waiting)) pool_->waiting[pool_->free]->notify_one();
  ++pool_->free;
}

ContextPool::ContextPool(const Executable& executable, int size, const ContextOptions& options)
    : shared_(std::make_shared<Shared>(size)) {
  if (size < 1) fail(ErrorCode::invalid_argument, "a pool needs at least 1 context, not {}", size);
  replace(executable, options);
}

ContextPool::Lease ContextPool::acquire() { return *try_acquire({}); }

std::optional<ContextPool::Lease> ContextPool::try_acquire(const StopCondition& stop) {
  Shared& pool = *shared_;
  std::condition_variable woken;
  const std::stop_callback wake_on_stop(stop.token, [&] {
    const std::lock_guard lock(pool.mutex);
    woken.notify_one();
  });
  std::unique_lock lock(pool.mutex);
  if (std::ssize(pool.waiting) >= pool.free) {
    pool.waiting.push_back(&woken);
    const auto has_turn = [&] {
      return std::ranges::find(pool.waiting, &woken) - pool.waiting.begin() < pool.free;
    };
    const auto is_over = [&] { return has_turn() || stop.token.stop_requested(); };
    if (stop.has_deadline()) {
      woken.wait_until(lock, stop.deadline, is_over);
    } else {
      woken.wait(lock, is_over);
    }
    const bool served = has_turn();
    std::erase(pool.waiting, &woken);
    if (!served) return std::nullopt;
  }
  Lease lease;
  lease.pool_ = shared_;
  lease.executable_ = pool.executable;
  lease.context_ = std::move(pool.idle.back());
  pool.idle.pop_back();
  --pool.free;
  lock.unlock();
  return lease;
}

void ContextPool::replace(const Executable& executable, const ContextOptions& options) {
  ContextOptions each = options;
  if (each.threads == 0) each.threads = std::max(available_threads() / shared_->size, 1);
  auto held = std::make_shared<const Executable>(executable);
  std::vector<std::unique_ptr<Context>> contexts(shared_->size);
  for (std::unique_ptr<Context>& context : contexts)
    context = std::make_unique<Context>(executable.make_context(each));
  // The old ones are destroyed after the lock is.
  const std::lock_guard lock(shared_->mutex);
  shared_->executable.swap(held);
  shared_->idle.swap(contexts);
}

Executable ContextPool::executable() const {
  const std::lock_guard lock(shared_->mutex);
  return *shared_->executable;
}

}  // namespace sinter
