#include "sinter/tests/simulator/device/region.hpp"

#include <cstring>
#include <new>

#include <sys/mman.h>
#include <unistd.h>

namespace sinter::simulator {
namespace {

// Wide enough that a stride too many still lands in it.
constexpr std::size_t guard_bytes = std::size_t{1} << 20;
constexpr std::size_t widest_access = 16;
constexpr int poison_byte = 0xFF;
// Huge as a float, and not the poison, so that copying poison outside leaves a trace too.
constexpr int margin_byte = 0xFE;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

bool is_untouched(const std::byte* begin, const std::byte* end) {
  return begin == end ||
         (*begin == std::byte{margin_byte} && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

}  // namespace

GuardedPages::GuardedPages(std::size_t size) {
  size = round_up(size, sysconf(_SC_PAGESIZE));
  void* mapping = mmap(nullptr, size + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  bytes_ = {static_cast<std::byte*>(mapping) + guard_bytes, size};
  if (mprotect(bytes_.data(), size, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, size + 2 * guard_bytes);
    throw std::bad_alloc();
  }
}

GuardedPages::~GuardedPages() { munmap(bytes_.data() - guard_bytes, bytes_.size() + 2 * guard_bytes); }

Region::Region(std::size_t size)
    : pages_(size), bytes_(pages_.bytes().last(round_up(size, widest_access)).first(size)) {
  const std::span<std::byte> all = pages_.bytes();
  std::memset(all.data(), margin_byte, bytes_.data() - all.data());
  std::memset(bytes_.data() + size, margin_byte, round_up(size, widest_access) - size);
  poison();
}

void Region::poison() const { std::memset(bytes_.data(), poison_byte, bytes_.size()); }

bool Region::written_outside() const {
  const std::span<std::byte> all = pages_.bytes();
  return !is_untouched(all.data(), bytes_.data()) ||
         !is_untouched(bytes_.data() + bytes_.size(), all.data() + all.size());
}

}  // namespace sinter::simulator
