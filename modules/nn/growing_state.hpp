// State that runs append to: buffers of a fixed capacity, and the number of entries that they all hold.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter::nn {

// The number is the i64 state `length_name(name)`, which a Truncate turns into a symbol. An append is a
// scatter from that symbol on, which passes/fuse/appends.hpp recognises and stores in place.
class GrowingState {
 public:
  GrowingState(Graph& graph, const std::string& name, std::int64_t capacity, Location location);

  static std::string length_name(std::string_view name) { return std::string(name) + ".length"; }
  static Dim length_symbol(const std::string& name, std::int64_t capacity) {
    return Dim::symbol(name + "_length", {0, capacity});
  }

  // When a run begins.
  const Dim& length() const { return length_; }
  // The places that `count` more entries take. A run in which they do not fit fails before it begins.
  GraphTensor places(const Dim& count, Location location) const;
  // Makes each run put `entries` behind what `buffer` holds, and returns all that it then holds. `buffer` is
  // state with the capacity along `axis`. All buffers must gain equally many entries.
  GraphTensor append(const GraphTensor& buffer, const GraphTensor& entries, int axis,
                     Location location) const;

 private:
  void advance(const Dim& count, Location location) const;

  std::string name_;
  std::int64_t capacity_;
  GraphTensor counter_;
  Dim length_;
};

}  // namespace sinter::nn
