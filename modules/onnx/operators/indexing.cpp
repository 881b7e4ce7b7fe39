// Operators that pick elements by their indices.
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

int gather_axis(Call& call) { return to_axis(call.integer("axis").value_or(0), call.input(0).rank()); }

Results import_gather(Call& call) { return gather(call.input(0), call.input(1), gather_axis(call)); }

Results import_gather_elements(Call& call) {
  return gather_elements(call.input(0), call.input(1), gather_axis(call));
}

// One gather of rows, from the data with its batch and indexed axes flattened.
Results import_gather_nd(Call& call) {
  const GraphTensor data = call.input(0);
  const GraphTensor indices = call.input(1);
  const std::int64_t batch = call.opset() < 12 ? 0 : call.integer("batch_dims").value_or(0);
  if (batch < 0 || batch >= std::min(data.rank(), indices.rank()))
    reject("it cannot have {} batch axes", batch);
  if (!indices.shape().back().is_static()) refuse("index tuples of symbolic length");
  const std::int64_t depth = indices.shape().back().value();
  if (depth < 1 || depth > data.rank() - batch) reject("{} cannot index {}", indices.type(), data.type());

  const std::span<const Dim> shape = data.shape();
  std::optional<GraphTensor> row;
  if (batch > 0) {
    Shape batches(shape.begin(), shape.begin() + batch);
    batches.resize(indices.rank() - 1, 1);
    row = reshape(call.graph().iota(element_count(batches)), batches);
  }
  for (std::int64_t k = 0; k < depth; ++k) {
    const Dim& extent = shape[batch + k];
    // Looking an index up in 0, 1, ... wraps a negative one, and fails the run for one beyond its own axis.
    const GraphTensor index = gather(call.graph().iota(extent), squeeze(slice(indices, -1, {k, k + 1}), -1));
    row = row ? *row * call.graph().dim_value(extent) + index : index;
  }
  Shape rows(shape.begin() + batch + depth, shape.end());
  rows.insert(rows.begin(), element_count(shape.first(batch + depth)));
  return gather(reshape(data, rows), *row);
}

Results import_trilu(Call& call) {
  const GraphTensor x = call.input(0);
  const GraphTensor diagonal = call.graph().iota(x.dim(-1)) - unsqueeze(call.graph().iota(x.dim(-2)), 1);
  const GraphTensor k = call.has_input(1) ? reshape(call.input(1), {}) : call.graph().scalar(0, DType::i64);
  return where(call.flag("upper", true) ? diagonal >= k : diagonal <= k, x, 0);
}

constexpr auto table = std::to_array<Operator>({
    {"Gather", 1, import_gather},
    {"GatherElements", 11, import_gather_elements},
    {"GatherND", 11, import_gather_nd},
    {"Trilu", 14, import_trilu},
});

}  // namespace

std::span<const Operator> indexing_operators() { return table; }

}  // namespace sinter::onnx
