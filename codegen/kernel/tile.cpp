#include "sinter/codegen/kernel/tile.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {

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
      sum.set(factor.dtype() == sum.type.dtype ? fma(factor, vectors[vector], sum.get())
                                               : k_.dot(factor, vectors[vector], sum.get()));
    }
  }
}

void for_unrolled(Builder& k, const Dim& count, int factor, const Builder::LoopBody& body,
                  const Builder::LoopBody& prologue) {
  const Dim whole = count / factor;
  k.for_each(whole, [&](const Dim& group) {
    if (prologue) prologue(group * factor);
    for (int i = 0; i < factor; ++i) body(group * factor + i);
  });
  k.for_each(count % factor, [&](const Dim& i) { body(whole * factor + i); });
}

}  // namespace sinter::kernel
