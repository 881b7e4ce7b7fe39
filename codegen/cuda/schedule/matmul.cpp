// A larger tile does more arithmetic for each byte that it loads, so a product takes the largest that still
// gives every multiprocessor a block.
#include "sinter/codegen/cuda/schedule/matmul.hpp"

#include "sinter/graph/types/format.hpp"

namespace sinter::cuda {
namespace {

using kernel::MmaKind;

// About the number of multiprocessors in a large GPU.
constexpr std::int64_t enough_blocks = 128;

std::optional<MmaKind> tensor_cores_for(const kernel::Product& product, const CudaOptions& options) {
  const DType dtype = product.left().dtype();
  if (product.right().dtype() != dtype) return std::nullopt;
  if (dtype == DType::f16) return MmaKind::f16;
  if (options.architecture < 80) return std::nullopt;
  if (dtype == DType::bf16) return MmaKind::bf16;
  if (dtype == DType::f32 && options.tf32) return MmaKind::tf32;
  return std::nullopt;
}

// From the largest down. A small tile has too few sums to occupy a block's threads, so they slice its depth.
std::vector<BlockTile> tiles_for(const kernel::Product& product, const CudaOptions& options) {
  if (const std::optional<MmaKind> mma = tensor_cores_for(product, options)) {
    return {{.rows = 128, .columns = 128, .depth = 16, .row_runs = 2, .mma = mma},
            {.rows = 64, .columns = 64, .depth = 32, .slices = 2, .mma = mma},
            {.rows = 32, .columns = 32, .depth = 64, .slices = 4, .mma = mma}};
  }
  const BlockTile medium{.rows = 64, .columns = 64, .depth = 16};
  // 8-byte elements take twice the registers and shared memory.
  if (size_of(product.dtype()) == 8) return {medium, {.rows = 16, .columns = 32, .depth = 32, .slices = 4}};
  return {{.rows = 128, .columns = 128, .depth = 16, .row_runs = 2, .column_runs = 2},
          medium,
          {.rows = 16, .columns = 32, .depth = 64, .slices = 8}};
}

// Whether `tile` fills the GPU, and the product does not fit within the `next` smaller one on either side.
Dim suits(const kernel::Product& product, const BlockTile& tile, const BlockTile& next) {
  const Dim blocks =
      product.batches() * ceil_div(product.rows(), tile.rows) * ceil_div(product.columns(), tile.columns);
  return min(at_least(blocks, enough_blocks),
             min(at_least(product.rows(), next.rows + 1), at_least(product.columns(), next.columns + 1)));
}

}  // namespace

Dim at_least(const Dim& size, std::int64_t least) {
  if (size.bounds().high < least) return 0;
  return size.bounds().low >= least ? 1 : min(size / least, 1);
}

std::vector<MatMulVariant> matmul_variants(const kernel::Product& product, const CudaOptions& options) {
  Dim undecided = at_least(product.rows(), few_product_rows + 1);
  std::vector<MatMulVariant> variants{{std::nullopt, 1 - undecided}};
  const std::vector<BlockTile> tiles = tiles_for(product, options);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const Dim suitable = i + 1 < tiles.size() ? suits(product, tiles[i], tiles[i + 1]) : 1;
    variants.push_back({tiles[i], min(undecided, suitable)});
    undecided = min(undecided, 1 - suitable);
  }
  std::erase_if(variants, [](const MatMulVariant& variant) { return variant.selected.bounds().high == 0; });
  return variants;
}

std::string to_string(const MatMulVariant& variant) {
  return variant.tile ? fmt::format("{}x{} tiles", variant.tile->rows, variant.tile->columns) : "few rows";
}

void schedule_matmul(kernel::Frame& frame, const MatMulVariant& variant) {
  if (variant.tile) {
    schedule_tiles(frame, *variant.tile, variant.selected);
  } else {
    schedule_few_rows(frame, variant.selected);
  }
}

}  // namespace sinter::cuda
