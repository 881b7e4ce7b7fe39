#include "sinter/modules/nn/shaped.hpp"

#include <fmt/ranges.h>

#include "sinter/graph/graph_state.hpp"

namespace sinter::detail {

void check_sizes(const GraphTensor& tensor, std::span<const std::int64_t> sizes, Location location) {
  const auto fits = [](const Dim& dim, std::int64_t size) { return size == dynamic || dim == size; };
  if (std::ranges::equal(tensor.shape(), sizes, fits)) return;
  std::vector<std::string> spelled;
  spelled.reserve(sizes.size());
  for (const std::int64_t size : sizes) spelled.push_back(size == dynamic ? "dynamic" : std::to_string(size));
  reject(ErrorCode::shape_mismatch, fmt::format("Shaped<{}>", fmt::join(spelled, ", ")),
         "the tensor has another shape", tensor, location);
}

}  // namespace sinter::detail
