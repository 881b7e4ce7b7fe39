// Memory that shows up stray accesses by generated code, which sanitizers cannot see into.
#pragma once

#include <cstddef>
#include <memory_resource>
#include <optional>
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

// Gives a context its arena as such a buffer.
class GuardedArena final : public std::pmr::memory_resource {
 public:
  // Wipes out what the last run left, which might pass for the next one's results.
  void poison() const;
  bool underrun() const { return buffer_ && buffer_->underrun(); }

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void*, std::size_t, std::size_t) override { buffer_.reset(); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::optional<GuardedBuffer> buffer_;
};

}  // namespace sinter::test
