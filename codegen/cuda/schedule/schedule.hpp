// The GPU's blocks and threads: one arrangement for each family of kernel.
#pragma once

#include "sinter/codegen/lower.hpp"
#include "sinter/codegen/target.hpp"

namespace sinter::cuda {

inline constexpr int warp_size = 32;
// Elements that a thread takes at once: 16 bytes of f32, the widest access.
inline constexpr int vector_lanes = 4;

// `options` has an architecture.
LoweredProgram lower(const fusion::Plan& plan, const CudaOptions& options);

// Makes a kernel in which each thread takes one vector of one of `lines` lines, and neighbouring threads take
// neighbouring vectors. It has no blocks where `selected` is 0.
void for_vectors_of_lines(
    kernel::Builder& k, const Dim& lines, const Dim& length, const Dim& selected,
    const std::function<void(const Dim& line, const Dim& positions, const kernel::Lanes& active)>& body);

void schedule_pointwise(kernel::Frame& frame);
// For a convolution of which `fusion::is_small_depthwise` holds.
void schedule_depthwise(kernel::Frame& frame);
void schedule_attention(kernel::Frame& frame, const CudaOptions& options);

// A few long rows would leave most of a GPU idle, so their kernel is split into two launches: many blocks
// each reduce a piece of a row into scratch, and then the pieces are combined.
enum class RowLaunch { whole, pieces, combine };
bool splits_rows(const fusion::Group& group, const ir::Graph& graph);
void schedule_rows(kernel::Frame& frame, RowLaunch launch);

// A few long lines are likewise scanned in pieces, after a launch that finds each piece's total. That launch
// has no blocks when the lines are not split.
enum class ScanLaunch { totals, results };
void schedule_scan(kernel::Frame& frame, ScanLaunch launch);

void schedule_sort(kernel::Frame& frame);

// Atomic updates would apply in no fixed order. So one launch sorts a scatter's indices into scratch, and in
// the next each element of the result looks up its own updates there.
void schedule_scatter_indices(kernel::Frame& frame);
void schedule_scatter(kernel::Frame& frame);

}  // namespace sinter::cuda
