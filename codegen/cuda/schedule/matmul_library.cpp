// Large products, by cuBLAS. It takes operands that lie in memory as strided matrices. Where other nodes are
// fused with the product, it leaves the sums in the scratch, and a kernel computes those nodes from there.
#include "sinter/codegen/cuda/schedule/matmul.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/passes/fuse/updates.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// The multiplications that take a generated kernel about 25 us on a large GPU, without tensor cores and with
// them. A shorter product gains less than it loses by leaving the CUDA Graph.
constexpr std::int64_t least_products = std::int64_t{1} << 28;
constexpr std::int64_t least_tensor_core_products = std::int64_t{1} << 31;
// A narrower or shallower product is bound by memory, and an epilogue of its own would only add to that.
constexpr std::int64_t least_side = 64;
constexpr std::int64_t least_depth = 128;

// Reads strides off the offset of an element, which is an expression in counters over the matrices' axes.
class Strides {
 public:
  explicit Strides(Dim offset) : rest_(std::move(offset)) {}

  // The one stride of axes that are counted through as if they were one, if they have one.
  std::optional<Dim> take(std::span<const Dim> counters, std::span<const Dim> extents) {
    std::optional<Dim> first;
    Dim inner = 1;
    for (std::size_t axis = counters.size(); axis-- > 0; inner = inner * extents[axis]) {
      if (counters[axis].is_static()) continue;
      const std::optional<Dim> stride = stride_of(rest_, *counters[axis].symbol_name());
      if (!stride || stride->bounds().low < 0 || (first && *stride != *first * inner)) return std::nullopt;
      if (!first) first = stride;
      rest_ = rest_ - *stride * counters[axis];
    }
    return first.value_or(0);
  }

  const Dim& rest() const { return rest_; }

 private:
  Dim rest_;
};

// Operand `slot` as strided matrices, if it is that.
std::optional<LibraryProduct::Operand> as_matrices(Frame& frame, const Product& product, std::size_t slot) {
  const ir::Value operand = product.node().input(slot);
  const Shape& stored = frame.graph().type(operand).shape;
  Shape shape = product.node().type.shape;
  std::ranges::copy(std::span(stored).last(2), shape.end() - 2);
  const Index counters = fusion::counters_over(shape);
  const auto [base, index] = resolve_views(frame.plan(), operand, fusion::broadcast_index(counters, stored));
  if (!frame.plan().in_memory(base)) return std::nullopt;

  Strides strides(fusion::linearize(index, frame.graph().type(base).shape));
  const auto take = [&](std::size_t begin, std::size_t end) {
    return strides.take(std::span(counters).subspan(begin, end - begin),
                        std::span(shape).subspan(begin, end - begin));
  };
  const std::size_t last = shape.size() - 1;
  const std::optional<Dim> batch = take(0, product.batch_rank());
  const std::optional<Dim> down = take(slot == 0 ? product.batch_rank() : last - 1, last);
  const std::optional<Dim> across = take(last, last + 1);
  if (!batch || !down || !across) return std::nullopt;

  const Dim height = slot == 0 ? product.rows() : product.depth();
  const bool by_rows = *across == 1 && provably_at_most(shape.back(), *down);
  if (!by_rows && (*down != 1 || !provably_at_most(height, *across))) return std::nullopt;
  return LibraryProduct::Operand{.buffer = static_cast<std::size_t>(frame.buffer({base}).number),
                                 .by_columns = !by_rows,
                                 .offset = strides.rest(),
                                 .pitch = by_rows ? *down : *across,
                                 .batch_stride = *batch};
}

Dim is_large(const Product& product, bool on_tensor_cores) {
  const Dim products = product.batches() * product.rows() * product.depth() * product.columns();
  return min(min(at_least(product.rows(), least_side), at_least(product.columns(), least_side)),
             min(at_least(product.depth(), least_depth),
                 at_least(products, on_tensor_cores ? least_tensor_core_products : least_products)));
}

void schedule_epilogue(Frame& frame, const Dim& selected) {
  Builder& k = frame.builder();
  const Product product(frame);
  const Shape extents{product.batches(), product.rows(), product.columns()};
  const Buffer sums = k.scratch(DType::f32, element_count(extents));
  const Dim lines = product.batches() * product.rows();
  for_vectors_of_lines(k, lines, product.columns(), selected,
                       [&](const Dim& line, const Dim& columns, const Lanes& active) {
                         const Index place = fusion::delinearize(line, std::span(extents).first(2));
                         emit_epilogue(frame, product.result_index(place[0], place[1], columns),
                                       k.load(sums, line * product.columns() + columns, active), active);
                       });
}

}  // namespace

std::vector<LoweredGroup> library_steps(const fusion::Plan& plan, const fusion::Group& group,
                                        std::span<const Dim> symbols, const CudaOptions& options,
                                        std::size_t alternatives) {
  Frame frame(plan, group, symbols);
  const Product product(frame);
  const DType dtype = product.left().dtype();
  const bool modern = options.architecture >= 80;
  const bool takes_dtype = dtype == DType::f32 || dtype == DType::f16 || (dtype == DType::bf16 && modern);
  if (!options.cublas || !takes_dtype || product.right().dtype() != dtype || product.convolution() != nullptr)
    return {};
  const bool tf32 = dtype == DType::f32 && options.tf32 && modern;
  const Dim selected = is_large(product, tf32 || dtype != DType::f32);
  if (selected.bounds().high == 0) return {};
  const std::optional<LibraryProduct::Operand> left = as_matrices(frame, product, 0);
  const std::optional<LibraryProduct::Operand> right = as_matrices(frame, product, 1);
  if (!left || !right) return {};

  // Only a kernel can leave state alone after a bad index.
  const ir::Value result = group.members.front().value;
  const bool has_epilogue = group.members.size() > 1 || product.node().type.dtype != dtype ||
                            fusion::updated_state(plan.graph, result);
  if (!has_epilogue) frame.buffer({result});
  frame.builder().for_blocks(selected, warp_size, [](const Dim&, const Dim&) {});
  std::vector<LoweredGroup> steps;
  Step& call = steps.emplace_back(std::move(frame).finish(warp_size)).step;
  call.name += " by cuBLAS";
  call.flops = call.flops * selected;
  call.updates_state = false;
  call.product = std::make_shared<const LibraryProduct>(
      LibraryProduct{dtype, tf32, product.batches(), product.rows(), product.depth(), product.columns(),
                     *left, *right, has_epilogue, alternatives});
  if (!has_epilogue) return steps;

  Frame epilogue(plan, group, symbols);
  schedule_epilogue(epilogue, selected);
  Step& finish = steps.emplace_back(std::move(epilogue).finish(warp_size)).step;
  finish.name += " after cuBLAS";
  finish.flops = 0;
  return steps;
}

}  // namespace sinter::cuda
