// Stable sorts of unsigned keys in scratch, and the keys that make them an argsort.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

enum class SortMethod {
  insertion,     // by one thread: linear in the length, if few are kept
  merge,         // by one thread
  shared_merge,  // in short segments, for many threads to share
};

// Lines of keys, each key with the position that it came from.
class SortedLines {
 public:
  // Runs `body` for each of `count` items, in any order, and finishes them all before it goes on.
  using Share = std::function<void(const Dim& count, const Builder::LoopBody& body)>;

  // Takes scratch for `lines` lines. Only the least `kept` keys of each will be put in order.
  SortedLines(Builder& k, SortMethod method, DType key, const Dim& lines, Dim length, Dim kept);

  void put(const Dim& line, const Dim& position, Value key, const Lanes& lanes = {}) const;
  void sort(const Dim& line, const Share& share) const;

  // Afterwards, the i64 position from which the key of this rank came.
  Value origin(const Dim& line, const Dim& rank, const Lanes& lanes = {}) const;
  // How many of the line's keys are below the i64 `bound`, after a merge that kept them all.
  Value count_below(const Dim& line, Value bound) const;

 private:
  // Two neighbouring runs of sorted keys: the start and the end of each in its line.
  struct Runs {
    Value left, left_end, right, right_end;
  };

  Dim side_of(const Dim& line, const Dim& passes_left) const;
  Dim dynamic(Value value) const { return k_.as_index(value, Interval::unbounded); }
  Value key_at(const Dim& side, Value place) const { return k_.load(keys_, side + dynamic(place)); }
  void write(const Dim& slot, Value key, Value origin, const Lanes& lanes = {}) const;
  Value bisect(Value low, Value high, const Dim& steps, const std::function<Value(Value)>& holds) const;

  void insert_each(const Dim& side) const;
  void merge_pass(const Dim& line, const Dim& pass, const Share& share) const;
  void merge(const Dim& from, const Runs& runs, const Dim& to, Value count) const;

  Builder& k_;
  SortMethod method_;
  Dim length_;
  Dim kept_;
  Dim passes_;
  // A line has two sides, between which the passes go back and forth to end on the first.
  Buffer keys_;
  Buffer origins_;
};

// A sort kernel's argsort. Its space holds only the ranks that the graph uses.
class Sorter {
 public:
  explicit Sorter(Frame& frame);

  int axis() const { return op_.axis; }
  const Dim& length() const { return node_.type.shape[op_.axis]; }
  const Dim& kept() const { return frame_.group().space[op_.axis]; }
  DType key_dtype() const;

  // An unsigned number that rises with the rank of the operand's element at `point`.
  Value key(Site& site, const Index& point) const;
  // Computes and stores the kernel's members at `point`, given where the element of that rank came from.
  void finish(Site& site, const Index& point, Value origin) const;

 private:
  Frame& frame_;
  const ir::Node& node_;
  const ir::ArgSort& op_;
};

}  // namespace sinter::kernel
