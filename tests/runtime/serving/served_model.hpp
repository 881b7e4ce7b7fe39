// The network that the serving tests run. It is compiled where the CPU back end is built, and otherwise
// loaded from artifacts.
#pragma once

#include "sinter/runtime/executable.hpp"

namespace sinter {
class Graph;
}

namespace sinter::test {

inline constexpr std::int64_t served_width = 256;

// From x, f32[n,256], to y, f32[n,100], each row by itself. Versions 0 and 1 have different weights.
Graph served_graph(int version);
Executable served_model(int version);
inline std::string served_file(int version) { return "served" + std::to_string(version) + ".sinter"; }

// Rows `first` to below `first + count` of one endless input.
inline Tensor served_rows(std::int64_t first, std::int64_t count) {
  Tensor x(DType::f32, {count, served_width});
  std::int64_t position = first * served_width;
  for (float& value : x.mutable_data()) value = static_cast<float>(position++ * 7919 % 1013) / 500 - 1;
  return x;
}

inline Tensor run_rows(Context& context, std::int64_t first, std::int64_t count) {
  return context.run(std::array{served_rows(first, count)}).front();
}

}  // namespace sinter::test
