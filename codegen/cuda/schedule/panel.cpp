#include "sinter/codegen/cuda/schedule/panel.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// Tensor cores would truncate. Ties go away from zero, as in PTX's `cvt.rna.tf32.f32`.
Value round_to_tf32(Value value) {
  return select(is_nan(value), 0x7FC00000, (bits_of(value) + 0x1000) & 0xFFFFE000);
}

}  // namespace

Value Patch::at(int position, int step) const {
  return axis == Along::depth ? extract(vectors[position], step, 1) : extract(vectors[step], position, 1);
}

Value Patch::across(int first, int step) const {
  if (axis == Along::width) return extract(vectors[step], first, vector_lanes);
  std::array<Value, vector_lanes> lanes;
  for (int lane = 0; lane < vector_lanes; ++lane) lanes[lane] = at(first + lane, step);
  return lanes.front().builder->join(lanes);
}

int elements_per_word(const BlockTile& tile) { return tile.mma && tile.mma != MmaKind::tf32 ? 2 : 1; }

Panel::Panel(const ProductBlock& block, const BlockTile& tile, Side side)
    : block_(block),
      tile_(tile),
      side_(side),
      axis_(ProductBlock::contiguous_axis(block.product(), side)),
      width_(side == Side::left ? tile.rows : tile.columns) {}

int Panel::turns() const { return width_ * tile_.depth / (vector_lanes * block_.size().threads); }

// Eight neighbouring threads read their vectors at once, and those must cover all the banks. So each patch's
// lines are shifted from the last's by as much as those threads read of one line: on tensor cores they are
// two patches across the width by four along the depth, and otherwise eight across the width.
int Panel::padding() const {
  if (tile_.mma) return (axis_ == Along::depth ? 4 : 2) * vector_lanes;
  return axis_ == Along::depth ? vector_lanes : 0;
}

Dim Panel::offset_of(const Dim& line, const Dim& start) const {
  return line * line_length() + line / vector_lanes * padding() + start;
}

std::int64_t Panel::words() const { return offset_of(line_count(), 0).value(); }

std::pair<Dim, Dim> Panel::share(int turn) const {
  const int in_a_line = line_length() / vector_lanes;
  return {Dim(turn) * (line_count() / turns()) + block_.thread() / in_a_line,
          block_.thread() % in_a_line * vector_lanes};
}

std::vector<Value> Panel::load_share(const Dim& number) const {
  const int packing = elements_per_word(tile_);
  const Dim first = number * tile_.depth;
  std::vector<Value> fetched;
  for (int turn = 0; turn < turns(); ++turn) {
    const auto [line, start] = share(turn);
    if (axis_ == Along::depth) {
      fetched.push_back(block_.fetch(side_, line, (first + start) * packing, axis_, vector_lanes * packing));
    } else {
      for (int part = 0; part < packing; ++part)
        fetched.push_back(block_.fetch(side_, start, (first + line) * packing + part, axis_, vector_lanes));
    }
  }
  return fetched;
}

Panel::Staging Panel::fetch_first() const {
  Staging staging;
  for (const Value& vector : load_share(0)) staging.push_back(block_.builder().variable(vector));
  return staging;
}

void Panel::fetch(const Staging& staging, const Dim& number) const {
  const std::vector<Value> vectors = load_share(number);
  for (std::size_t i = 0; i < vectors.size(); ++i) staging[i].set(vectors[i]);
}

// For tensor cores, a word of 16-bit floats holds two neighbours along the depth.
Value Panel::to_words(std::span<const Variable> fetched) const {
  const Value first = fetched.front().get();
  if (!tile_.mma) return block_.decode(side_, first);
  if (tile_.mma == MmaKind::tf32) return round_to_tf32(first);
  if (axis_ == Along::depth) return first;
  return unpair(first) | unpair(fetched.back().get()) << 16;
}

void Panel::store(const Staging& staging, Buffer shared, const Dim& origin) const {
  Builder& k = block_.builder();
  const std::size_t each = staging.size() / turns();
  for (int turn = 0; turn < turns(); ++turn) {
    const auto [line, start] = share(turn);
    k.store(shared, origin + offset_of(line, start) + k.lane(vector_lanes),
            to_words(std::span(staging).subspan(turn * each, each)), {vector_lanes});
  }
}

Patch Panel::read(Buffer shared, const Dim& origin, const Dim& position, const Dim& word) const {
  Builder& k = block_.builder();
  const Dim first = origin + (axis_ == Along::depth ? offset_of(position, word) : offset_of(word, position));
  Patch patch{{}, axis_};
  for (int line = 0; line < vector_lanes; ++line)
    patch.vectors.push_back(
        k.load(shared, first + Dim(line) * line_length() + k.lane(vector_lanes), {vector_lanes}));
  return patch;
}

}  // namespace sinter::cuda
