// A depthwise convolution's register tile: some neighbouring pixels of one output line, each a vector of
// channels. Their windows overlap, and it loads each input once for all of them.
#pragma once

#include "sinter/codegen/kernel/contraction.hpp"

namespace sinter::kernel {

class DepthwiseTile {
 public:
  // `line` is an index in the result without its last two axes. The tile has `pixels` pixels from `first` on,
  // and may reach beyond the line's end. `interior` promises that it does not, and that its windows meet no
  // padding along the line.
  DepthwiseTile(Builder& k, const Product& product, Index line, Dim first, int pixels, bool interior);

  // For each pixel. Each sum takes its taps in one order, whatever the tile's size and place.
  std::vector<Value> sums(const Dim& channels, const Lanes& lanes) const;
  // Runs `body` if the line has this pixel, with the pixel's index in the result.
  void if_in_line(const Dim& pixel, const Dim& channels, const std::function<void(const Index&)>& body) const;

 private:
  struct Place;

  void add_axis(const Place& place, std::span<const Variable> sums) const;
  void add_line(const Place& place, std::span<const Variable> sums) const;

  Builder& k_;
  const Product& product_;
  const ir::Conv& conv_;
  Index line_;
  Dim first_;
  int pixels_;
  bool interior_;
};

}  // namespace sinter::kernel
