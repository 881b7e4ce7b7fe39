#include "sinter/codegen/cpu/schedule/epilogue.hpp"

#include <bit>

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/dim_terms.hpp"

namespace sinter::cpu {

using namespace kernel;

namespace {

// Room for a bias, a residual and a clamp, but not for a polynomial.
constexpr int most_short_instructions = 8;

int instructions_of_epilogue(const Frame& frame) {
  int instructions = 0;
  for (const ir::Value value : frame.group().nodes)
    instructions += fusion::element_cost(frame.graph()[value]);
  return instructions;
}

}  // namespace

bool has_short_epilogue(const Frame& frame) {
  const fusion::Group& group = frame.group();
  const Index counters = fusion::counters_over(group.space);
  const auto stores_vectors = [&](const fusion::Member& member) {
    const TensorType& type = frame.graph().type(member.value);
    const auto column = counters.back().symbol_name();
    return !member.stored || (!is_half(type.dtype) && column &&
                              stride_of(fusion::linearize(member.index, type.shape), *column) == Dim(1));
  };
  return instructions_of_epilogue(frame) <= most_short_instructions &&
         std::ranges::all_of(group.members, stores_vectors);
}

void for_epilogue_vectors(Frame& frame, const Dim& length, int lanes, bool ragged, const VectorBody& body) {
  Builder& k = frame.builder();
  const std::int64_t vectors =
      std::clamp<std::int64_t>(length.bounds().high / lanes, 1, vectors_per_long_epilogue);
  const int wide = lanes * static_cast<int>(std::bit_floor(static_cast<unsigned>(vectors)));
  if (wide == lanes || instructions_of_epilogue(frame) <= most_short_instructions)
    return for_vectors(k, length, lanes, ragged, body);
  for_vectors(k, length, wide, false, body);
  const Dim done = length / wide * wide;
  for_masked_vectors(k, length % wide, lanes, ragged,
                     [&](const Dim& position, const Lanes& active) { body(done + position, active); });
}

void prefetch_epilogue(Frame& frame, const Index& point, int columns) {
  const fusion::Group& group = frame.group();
  std::map<ir::Value, Dim> offsets;
  for (const fusion::Read& read : group.reads) {
    const bool is_large = element_count(frame.graph().type(read.source).shape) == element_count(group.space);
    if (read.regular && is_large && group.find(read.source) == nullptr)
      offsets.emplace(read.source, read.offset);
  }
  for (const fusion::Member& member : group.members) {
    if (member.stored)
      offsets.emplace(member.value, fusion::linearize(member.index, frame.graph().type(member.value).shape));
  }
  for (const auto& [tensor, offset] : offsets) {
    const Dim first = fusion::replace_counters(offset, fusion::counters_over(group.space), point);
    const int line = Machine::cache_line / size_of(frame.graph().type(tensor).dtype);
    for (int column = 0; column < columns; column += line)
      frame.builder().prefetch(frame.buffer({tensor}), first + column);
  }
}

void TileEpilogue::prefetch_below(const TilePlace& place) const {
  if (provably_at_most(product_.rows(), tile_.rows)) return;
  for (int row = 0; row < tile_.rows; ++row)
    prefetch_epilogue(frame_, point(place, place.rows.length + row, 0), tile_.columns());
}

bool TileEpilogue::can_take_registers() const {
  return !may_leave_remainder(product_.columns(), tile_.columns()) && has_short_epilogue(frame_);
}

void TileEpilogue::finish(const TilePlace& place, const Tile& tile) const {
  tile.for_each([&](int row, const Dim& columns, Value sums) {
    emit_epilogue(frame_, point(place, row, columns), sums, {tile_.lanes});
  });
}

void TileEpilogue::finish(const TilePlace& place, const ScratchMatrix& sums, const Dim& top,
                          const Dim& tiles) const {
  Builder& k = frame_.builder();
  const Dim width = tiles * tile_.columns();
  const Dim columns = may_leave_remainder(product_.columns(), tile_.columns())
                          ? held(k, min(product_.columns() - place.first_column, width),
                                 std::min(width.bounds().high, product_.columns().bounds().high))
                          : width;
  const bool ragged = may_leave_remainder(product_.columns(), tile_.lanes);
  k.for_each(place.rows.length, [&](const Dim& row) {
    for_epilogue_vectors(frame_, columns, tile_.lanes, ragged, [&](const Dim& column, const Lanes& lanes) {
      emit_epilogue(frame_, point(place, row, column), sums.load(top + row, column, lanes), lanes);
    });
  });
}

}  // namespace sinter::cpu
