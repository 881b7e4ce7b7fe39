#include "sinter/codegen/cuda/schedule/tile_sums.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// Products are summed in runs of this many, each from zero, as on the CPU.
constexpr int run_length = 128;
// The threads of a warp form 8 groups of 4 for an mma, and each group takes a patch's positions.
constexpr int mma_groups = 8;
constexpr int mma_group_size = warp_size / mma_groups;

// Which parts of a tile fall to one thread, or on tensor cores to one warp. Its runs lie far apart, so that
// its neighbours' lie beside them.
struct Share {
  static int side(const BlockTile& tile) { return tile.mma ? mma_groups * vector_lanes : vector_lanes; }
  static Shape grid(const BlockTile& tile) {
    return {tile.slices, tile.rows / (tile.row_runs * side(tile)),
            tile.columns / (tile.column_runs * side(tile))};
  }

  Share(const BlockTile& tile, const Dim& number) {
    const Index place = fusion::delinearize(number, grid(tile));
    slice = place[0];
    first_word = slice * (tile.depth / tile.slices);
    for (int run = 0; run < tile.row_runs; ++run)
      rows.push_back(Dim(run) * (tile.rows / tile.row_runs) + place[1] * side(tile));
    for (int run = 0; run < tile.column_runs; ++run)
      columns.push_back(Dim(run) * (tile.columns / tile.column_runs) + place[2] * side(tile));
  }

  Dim slice;
  Dim first_word;
  std::vector<Dim> rows;  // the first of each run
  std::vector<Dim> columns;
};

std::vector<Patch> read_runs(const TileSums::Reader& read, Side side, std::span<const Dim> runs,
                             const Dim& offset, const Dim& word) {
  std::vector<Patch> patches;
  for (const Dim& first : runs) patches.push_back(read(side, first + offset, word));
  return patches;
}

class OuterProductSums final : public TileSums {
 public:
  OuterProductSums(const ProductBlock& block, const BlockTile& tile)
      : k_(block.builder()),
        share_(tile, block.thread()),
        slice_depth_(tile.depth / tile.slices),
        shape_{tile.row_runs * vector_lanes, tile.column_runs, vector_lanes},
        sums_(k_, shape_, block.product().dtype()) {
    const Product& product = block.product();
    if (!is_float(product.dtype()) || provably_at_most(product.depth(), Dim(run_length) * tile.slices))
      return;
    sums_.for_each([&](int, const Dim&, Value zeros) { totals_.push_back(k_.variable(zeros)); });
  }

  void add_step(const Dim& number, const Reader& read) const override {
    k_.for_each_unrolled(slice_depth_ / vector_lanes, [&](const Dim& turn) {
      const Dim word = share_.first_word + turn * vector_lanes;
      const std::vector<Patch> left = read_runs(read, Side::left, share_.rows, 0, word);
      const std::vector<Patch> right = read_runs(read, Side::right, share_.columns, 0, word);
      for (int step = 0; step < vector_lanes; ++step) {
        sums_.add_outer_product(
            [&](int row) { return left[row / vector_lanes].at(row % vector_lanes, step); },
            [&](const Dim& columns) { return right[run_of(columns)].across(0, step); });
      }
    });
    if (!totals_.empty()) k_.if_less((number + 1) % (run_length / slice_depth_), 1, [&] { end_run(); });
  }

  std::vector<PartialSums> parts() const override {
    std::vector<PartialSums> parts;
    sums_.for_each([&](int row, const Dim& columns, Value sums) {
      parts.push_back({share_.slice, share_.rows[row / vector_lanes] + row % vector_lanes,
                       share_.columns[run_of(columns)],
                       totals_.empty() ? sums : total(row, columns).get() + sums});
    });
    return parts;
  }

 private:
  std::int64_t run_of(const Dim& columns) const { return (columns / vector_lanes).value(); }
  const Variable& total(int row, const Dim& columns) const {
    return totals_[std::int64_t{row} * shape_.vectors + run_of(columns)];
  }

  void end_run() const {
    sums_.for_each([&](int row, const Dim& columns, Value sums) {
      total(row, columns).set(total(row, columns).get() + sums);
    });
    sums_.assign([&](int, const Dim&) { return k_.constant(totals_.front().type.dtype, 0); });
  }

  Builder& k_;
  Share share_;
  int slice_depth_;
  TileShape shape_;
  Tile sums_;
  std::vector<Variable> totals_;  // of the finished runs, where there can be any
};

// Counted in words, the PTX manual gives m16n8k16 and m16n8k8 one layout. Member t of group g holds:
//   of a, (row, word):    (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   of b, (column, word): (g, t), (g, t + 4)
//   of c, (row, column):  (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
// Which of the tile's rows, columns and words those numbers stand for is a free choice. Here they are the
// ones of the thread's own patch, positions 4g to 4g + 3 by words 4t to 4t + 3, which takes only vector
// loads. So one mma takes two of every patch's rows, one of its columns and two of its words.
class TensorCoreSums final : public TileSums {
 public:
  TensorCoreSums(const ProductBlock& block, const BlockTile& tile, MmaKind kind)
      : k_(block.builder()),
        kind_(kind),
        share_(tile, block.thread() / warp_size),
        slice_depth_(tile.depth / tile.slices),
        group_(block.thread() % warp_size / mma_group_size),
        member_(block.thread() % mma_group_size) {
    const Value zeros = k_.splat(k_.constant(DType::f32, 0), 4);
    for (int i = 0; i < height() / 2 * width(); ++i) fragments_.push_back(k_.variable(zeros));
  }

  void add_step(const Dim& /*number*/, const Reader& read) const override {
    k_.for_each_unrolled(slice_depth_ / (mma_group_size * vector_lanes), [&](const Dim& turn) {
      const Dim word = share_.first_word + (turn * mma_group_size + member_) * vector_lanes;
      const std::vector<Patch> left = read_runs(read, Side::left, share_.rows, group_ * vector_lanes, word);
      const std::vector<Patch> right =
          read_runs(read, Side::right, share_.columns, group_ * vector_lanes, word);
      for (int pair = 0; pair < vector_lanes; pair += 2) multiply(left, right, pair);
    });
  }

  std::vector<PartialSums> parts() const override {
    std::vector<PartialSums> parts;
    for (int row = 0; row < height(); ++row) {
      for (int first = 0; first < width(); first += vector_lanes) {
        for (const int parity : {0, 1}) {
          std::array<Value, vector_lanes> sums;
          for (int lane = 0; lane < vector_lanes; ++lane)
            sums[lane] = extract(fragment(row, first + lane).get(), row % 2 * 2 + parity, 1);
          parts.push_back(
              {share_.slice, share_.rows[row / vector_lanes] + group_ * vector_lanes + row % vector_lanes,
               share_.columns[first / vector_lanes] + (2 * member_ + parity) * vector_lanes, k_.join(sums)});
        }
      }
    }
    return parts;
  }

 private:
  // The positions in all of this thread's patches of the left matrix, and of the right one.
  int height() const { return static_cast<int>(share_.rows.size()) * vector_lanes; }
  int width() const { return static_cast<int>(share_.columns.size()) * vector_lanes; }
  const Variable& fragment(int row, int column) const { return fragments_[row / 2 * width() + column]; }

  void multiply(std::span<const Patch> left, std::span<const Patch> right, int word) const {
    const auto at = [&](std::span<const Patch> patches, int position, int next) {
      return patches[position / vector_lanes].at(position % vector_lanes, word + next);
    };
    for (int row = 0; row < height(); row += 2) {
      const Value a =
          k_.join(std::array{at(left, row, 0), at(left, row + 1, 0), at(left, row, 1), at(left, row + 1, 1)});
      for (int column = 0; column < width(); ++column) {
        const Value b = k_.join(std::array{at(right, column, 0), at(right, column, 1)});
        fragment(row, column).set(k_.mma(kind_, a, b, fragment(row, column).get()));
      }
    }
  }

  Builder& k_;
  MmaKind kind_;
  Share share_;
  int slice_depth_;
  Dim group_;
  Dim member_;
  std::vector<Variable> fragments_;
};

}  // namespace

int TileSums::threads_for(const BlockTile& tile) {
  return static_cast<int>(element_count(Share::grid(tile)).value()) * (tile.mma ? warp_size : 1);
}

std::unique_ptr<TileSums> TileSums::make(const ProductBlock& block, const BlockTile& tile) {
  if (tile.mma) return std::make_unique<TensorCoreSums>(block, tile, *tile.mma);
  return std::make_unique<OuterProductSums>(block, tile);
}

}  // namespace sinter::cuda
