// Which register tile suits a machine.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cpu {

// The tallest tile of `vectors` vectors whose operands still find registers.
kernel::TileShape tile_of_width(const Machine& machine, DType dtype, int vectors);
// The tile that is fastest on a product with this many columns, counting those that pad the last panel.
kernel::TileShape best_tile(const Machine& machine, DType dtype, const Dim& columns);

}  // namespace sinter::cpu
