// Memory that shows up stray accesses by generated code, which sanitizers cannot see into.
#pragma once

#include <cstddef>
#include <span>

namespace sinter::test {

// A buffer that ends at a page which may not be touched. It starts out full of poison, as do the bytes
// between it and another such page before it.
class GuardedBuffer {
 public:
  // No bool is this byte, and as a float or an integer it is far from the values of any test.
  static constexpr std::byte poison{0x7b};

  explicit GuardedBuffer(std::size_t size);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::span<std::byte> bytes() const { return bytes_; }
  // Whether something has written to the bytes before the buffer.
  bool underrun() const;

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> margin_;
  std::span<std::byte> bytes_;
};

}  // namespace sinter::test
