#include "sinter/graph/types/memory.hpp"

#include <cstdlib>
#include <cstring>

#include <sys/mman.h>

#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

constexpr std::int64_t huge_page = std::int64_t{2} << 20;
// From here up, a freed block left in the heap would noticeably raise the process's resident size.
constexpr std::int64_t mapped_from = std::int64_t{256} << 10;
// More than any address space holds, and far enough from overflow to round up.
constexpr std::int64_t largest_block = std::int64_t{1} << 56;

[[noreturn]] void out_of_memory(std::int64_t size) {
  fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", size);
}

std::shared_ptr<std::byte> map_pages(std::int64_t size) {
  const std::int64_t slack = size >= huge_page ? huge_page : 0;  // untouched, so it costs only addresses
  const std::int64_t length = size + slack;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) out_of_memory(size);
  auto* start = static_cast<std::byte*>(pages);
  if (slack > 0) {
    start += -reinterpret_cast<std::uintptr_t>(start) % huge_page;
#ifdef MADV_HUGEPAGE
    madvise(start, size, MADV_HUGEPAGE);  // only a hint: streaming weights misses the TLB far less
#endif
  }
  return {start, [pages, length](std::byte*) { munmap(pages, length); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(std::int64_t size) {
  if (size < 0 || size > largest_block) out_of_memory(size);
  if (size >= mapped_from) return map_pages(size);
  const std::int64_t length = round_up(size == 0 ? 1 : size, memory_alignment);
  void* block = std::aligned_alloc(memory_alignment, length);
  if (block == nullptr) out_of_memory(size);
  std::memset(block, 0, length);
  return {static_cast<std::byte*>(block), std::free};
}

}  // namespace sinter
