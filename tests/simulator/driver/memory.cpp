// Device memory. Its addresses are not the host's, and are never used twice: the host faults if it follows
// one, and so does a kernel that is given the host's address or that of a freed buffer.
#include <cstring>
#include <string>

#include "sinter/tests/simulator/driver/state.hpp"

namespace sinter::simulator {
namespace {

// No process has memory at an address with this bit.
constexpr Address device_bit = Address{1} << 54;
// The alignment that the driver promises.
constexpr Address alignment = 256;

using Entry = std::pair<const Address, Allocation>;

// The buffer that holds `size` bytes at `address`.
const Entry* find(Address address, std::size_t size) {
  const auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return nullptr;
  const Entry& entry = *std::prev(after);
  const std::size_t capacity = entry.second.region->bytes().size();
  return size <= capacity && address - entry.first <= capacity - size ? &entry : nullptr;
}

std::byte* resolve(Address address, std::size_t size, Status otherwise = Status::illegal_address) {
  const Entry* entry = find(address, size);
  require(entry != nullptr, otherwise, "the bytes do not lie within one live device buffer");
  return entry->second.region->bytes().data() + (address - entry->first);
}

void check_host_side(const void* pointer) {
  require(pointer != nullptr && (reinterpret_cast<Address>(pointer) & device_bit) == 0, Status::invalid_value,
          "the host's side of a copy is not the host's memory");
}

// Queues work on `size` bytes at `address`, which must be there both now and when the work is done.
void enqueue_access(Stream* stream, Address address, std::size_t size, std::function<void(std::byte*)> work) {
  current_context();
  const std::shared_ptr<Stream>& queue = find_stream(stream);
  if (size == 0) return;
  resolve(address, size, Status::invalid_value);
  enqueue(queue, [address, size, work = std::move(work)] { work(resolve(address, size)); });
}

void release(Address address) {
  counters().live_bytes -= state().allocations.at(address).region->bytes().size();
  --counters().live_allocations;
  state().allocations.erase(address);
}

}  // namespace

std::byte* device_bytes(Address address, std::size_t size) { return resolve(address, size); }

Address host_address(const Context& context, Address address) {
  if (address == 0) return 0;
  const Entry* entry = find(address, 0);
  if (entry == nullptr || entry->second.context != &context) return address | device_bit;
  return reinterpret_cast<Address>(resolve(address, 0));
}

void check_margins(Address address, const char* kernel) {
  const Entry* entry = find(address, 0);
  if (entry == nullptr || !entry->second.region->written_outside()) return;
  throw Failure{Status::illegal_address, std::string(kernel) + " wrote outside a device buffer"};
}

void free_all(const Context& context) {
  for (auto entry = state().allocations.begin(); entry != state().allocations.end();) {
    const auto& [address, allocation] = *entry++;
    if (allocation.context == &context) release(address);
  }
}

Status cuMemAlloc_v2(Address* address, std::size_t size) {
  return call([&] {
    static Address next = device_bit;
    Context& context = current_context();
    const std::size_t limit = state().control.memory_limit;
    require(size > 0, Status::invalid_value, "a buffer cannot be empty");
    require(size <= limit && counters().live_bytes <= limit - size, Status::out_of_memory, "out of memory");
    state().allocations.emplace(next, Allocation{&context, std::make_unique<Region>(size)});
    *address = next;
    next += (size / alignment + 2) * alignment;
    ++counters().allocations;
    ++counters().live_allocations;
    counters().live_bytes += size;
  });
}

Status cuMemFree_v2(Address address) {
  return call([&] {
    current_context();
    require(state().allocations.contains(address), Status::invalid_value,
            "no live buffer starts at the address");
    Context& owner = *state().allocations.at(address).context;
    finish_all(owner);
    release(address);
    require_healthy(owner);
  });
}

Status cuPointerGetAttribute(void* value, int attribute, Address address) {
  constexpr int device_ordinal = 9;
  return call([&] {
    require(attribute == device_ordinal, Status::not_supported, "the attribute is not modelled");
    const Entry* entry = find(address, 1);
    require(entry != nullptr, Status::invalid_value, "the address is not in a live device buffer");
    *static_cast<int*>(value) = entry->second.context->device;
  });
}

// The driver may touch the host's side of an asynchronous copy at any time until the stream is waited for.
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream* stream) {
  return call([&] {
    if (size > 0) check_host_side(from);
    enqueue_access(stream, to, size, [=](std::byte* bytes) { std::memcpy(bytes, from, size); });
    counters().bytes_uploaded += size;
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream* stream) {
  return call([&] {
    if (size > 0) check_host_side(to);
    enqueue_access(stream, from, size, [=](std::byte* bytes) { std::memcpy(to, bytes, size); });
    counters().bytes_downloaded += size;
  });
}

Status cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t size, Stream* stream) {
  return call([&] {
    if (size > 0) resolve(from, size, Status::invalid_value);
    enqueue_access(stream, to, size,
                   [=](std::byte* bytes) { std::memmove(bytes, resolve(from, size), size); });
  });
}

Status cuMemsetD8Async(Address to, unsigned char value, std::size_t size, Stream* stream) {
  return call(
      [&] { enqueue_access(stream, to, size, [=](std::byte* bytes) { std::memset(bytes, value, size); }); });
}

}  // namespace sinter::simulator
