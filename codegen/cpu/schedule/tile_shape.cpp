#include "sinter/codegen/cpu/schedule/tile_shape.hpp"

#include <algorithm>
#include <bit>

namespace sinter::cpu {
namespace {

using kernel::TileShape;

// Each height below a tile's is a variant to compile, and more rows than this compete for a set of the L1
// cache.
constexpr int most_rows = 8;
constexpr int most_vectors = 4;
// Cycles for which an FMA's result is not ready, and how many FMAs and loads a core starts in each.
constexpr double fma_latency = 4;
constexpr double fmas_per_cycle = 2;
constexpr double loads_per_cycle = 2;
// Cycles that a vector of the right-hand matrix costs beyond its load, as it streams in from the L2 cache.
constexpr double streaming_cost = 0.2;

double cycles_per_step(const TileShape& tile) {
  return std::max({tile.rows * tile.vectors / fmas_per_cycle, (tile.rows + tile.vectors) / loads_per_cycle,
                   fma_latency}) +
         streaming_cost * (tile.vectors + tile.rows / 4.0);
}

}  // namespace

TileShape tile_of_width(const Machine& machine, DType dtype, int vectors) {
  const int operand_registers = vectors + (machine.has_fma ? 1 : 2);
  return {std::min(most_rows, (machine.vector_registers - operand_registers) / vectors), vectors,
          machine.lanes(dtype)};
}

TileShape best_tile(const Machine& machine, DType dtype, const Dim& columns) {
  // A symbolic width is taken to be a few panels, and not a multiple of three.
  constexpr std::int64_t typical_columns = 256;
  const std::int64_t width =
      columns.is_static() ? columns.value() : std::min(columns.bounds().high, typical_columns);
  const auto cycles_per_row = [&](const TileShape& tile) {
    return static_cast<double>(ceil_div(width, tile.columns()).value()) * cycles_per_step(tile) / tile.rows;
  };
  TileShape best = tile_of_width(machine, dtype, 1);
  for (int vectors = 2; vectors <= most_vectors; ++vectors) {
    const TileShape tile = tile_of_width(machine, dtype, vectors);
    if (cycles_per_row(tile) < cycles_per_row(best)) best = tile;
  }
  return best;
}

int steps_per_iteration(const TileShape& tile, const TileShape& tallest) {
  // FMAs in the loop's body, enough to make its counter, branch and prefetches negligible.
  constexpr int fmas_per_iteration = 48;
  // Shorter variants serve only a few rows, and are not worth the time to compile.
  if (tile.rows + 1 < tallest.rows) return 1;
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(fmas_per_iteration / (tallest.rows * tallest.vectors))));
}

void prefetch_stream(kernel::Builder& k, kernel::Buffer buffer, const Dim& first, std::int64_t count) {
  for (std::int64_t element = 0; element < count; element += Machine::cache_line / size_of(buffer.dtype))
    k.prefetch(buffer, first + element);
}

}  // namespace sinter::cpu
