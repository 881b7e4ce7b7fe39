// The ways in which a GPU multiplies matrices, and the choice between them.
#pragma once

#include "sinter/codegen/kernel/contraction.hpp"
#include "sinter/codegen/target.hpp"

namespace sinter::cuda {

// A block's share of a product, and how its threads divide it.
struct BlockTile {
  int rows = 0;
  int columns = 0;
  int depth = 0;   // of one step, in words of shared memory; tensor cores take two 16-bit floats to a word
  int slices = 1;  // teams of threads, each of which sums its own part of every step
  // How many runs of neighbouring rows, and of columns, a thread takes; on tensor cores, a warp.
  int row_runs = 1;
  int column_runs = 1;
  std::optional<kernel::MmaKind> mma = std::nullopt;
};

// One kernel for a product. Of all those for the same product, the sizes in a run select exactly one.
struct MatMulVariant {
  std::optional<BlockTile> tile;  // none for the kernel for few rows
  Dim selected;                   // 1 or 0
};

// The most rows that count as few.
inline constexpr int few_product_rows = 4;

// The variants that some run may select.
std::vector<MatMulVariant> matmul_variants(const kernel::Product& product, const CudaOptions& options);
// Such as `64x64 tiles`.
std::string to_string(const MatMulVariant& variant);

// The steps that have cuBLAS compute a product when it is large, or none where it cannot or never should.
// They go before the product's `alternatives`, its variants.
std::vector<kernel::LoweredGroup> library_steps(const fusion::Plan& plan, const fusion::Group& group,
                                                std::span<const Dim> symbols, const CudaOptions& options,
                                                std::size_t alternatives);

// 1 if `size >= least`, and 0 if not.
Dim at_least(const Dim& size, std::int64_t least);

void schedule_matmul(kernel::Frame& frame, const MatMulVariant& variant);
void schedule_tiles(kernel::Frame& frame, const BlockTile& tile, const Dim& selected);
void schedule_few_rows(kernel::Frame& frame, const Dim& selected);

}  // namespace sinter::cuda
