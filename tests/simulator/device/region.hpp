// The memory behind device buffers, shared arrays and stacks.
#pragma once

#include <cstddef>
#include <span>

namespace sinter::simulator {

// Pages with a wide band on either side that may not be touched. Throws std::bad_alloc.
class GuardedPages {
 public:
  explicit GuardedPages(std::size_t size);
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// Bytes that are aligned to 16 and no more, and end as near to a guard as that allows. An access to what is
// left of their pages reads a huge value, or leaves a trace.
class Region {
 public:
  explicit Region(std::size_t size);

  std::span<std::byte> bytes() const { return bytes_; }
  // Fills the bytes with what is NaN in every floating-point type, so that even a product with zero shows it.
  void poison() const;
  bool written_outside() const;

 private:
  GuardedPages pages_;
  std::span<std::byte> bytes_;
};

}  // namespace sinter::simulator
