// Which register tile suits a machine, and how its inner loop is kept fed.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cpu {

// The tallest tile of `vectors` vectors whose operands still find registers.
kernel::TileShape tile_of_width(const Machine& machine, DType dtype, int vectors);
// The tile that is fastest on a product with this many columns, counting those that pad the last panel.
kernel::TileShape best_tile(const Machine& machine, DType dtype, const Dim& columns);

// How far to unroll the loop of a `tile`, which is a variant of `tallest`.
int steps_per_iteration(const kernel::TileShape& tile, const kernel::TileShape& tallest);

// Fetches `count` elements from `first` on.
void prefetch_stream(kernel::Builder& k, kernel::Buffer buffer, const Dim& first, std::int64_t count);

}  // namespace sinter::cpu
