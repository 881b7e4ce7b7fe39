// Cutting a count into parts of nearly one length, so that no register tile or task is left with a sliver.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"

namespace sinter::cpu {

// A count as one value of at most `most`, which spares the simplifier its parts.
Dim held(kernel::Builder& k, const Dim& count, std::int64_t most = Interval::unbounded - 1);

struct Stretch {
  Dim first;
  Dim length;
};

// The fewest parts of at most `longest`. Their lengths differ by at most 1, and the longer come first.
class EvenSplit {
 public:
  // `whole` may mention only the run's symbols.
  EvenSplit(kernel::Builder& k, const Dim& whole, std::int64_t longest);

  const Dim& parts() const { return parts_; }
  // A bound on the lengths, which is exact if `whole` is static.
  std::int64_t longest() const { return longest_; }
  // A bound from below, likewise. It is at least 1.
  std::int64_t shortest() const { return std::max<std::int64_t>(shorter_length_.bounds().low, 1); }

  Stretch operator[](const Dim& part) const;
  // What some neighbouring parts cover.
  Stretch joined(const Stretch& parts) const;

  // Registers are fixed when a kernel is compiled, so this makes a variant of `body` for each length that can
  // occur, and runs the one for a part's `length`.
  void with_static_length(const Dim& length, const std::function<void(int)>& body) const;

 private:
  Dim start_of(const Dim& part) const;

  kernel::Builder& k_;
  Dim whole_;
  Dim parts_;
  std::int64_t longest_;
  Dim shorter_length_;
  Dim longer_parts_;
};

}  // namespace sinter::cpu
