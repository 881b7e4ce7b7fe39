// A place on an axis that is cut into tiles, of which the last may overhang.
#pragma once

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {

struct Coordinate {
  Coordinate(Dim place, const Dim& length, int tile)
      : wanted(std::move(place)), extent(length), overhangs(kernel::may_leave_remainder(length, tile)) {}

  Dim clamped() const { return overhangs ? min(wanted, extent - 1) : wanted; }
  kernel::Value is_inside(kernel::Builder& k) const { return k.index(wanted) < k.index(extent); }

  kernel::Lanes lanes_inside(kernel::Builder& k, int lanes) const {
    if (!overhangs) return {lanes};
    if (kernel::may_leave_remainder(extent, lanes)) return first_lanes(k, max(extent - wanted, 0), lanes);
    return {lanes, k.splat(is_inside(k), lanes)};
  }

  void if_inside(kernel::Builder& k, const kernel::Builder::Body& body) const {
    if (overhangs) {
      k.if_less(wanted, extent, body);
    } else {
      body();
    }
  }

  Dim wanted;
  Dim extent;
  bool overhangs;
};

}  // namespace sinter::cuda
