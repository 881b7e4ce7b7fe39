#include "sinter/codegen/kernel/contraction.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/graph/types/dim_terms.hpp"

namespace sinter::kernel {

bool MatrixOperand::is_direct() const { return dtype() == arithmetic_ && stride_along(-1); }

bool MatrixOperand::is_contiguous_along(int axis) const { return stride_along(axis) == Dim(1); }

std::optional<Dim> MatrixOperand::stride_along(int axis) const {
  const Index counters = fusion::counters_over(shape());
  if (std::ssize(counters) < -axis || counters.end()[axis].is_static()) return 0;
  const auto [base, index] = resolve_views(frame_.plan(), value_, counters);
  return stride_of(fusion::linearize(index, frame_.graph().type(base).shape),
                   *counters.end()[axis].symbol_name());
}

Value MatrixOperand::element(const Index& index, const Lanes& lanes) const {
  return convert(Site(frame_, lanes).element(value_, fusion::broadcast_index(index, shape())), arithmetic_);
}

Value MatrixOperand::stored_vector(const Index& index, const Lanes& lanes) const {
  Builder& k = frame_.builder();
  const auto [base, place] = resolve_views(frame_.plan(), value_, fusion::broadcast_index(index, shape()));
  const TensorType& type = frame_.graph().type(base);
  const bool loads = frame_.plan().in_memory(base);
  const Value stored = loads ? k.load(frame_.buffer({base}), fusion::linearize(place, type.shape), lanes)
                             : to_storage(element(index, lanes), type.dtype);
  if (loads && stored.lanes() == lanes.count) return stored;
  return k.splat(lanes.mask ? select(*lanes.mask, stored, 0) : stored, lanes.count);
}

void MatrixOperand::prefetch(const Index& index) const {
  const auto [base, place] = resolve_views(frame_.plan(), value_, fusion::broadcast_index(index, shape()));
  if (frame_.plan().in_memory(base))
    frame_.builder().prefetch(frame_.buffer({base}),
                              fusion::linearize(place, frame_.graph().type(base).shape));
}

Index matrix_index(Index batch, const Dim& row, const Dim& column) {
  batch.insert(batch.end(), {row, column});
  return batch;
}

Product::Product(Frame& frame)
    : k_(frame.builder()),
      node_(frame.graph()[frame.group().members.front().value]),
      left_(frame, node_.input(0), node_.type.dtype),
      right_(frame, node_.input(1), node_.type.dtype),
      depth_(left_.shape().back()),
      columns_(node_.type.shape.back()) {
  const Shape& result = node_.type.shape;
  if (const ir::Conv* conv = convolution()) {
    batch_shape_ = {conv->groups};
    row_shape_.assign(result.begin(), result.end() - 1);
    depth_ = element_count(std::span(right_.shape()).first(result.size() - 1));
    columns_ = columns_ / conv->groups;
    return;
  }
  const std::span<const Dim> batch = ir::batch_of(right_.shape());
  const auto varies = std::find_if(batch.rbegin(), batch.rend(), [](const Dim& dim) { return dim != 1; });
  const auto split = varies == batch.rend() ? result.begin() : result.end() - 2 - (varies - batch.rbegin());
  batch_shape_.assign(result.begin(), split);
  row_shape_.assign(split, result.end() - 1);
}

Index Product::index(const Dim& batch, const Dim& row, const Dim& last, const Dim& last_extent) const {
  Index index = fusion::delinearize(k_.bounded(batch, batches()), batch_shape_);
  for (const Dim& part : fusion::delinearize(k_.bounded(row, rows()), row_shape_)) index.push_back(part);
  index.push_back(k_.bounded(last, last_extent));
  if (convolution() != nullptr) {  // whose groups lie side by side on the last axis
    index.back() = index.front() * last_extent + index.back();
    index.erase(index.begin());
  }
  return index;
}

Index Product::left_index(const Dim& batch, const Dim& row, const Dim& step) const {
  Index result = index(batch, row, step, depth());
  if (const ir::Conv* conv = convolution()) {
    for (std::size_t axis = 0; axis < conv->strides.size(); ++axis)
      result[axis + 1] = result[axis + 1] * conv->strides[axis];
  }
  return result;
}

Index Product::right_index(const Dim& batch, const Dim& step, const Dim& column) const {
  Index index = result_index(batch, 0, column);
  if (convolution() != nullptr) {
    std::ranges::copy(
        fusion::delinearize(k_.bounded(step, depth()), std::span(right_.shape()).first(index.size() - 1)),
        index.begin());
  } else {
    index.end()[-2] = k_.bounded(step, depth());
  }
  return index;
}

void emit_epilogue(Frame& frame, const Index& point, Value result, const Lanes& lanes) {
  Site site(frame, lanes);
  site.provide(frame.group().members.front(), result);
  site.finish_members(point);
}

}  // namespace sinter::kernel
