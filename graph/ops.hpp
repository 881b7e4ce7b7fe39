// The ops on GraphTensors. Operands broadcast as in NumPy and must share a dtype; an axis may be negative.
// Each op checks its operands at once, and throws an Error that cites the caller's line.
#pragma once

#include "sinter/graph/ops/composites.hpp"
#include "sinter/graph/ops/convolution.hpp"
#include "sinter/graph/ops/creators.hpp"
#include "sinter/graph/ops/elementwise.hpp"
#include "sinter/graph/ops/host.hpp"
#include "sinter/graph/ops/in_place.hpp"
#include "sinter/graph/ops/movement.hpp"
#include "sinter/graph/ops/reductions.hpp"
