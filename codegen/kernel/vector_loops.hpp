// Loops in steps of a vector, and the choice of the axes that they run along.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

// Receives each lane's position, counted from the start of the loop.
using VectorBody = std::function<void(const Dim& position, const Lanes& lanes)>;

// `widest`, or fewer lanes if `extent` is known not to fill them.
int lanes_for(const Dim& extent, int widest);

// The first `count` of `lanes` lanes, or all of them if `count` is more.
Lanes first_lanes(Builder& k, const Dim& count, int lanes);

// Covers `length` with whole vectors and then, unless `ragged` rules it out, a masked one.
void for_vectors(Builder& k, const Dim& length, int lanes, bool ragged, const VectorBody& body);
// The same where `length` alone decides.
void for_vectors(Builder& k, const Dim& length, int lanes, const VectorBody& body);
// The same with one copy of the body, masked throughout if `ragged`: for short loops and large bodies.
void for_masked_vectors(Builder& k, const Dim& length, int lanes, bool ragged, const VectorBody& body);

inline bool may_leave_remainder(const Dim& length, std::int64_t size) { return length % size != 0; }

// The length of the part that begins at `start`, when `whole` is cut into parts of `size`.
inline Dim part_length(const Dim& whole, const Dim& start, std::int64_t size) {
  return may_leave_remainder(whole, size) ? min(whole - start, size) : size;
}

// Some of a space's axes, counted through as if they were one.
class AxisSet {
 public:
  AxisSet(const Shape& space, std::vector<int> axes);

  const Dim& extent() const { return extent_; }
  bool contains(int axis) const { return std::ranges::count(axes_, axis) > 0; }
  // `point` with these axes' entries set from `position`.
  Index place(Index point, const Dim& position) const;

 private:
  std::vector<int> axes_;
  Shape shape_;
  Dim extent_;
};

// The last axes of a pointwise or row kernel: as many as every access walks with one stride. They are either
// all reduced or all kept.
AxisSet vector_axes(const Frame& frame);
// Of the axes outside `inner`, the reduced or the kept ones.
AxisSet outer_axes(const fusion::Group& group, const AxisSet& inner, bool reduced);

// A row kernel's axes, sorted three ways.
struct RowAxes {
  explicit RowAxes(const Frame& frame);

  AxisSet inner;    // the vector axes
  AxisSet kept;     // the others that tell rows apart
  AxisSet reduced;  // the others that a row runs along
  bool along_rows;  // whether `inner` is reduced
};

}  // namespace sinter::kernel
