#include "sinter/codegen/cuda/schedule/product_block.hpp"

#include "sinter/codegen/cuda/schedule/coordinate.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/codegen/kernel/patches.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// More sums than this would not fit in shared memory together, and are finished in several passes.
constexpr int most_sums_in_a_pass = 64 * 128;

Value as_dtype(Value value, DType dtype) { return value.dtype() == dtype ? value : bitcast(value, dtype); }

Value pair_up(Value halves) {
  const auto half = [&](int lane) { return convert(extract(halves, lane, 1), DType::u32); };
  std::vector<Value> pairs;
  for (int lane = 0; lane < halves.lanes(); lane += 2) {
    const Value low = half(lane);
    pairs.push_back(low | half(lane + 1) << 16);
  }
  return halves.builder->join(pairs);
}

}  // namespace

Value unpair(Value pairs) {
  std::vector<Value> halves;
  for (int lane = 0; lane < pairs.lanes(); ++lane) {
    const Value pair = extract(pairs, lane, 1);
    halves.insert(halves.end(), {pair & 0xFFFF, pair >> 16});
  }
  return pairs.builder->join(halves);
}

void ProductBlock::launch(Frame& frame, const Size& size, const Dim& selected,
                          const std::function<void(const ProductBlock&)>& body) {
  Builder& k = frame.builder();
  ProductBlock block(frame, size);
  const Product& product = block.product_;
  const Shape blocks{product.batches(), ceil_div(product.rows(), size.rows),
                     ceil_div(product.columns(), size.columns)};
  k.for_blocks(selected * element_count(blocks), size.threads, [&](const Dim& number, const Dim& thread) {
    const Index parts = fusion::delinearize(number, blocks);
    block.batch_ = parts[0];
    block.first_row_ = k.bounded(parts[1], blocks[1]) * size.rows;
    block.first_column_ = k.bounded(parts[2], blocks[2]) * size.columns;
    block.thread_ = thread;
    body(block);
  });
}

Along ProductBlock::contiguous_axis(const Product& product, Side side) {
  const bool left = side == Side::left;
  if (left && product.convolution() != nullptr) return Along::depth;
  const MatrixOperand& operand = left ? product.left() : product.right();
  return operand.is_contiguous_along(left ? -2 : -1) ? Along::width : Along::depth;
}

// Clamping and masks stand in for branches, so that all of an address but its step is computed ahead of the
// loop over the depth.
Value ProductBlock::fetch(Side side, const Dim& position, const Dim& step, Along axis, int lanes) const {
  Builder& k = builder();
  const Coordinate width = side == Side::left
                               ? Coordinate(first_row_ + position, product_.rows(), size_.rows)
                               : Coordinate(first_column_ + position, product_.columns(), size_.columns);
  const Coordinate depth(step, product_.depth(), size_.depth);
  Lanes active = (axis == Along::depth ? depth : width).lanes_inside(k, lanes);
  if (axis == Along::width && depth.overhangs)
    active.mask = k.splat(active.mask ? *active.mask & depth.is_inside(k) : depth.is_inside(k), lanes);

  const Dim positions = width.clamped() + (axis == Along::width ? k.lane(lanes) : 0);
  const Dim steps = depth.clamped() + (axis == Along::depth ? k.lane(lanes) : 0);
  Value stored;
  if (side == Side::right) {
    stored = product_.right().stored_vector(product_.right_index(batch_, steps, positions), active);
  } else if (product_.convolution() != nullptr) {
    stored = Patches(k, product_).stored_vector(batch_, positions, depth.clamped(), active);
  } else {
    stored = product_.left().stored_vector(product_.left_index(batch_, positions, steps), active);
  }
  return is_half(dtype_on(side)) ? pair_up(stored) : stored;
}

Value ProductBlock::decode(Side side, Value fetched) const {
  const DType dtype = dtype_on(side);
  return convert(from_storage(is_half(dtype) ? unpair(fetched) : fetched, dtype), product_.dtype());
}

int ProductBlock::pitch() const { return size_.columns + vector_lanes; }

int ProductBlock::pass_rows() const {
  return std::min(size_.rows, most_sums_in_a_pass / (size_.slices * size_.columns));
}

Dim ProductBlock::place_of(const Dim& slice, const Dim& row, const Dim& column) const {
  return (slice * pass_rows() + row) * pitch() + column + builder().lane(vector_lanes);
}

// Going through shared memory also lets one copy of the epilogue serve all of a thread's sums.
void ProductBlock::finish(Buffer shared, std::span<const PartialSums> parts,
                          std::optional<Value> contributes) const {
  Builder& k = builder();
  const int passes = size_.rows / pass_rows();
  const int vectors = pass_rows() * size_.columns / vector_lanes;
  const auto when = [&](std::optional<Value> condition, const Builder::Body& body) {
    return condition ? k.branch(*condition, body) : body();
  };
  k.for_each(passes, [&](const Dim& pass) {
    k.if_less(0, pass, [&] { k.barrier(); });
    when(contributes, [&] {
      for (const PartialSums& part : parts) {
        const Dim place = place_of(part.slice, part.row % pass_rows(), part.column);
        when(passes > 1 ? std::optional(equal(k.index(part.row / pass_rows()), k.index(pass))) : std::nullopt,
             [&] { k.store(shared, place, as_dtype(part.sums, shared.dtype), {vector_lanes}); });
      }
    });
    k.barrier();
    k.for_each(ceil_div(vectors, size_.threads), [&](const Dim& turn) {
      const Dim vector = turn * size_.threads + thread_;
      k.if_less(vector, vectors, [&] { finish_vector(shared, pass, k.bounded(vector, vectors)); });
    });
  });
}

void ProductBlock::finish_vector(Buffer shared, const Dim& pass, const Dim& vector) const {
  Builder& k = builder();
  const Dim line = vector / (size_.columns / vector_lanes);
  const Dim start = vector % (size_.columns / vector_lanes) * vector_lanes;
  const Coordinate row(first_row_ + pass * pass_rows() + line, product_.rows(), size_.rows);
  const Coordinate column(first_column_ + start, product_.columns(), size_.columns);
  const auto sums_of = [&](int slice) {
    return as_dtype(k.load(shared, place_of(slice, line, start), {vector_lanes}), product_.dtype());
  };
  row.if_inside(k, [&] {
    column.if_inside(k, [&] {
      Value total = sums_of(0);
      for (int slice = 1; slice < size_.slices; ++slice) total = total + sums_of(slice);
      const Lanes active = may_leave_remainder(column.extent, vector_lanes)
                               ? column.lanes_inside(k, vector_lanes)
                               : Lanes{vector_lanes};
      emit_epilogue(frame_, product_.result_index(batch_, row.wanted, column.wanted + k.lane(vector_lanes)),
                    total, active);
    });
  });
}

}  // namespace sinter::cuda
