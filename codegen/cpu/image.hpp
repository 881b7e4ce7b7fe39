// Kernels' object files linked into one block of bytes, which runs at any address that starts a page.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace sinter::cpu {

struct Image {
  std::string bytes;
  std::vector<std::uint64_t> entries;  // where each object's function starts
};

// Each object defines one function. Throws `internal` for one that needs more than its own code and read-only
// data.
Image link_image(std::span<const std::string> objects);

}  // namespace sinter::cpu
