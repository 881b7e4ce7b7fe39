#include "sinter/codegen/cpu/schedule/tile.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::cpu {
namespace {

// Each height below a tile's is a variant to compile, and more rows than this compete for a set of the L1
// cache.
constexpr int most_rows = 8;
constexpr int most_vectors = 4;
// Cycles for which an FMA's result is not ready, and how many FMAs and loads a core starts in each.
constexpr double fma_latency = 4;
constexpr double fmas_per_cycle = 2;
constexpr double loads_per_cycle = 2;
// Cycles that a vector of the right-hand matrix costs beyond its load, as it streams in from the L2 cache.
constexpr double streaming_cost = 0.2;

double cycles_per_step(const TileShape& tile) {
  return std::max({tile.rows * tile.vectors / fmas_per_cycle, (tile.rows + tile.vectors) / loads_per_cycle,
                   fma_latency}) +
         streaming_cost * (tile.vectors + tile.rows / 4.0);
}

}  // namespace

TileShape tile_of_width(const Machine& machine, DType dtype, int vectors) {
  const int operand_registers = vectors + (machine.has_fma ? 1 : 2);
  return {std::min(most_rows, (machine.vector_registers - operand_registers) / vectors), vectors,
          machine.lanes(dtype)};
}

TileShape best_tile(const Machine& machine, DType dtype, const Dim& columns) {
  // A symbolic width is taken to be a few panels, and not a multiple of three.
  constexpr std::int64_t typical_columns = 256;
  const std::int64_t width =
      columns.is_static() ? columns.value() : std::min(columns.bounds().high, typical_columns);
  const auto cycles_per_row = [&](const TileShape& tile) {
    return static_cast<double>(ceil_div(width, tile.columns()).value()) * cycles_per_step(tile) / tile.rows;
  };
  TileShape best = tile_of_width(machine, dtype, 1);
  for (int vectors = 2; vectors <= most_vectors; ++vectors) {
    const TileShape tile = tile_of_width(machine, dtype, vectors);
    if (cycles_per_row(tile) < cycles_per_row(best)) best = tile;
  }
  return best;
}

Tile::Tile(Builder& k, TileShape shape, DType dtype) : k_(k), shape_(shape) {
  const Value zero = k.splat(k.constant(dtype, 0), shape.lanes);
  for (int i = 0; i < shape.rows * shape.vectors; ++i) sums_.push_back(k.variable(zero));
}

void Tile::assign(const Source& source) const {
  for (int i = 0; i < std::ssize(sums_); ++i)
    sums_[i].set(source(i / shape_.vectors, columns_of(i % shape_.vectors)));
}

void Tile::for_each(const Sink& sink) const {
  for (int i = 0; i < std::ssize(sums_); ++i)
    sink(i / shape_.vectors, columns_of(i % shape_.vectors), sums_[i].get());
}

void Tile::add_outer_product(const std::function<Value(int)>& left,
                             const std::function<Value(const Dim&)>& right) const {
  std::vector<Value> vectors;
  vectors.reserve(shape_.vectors);
  for (int vector = 0; vector < shape_.vectors; ++vector) vectors.push_back(right(columns_of(vector)));
  for (int row = 0; row < shape_.rows; ++row) {
    const Value factor = left(row);
    for (int vector = 0; vector < shape_.vectors; ++vector) {
      const Variable& sum = sums_[row * shape_.vectors + vector];
      sum.set(fma(factor, vectors[vector], sum.get()));
    }
  }
}

void for_unrolled(Builder& k, const Dim& count, int factor, const Builder::LoopBody& body) {
  const Dim whole = count / factor;
  k.for_each(whole, [&](const Dim& group) {
    for (int i = 0; i < factor; ++i) body(group * factor + i);
  });
  k.for_each(count % factor, [&](const Dim& i) { body(whole * factor + i); });
}

}  // namespace sinter::cpu
