#include "sinter/tests/support/guarded_buffer.hpp"

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

#include "sinter/graph/types/error.hpp"

namespace sinter::test {

GuardedBuffer::GuardedBuffer(std::size_t size) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (size / page + 1) * page;
  void* start = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw Error(ErrorCode::out_of_memory, "cannot map a guarded buffer");
  mapping_ = {static_cast<std::byte*>(start), usable + 2 * page};
  const std::span<std::byte> inside = mapping_.subspan(page, usable);
  if (mprotect(inside.data(), inside.size(), PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping_.data(), mapping_.size());
    throw Error(ErrorCode::out_of_memory, "cannot commit a guarded buffer");
  }
  std::ranges::fill(inside, poison);
  margin_ = inside.first(usable - size);
  bytes_ = inside.last(size);
}

GuardedBuffer::~GuardedBuffer() { munmap(mapping_.data(), mapping_.size()); }

bool GuardedBuffer::underrun() const { return std::ranges::count(margin_, poison) != std::ssize(margin_); }

void GuardedArena::poison() const {
  if (buffer_) std::ranges::fill(buffer_->bytes(), GuardedBuffer::poison);
}

void* GuardedArena::do_allocate(std::size_t size, std::size_t alignment) {
  if (buffer_) throw Error(ErrorCode::internal, "a context holds two arenas");
  return buffer_.emplace((size + alignment - 1) / alignment * alignment).bytes().data();
}

}  // namespace sinter::test
