// The register tile at the heart of every matrix product: rows of vectors that accumulate outer products.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"

namespace sinter::kernel {

struct TileShape {
  int rows = 1;
  int vectors = 1;
  int lanes = 1;

  int columns() const { return vectors * lanes; }
};

class Tile {
 public:
  // Columns are given as the index of each lane of one vector.
  using Source = std::function<Value(int row, const Dim& columns)>;
  using Sink = std::function<void(int row, const Dim& columns, Value sums)>;

  // All zeros.
  Tile(Builder& k, TileShape shape, DType dtype);

  void assign(const Source& source) const;
  void for_each(const Sink& sink) const;
  // Adds `left(row) * right(columns)`. Whatever a tile's shape, each sum takes its terms one by one in the
  // order of these calls, so results do not depend on the tiling. Factors of a narrower dtype than the sums
  // are the operands of a `dot`.
  void add_outer_product(const std::function<Value(int row)>& left,
                         const std::function<Value(const Dim& columns)>& right) const;

 private:
  Dim columns_of(int vector) const { return Dim(vector) * shape_.lanes + k_.lane(shape_.lanes); }

  Builder& k_;
  TileShape shape_;
  std::vector<Variable> sums_;
};

// Runs `body(i)` for each `i` below `count`, `factor` to an iteration. Each whole iteration starts with
// `prologue` of its first `i`. A tile's prefetches belong there: between two steps, they lead LLVM to spill
// the sums.
void for_unrolled(Builder& k, const Dim& count, int factor, const Builder::LoopBody& body,
                  const Builder::LoopBody& prologue = {});

}  // namespace sinter::kernel
