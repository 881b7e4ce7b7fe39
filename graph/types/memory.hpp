// Aligned host memory, for tensors, packed weights and arenas.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sinter {

// A cache line, and the widest vector.
inline constexpr std::int64_t memory_alignment = 64;

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Zeroed, aligned and never null. A large block comes straight from the operating system, on huge pages where
// it offers them, and goes back when freed. Throws `out_of_memory`.
std::shared_ptr<std::byte> allocate_bytes(std::int64_t size);

}  // namespace sinter
