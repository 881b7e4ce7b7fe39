#include <atomic>
#include <utility>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/state_store.hpp"

namespace sinter {
namespace {

std::uint64_t fresh_stamp() {
  static std::atomic<std::uint64_t> last;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

thread_local const StateStore::Lock* innermost_lock = nullptr;

}  // namespace

StateSlot::StateSlot(std::string name, Tensor value)
    : name_(std::move(name)), type_(value.type()), host_(std::move(value)), stamp_(fresh_stamp()) {}

void StateSlot::check_not_lost() const {
  if (!lost_) return;
  fail(ErrorCode::invalid_argument,
       "state '{}' is invalid: a run failed while updating it. Set or load it again", name_);
}

const Tensor& StateSlot::fetch() {
  if (!host_) host_ = mirror_->download();
  return *host_;
}

const Tensor& StateSlot::host() {
  check_not_lost();
  const std::lock_guard lock(transfer_);
  return fetch();
}

std::byte* StateSlot::host_for_writing() {
  check_not_lost();
  fetch();
  std::byte* data = host_->mutable_bytes().data();
  mirror_.reset();
  stamp_ = fresh_stamp();
  return data;
}

void StateSlot::set(Tensor value) {
  host_ = std::move(value);
  mirror_.reset();
  stamp_ = fresh_stamp();
  lost_ = false;
}

std::shared_ptr<StateMirror> StateSlot::mirror(
    const std::function<bool(const StateMirror&)>& suits,
    const std::function<std::shared_ptr<StateMirror>(const Tensor&)>& upload) {
  check_not_lost();
  const std::lock_guard lock(transfer_);
  if (!mirror_ || !suits(*mirror_)) mirror_ = upload(fetch());
  return mirror_;
}

void StateSlot::mirror_changes() {
  host_.reset();
  stamp_ = fresh_stamp();
}

StateStore::Lock::Lock(StateStore& store, bool writes)
    : store_(store), writes_(writes), outer_(innermost_lock) {
  for (const Lock* held = outer_; held != nullptr; held = held->outer_) {
    if (&held->store_ != &store) continue;
    if (writes || held->writes_) {
      fail(ErrorCode::invalid_argument,
           "a callback cannot use the state while its run is under way. Tap the tensor instead");
    }
    nested_ = true;
  }
  if (!nested_) writes ? store.mutex.lock() : store.mutex.lock_shared();
  innermost_lock = this;
}

StateStore::Lock::~Lock() {
  innermost_lock = outer_;
  if (!nested_) writes_ ? store_.mutex.unlock() : store_.mutex.unlock_shared();
}

StateSlot& StateStore::find(std::string_view name) {
  const auto found = slots.find(name);
  if (found == slots.end()) fail(ErrorCode::invalid_argument, "there is no state '{}'", name);
  return found->second;
}

State::State() : store_(std::make_shared<StateStore>()) {}

std::vector<std::string> State::names() const {
  const StateStore::Lock lock(*store_, false);
  std::vector<std::string> names;
  names.reserve(store_->slots.size());
  for (const auto& [name, slot] : store_->slots) names.push_back(name);
  return names;
}

bool State::contains(std::string_view name) const {
  const StateStore::Lock lock(*store_, false);
  return store_->slots.contains(name);
}

Tensor State::get(std::string_view name) const {
  const StateStore::Lock lock(*store_, false);
  return store_->find(name).host();
}

void State::set(const std::string& name, Tensor value) const { set({{name, std::move(value)}}); }

void State::set(const NamedTensors& values) const {
  const StateStore::Lock lock(*store_, true);
  for (const auto& [name, value] : values) {
    const auto found = store_->slots.find(name);
    if (found == store_->slots.end() || found->second.type() == value.type()) continue;
    fail(found->second.type().dtype == value.dtype() ? ErrorCode::shape_mismatch : ErrorCode::type_mismatch,
         "set: '{}' must be {}, but the value is {}", name, found->second.type(), value.type());
  }
  for (const auto& [name, value] : values) {
    const auto [entry, added] = store_->slots.try_emplace(name, name, value);
    if (!added) entry->second.set(value);
  }
}

State State::copy() const {
  const StateStore::Lock lock(*store_, false);
  State result;
  for (auto& [name, slot] : store_->slots)
    result.store_->slots.try_emplace(name, name, slot.host()).first->second.stamp_ = slot.stamp_;
  return result;
}

}  // namespace sinter
