#include "sinter/codegen/cpu/schedule/packed_matrix.hpp"

#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {

using namespace kernel;

namespace {

// Only a matmul that widens takes bf16 in pairs, as that instruction flushes subnormals to zero.
int interleave_for(DType left, DType right, DType result, const Machine& machine) {
  if (result == DType::f32)
    return left == DType::bf16 && right == DType::bf16 && machine.has_bf16_dot ? 2 : 1;
  if (result != DType::i32 || size_of(left) != 1 || size_of(right) != 1) return 1;
  if (left == DType::u8 && right == DType::i8 && machine.has_byte_dot) return 4;
  return machine.has_i16_dot ? 2 : 1;
}

// What the operands of a `dot` are held in: bytes that go in pairs are widened to fill a lane.
DType dot_dtype(DType stored, int interleave) {
  return size_of(stored) * interleave == 4 ? storage_dtype(stored) : DType::i16;
}

}  // namespace

std::optional<Binding> panel_layout(const ir::Graph& graph, const ir::Node& product, const Machine& machine) {
  const ir::Node& right = graph[product.input(1)];
  if (!right.is<ir::Constant>() || (product.is<ir::MatMul>() && right.type.rank() != 2)) return std::nullopt;
  const DType result = product.type.dtype;
  return Binding{
      .value = product.input(1),
      .panel_width = best_tile(machine, arithmetic_dtype(result), right.type.shape.back()).columns(),
      .interleave = interleave_for(graph.type(product.input(0)).dtype, right.type.dtype, result, machine),
      .widened = false};
}

PackedMatrix::PackedMatrix(Frame& frame, const Product& product, const Binding& layout, int lanes)
    : k_(frame.builder()),
      stored_(product.right().dtype()),
      arithmetic_(product.dtype()),
      width_(layout.panel_width),
      lanes_(lanes),
      interleave_(layout.interleave),
      steps_(ceil_div(product.depth(), interleave_)),
      buffer_(frame.buffer(layout)) {}

Value PackedMatrix::load(const Dim& panel, const Dim& step, const Dim& columns) const {
  const Dim slot = (panel * steps_ + step) * width_ + columns - k_.lane(lanes_);
  const int elements = lanes_ * interleave_;
  const Value stored = k_.load(buffer_, slot * interleave_ + k_.lane(elements), {elements});
  if (interleave_ > 1) return convert(stored, dot_dtype(stored_, interleave_));
  return convert(from_storage(stored, stored_), arithmetic_);
}

void PackedMatrix::prefetch(const Dim& first_slot, std::int64_t slots) const {
  prefetch_stream(k_, buffer_, first_slot * interleave_, slots * interleave_);
}

LeftRows::LeftRows(Builder& k, const Product& product, int interleave, int rows, const Dim& steps, int lanes)
    : k_(k),
      product_(product),
      interleave_(interleave),
      lanes_(lanes),
      stride_(ceil_div(steps * interleave, lanes) * lanes) {
  if (interleave == 1) {
    single_.emplace(k, product.left(), product.dtype(), rows, steps, lanes);
  } else {
    grouped_ = k.scratch(dot_dtype(product.left().dtype(), interleave), stride_ * rows);
  }
}

BroadcastBlock::Reader LeftRows::open(const Dim& batch, const Dim& first_row, const Dim& rows,
                                      const Dim& first_step, const Dim& steps) const {
  const bool ragged = may_leave_remainder(product_.depth(), lanes_);
  const Dim first = first_step * interleave_;
  const auto index_of = [=, this](const Dim& row, const Dim& position) {
    return product_.left_index(batch, first_row + row, first + position);
  };
  if (single_) {
    return single_->open(
        {rows, steps, ragged, [=, this](const Dim& row, const Dim& step, const Lanes& lanes) {
           return product_.left().element(index_of(row, step), lanes);
         }});
  }
  // The last vector's zeros complete the last step.
  k_.for_each(rows, [&](const Dim& row) {
    for_vectors(k_, min(product_.depth() - first, steps * interleave_), lanes_, ragged,
                [&](const Dim& position, const Lanes& lanes) {
                  const Value stored = product_.left().stored_vector(index_of(row, position), lanes);
                  k_.store(grouped_, row * stride_ + position, convert(stored, grouped_.dtype), {lanes_});
                });
  });
  return [this](const Dim& row, const Dim& step) {
    return k_.load(grouped_, row * stride_ + step * interleave_ + k_.lane(interleave_), {interleave_});
  };
}

}  // namespace sinter::cpu
