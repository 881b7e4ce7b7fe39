// Ops that rearrange, pick or place elements.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// One size may be -1, which takes up the rest.
GraphTensor reshape(const GraphTensor& x, Shape shape, Location location = Location::current());
// The result's axis `i` is `x`'s axis `axes[i]`.
GraphTensor permute(const GraphTensor& x, std::vector<int> axes, Location location = Location::current());
// Swaps the last two axes.
GraphTensor transpose(const GraphTensor& x, Location location = Location::current());
GraphTensor swapaxes(const GraphTensor& x, int first, int second, Location location = Location::current());
GraphTensor broadcast_to(const GraphTensor& x, Shape shape, Location location = Location::current());
// Adds an axis of size 1, which is `axis` in the result.
GraphTensor unsqueeze(const GraphTensor& x, int axis, Location location = Location::current());
// Makes one axis of those from `first` on.
GraphTensor flatten(const GraphTensor& x, int first = 0, Location location = Location::current());
// Removes every axis whose size is the number 1.
GraphTensor squeeze(const GraphTensor& x, Location location = Location::current());
// Removes an axis of size 1.
GraphTensor squeeze(const GraphTensor& x, int axis, Location location = Location::current());

// Python's `start:stop:step`: negative ends count from the back, and ends beyond the axis are clamped.
struct Range {
  std::optional<Dim> start;
  std::optional<Dim> stop;
  std::int64_t step = 1;
};
GraphTensor slice(const GraphTensor& x, int axis, const Range& range,
                  Location location = Location::current());
GraphTensor flip(const GraphTensor& x, int axis, Location location = Location::current());
// The elements [..., i, i + offset] of the last two axes.
GraphTensor diagonal(const GraphTensor& x, std::int64_t offset = 0, Location location = Location::current());
// These zero the elements above, or below, that diagonal.
GraphTensor tril(const GraphTensor& x, std::int64_t offset = 0, Location location = Location::current());
GraphTensor triu(const GraphTensor& x, std::int64_t offset = 0, Location location = Location::current());

// `count` equal pieces, or pieces of these sizes. They must make up the axis exactly.
std::vector<GraphTensor> split(const GraphTensor& x, std::int64_t count, int axis,
                               Location location = Location::current());
std::vector<GraphTensor> split_sizes(const GraphTensor& x, const Shape& sizes, int axis,
                                     Location location = Location::current());
// Joins tensors of one shape along a new axis.
GraphTensor stack(const std::vector<GraphTensor>& pieces, int axis = 0,
                  Location location = Location::current());
GraphTensor concat(const std::vector<GraphTensor>& pieces, int axis, Location location = Location::current());

// What goes before and after an axis's elements. A negative count takes elements away.
struct Padding {
  Dim before;
  Dim after;
};
enum class PadMode {
  constant,
  edge,     // a a | a b c | c c
  reflect,  // c b | a b c | b a
  wrap,     // b c | a b c | a b
};
struct PadOptions {
  PadMode mode = PadMode::constant;
  double value = 0;
};
// `padding` is for the last axes, in their order.
GraphTensor pad(const GraphTensor& x, const std::vector<Padding>& padding, const PadOptions& options = {},
                Location location = Location::current());

// NumPy's `take`. A negative index counts from the end; one out of range fails the run.
GraphTensor gather(const GraphTensor& x, const GraphTensor& indices, int axis = 0,
                   Location location = Location::current());
// PyTorch's `gather`: the result has the indices' shape.
GraphTensor gather_elements(const GraphTensor& x, const GraphTensor& indices, int axis,
                            Location location = Location::current());

// How an update joins the element that it lands on.
enum class ScatterMode { replace, add, mul, max, min };
// The inverses of the gathers: `x` with each update put where that gather would read it from. Updates apply
// in row-major order, so of two replacements of one element the last stays.
GraphTensor scatter(const GraphTensor& x, const GraphTensor& indices, const GraphTensor& updates,
                    int axis = 0, ScatterMode mode = ScatterMode::replace,
                    Location location = Location::current());
GraphTensor scatter_elements(const GraphTensor& x, const GraphTensor& indices, const GraphTensor& updates,
                             int axis, ScatterMode mode = ScatterMode::replace,
                             Location location = Location::current());

}  // namespace sinter
