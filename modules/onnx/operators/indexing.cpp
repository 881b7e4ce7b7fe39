// Operators that pick or place elements by their indices.
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

int gather_axis(Call& call) { return to_axis(call.integer("axis").value_or(0), call.input(0).rank()); }

Results import_gather(Call& call) { return gather(call.input(0), call.input(1), gather_axis(call)); }

Results import_gather_elements(Call& call) {
  return gather_elements(call.input(0), call.input(1), gather_axis(call));
}

// Tuples of indices as single ones, into the data with its batch and indexed axes flattened.
struct Rows {
  GraphTensor data;
  GraphTensor indices;
};

Rows flatten_tuples(Call& call, std::int64_t batch, std::int64_t least_depth) {
  const GraphTensor data = call.input(0);
  const GraphTensor indices = call.input(1);
  if (batch < 0 || batch >= std::min(data.rank(), indices.rank()))
    reject("{} cannot index {} with {} batch axes", indices.type(), data.type(), batch);
  if (!indices.shape().back().is_static()) refuse("index tuples of symbolic length");
  const std::int64_t depth = indices.shape().back().value();
  if (depth < least_depth || depth > data.rank() - batch)
    reject("{} cannot index {}", indices.type(), data.type());
  if (batch + depth == 1) return {data, squeeze(indices, -1)};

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
  // An empty tuple stands for the whole tensor.
  if (!row) row = zeros(call.graph(), Shape(indices.shape().begin(), indices.shape().end() - 1), DType::i64);
  Shape rows(shape.begin() + batch + depth, shape.end());
  rows.insert(rows.begin(), element_count(shape.first(batch + depth)));
  return {reshape(data, rows), *row};
}

Results import_gather_nd(Call& call) {
  const Rows rows = flatten_tuples(call, call.opset() < 12 ? 0 : call.integer("batch_dims").value_or(0), 1);
  return gather(rows.data, rows.indices);
}

ScatterMode scatter_mode(Call& call) {
  const std::string_view reduction = call.opset() < 16 ? "none" : call.string("reduction").value_or("none");
  if (reduction == "none") return ScatterMode::replace;
  const bool logical = call.input(0).dtype() == DType::boolean;  // a sum is then an or, and a product an and
  if (reduction == "add") return logical ? ScatterMode::max : ScatterMode::add;
  if (reduction == "mul") return logical ? ScatterMode::min : ScatterMode::mul;
  if (reduction == "max") return ScatterMode::max;
  if (reduction == "min") return ScatterMode::min;
  refuse("the reduction {}", quote(reduction));
}

Results import_scatter_elements(Call& call) {
  const int axis = gather_axis(call);
  return scatter_elements(call.input(0), call.input(1), call.input(2), axis, scatter_mode(call));
}

Results import_scatter_nd(Call& call) {
  const Rows rows = flatten_tuples(call, 0, 0);
  return reshape(scatter(rows.data, rows.indices, call.input(2), 0, scatter_mode(call)),
                 call.input(0).shape());
}

// A fraction is dropped.
Dim one_hot_depth(Call& call) {
  if (!is_float(call.input(1).dtype()) || call.input_is_symbolic(1)) return call.input_dim(1);
  const Tensor depth = call.input_value(1);
  if (depth.size() != 1) reject("the depth is {}, not one number", depth.type());
  return depth.cast(DType::i64).as_integer(0);
}

// A negative index counts from the end only from opset 11.
Results import_one_hot(Call& call) {
  Graph& graph = call.graph();
  const Dim depth = one_hot_depth(call);
  const int axis = to_axis(call.integer("axis").value_or(-1), call.input(0).rank() + 1);
  GraphTensor indices = unsqueeze(cast(call.input(0), DType::i64), axis);
  if (call.opset() >= 11) indices = where(indices < 0, indices + graph.dim_value(depth), indices);
  Shape along(indices.rank() - axis, 1);
  along.front() = depth;
  const std::vector<GraphTensor> off_on = split(reshape(call.input(2), {2}), 2, 0);
  return where(equal(indices, reshape(graph.iota(depth), along)), off_on[1], off_on[0]);
}

Results import_reverse_sequence(Call& call) {
  const GraphTensor x = call.input(0);
  const int time_axis = to_axis(call.integer("time_axis").value_or(0), x.rank());
  const int batch_axis = to_axis(call.integer("batch_axis").value_or(1), x.rank());
  if (time_axis == batch_axis) reject("the time and the batch are one axis");
  const auto along = [&](const GraphTensor& vector, int axis) {
    Shape shape(x.rank(), 1);
    shape[axis] = x.dim(axis);
    return reshape(vector, shape);
  };
  const GraphTensor time = along(call.graph().iota(x.dim(time_axis)), time_axis);
  const GraphTensor lengths = along(call.input(1), batch_axis);
  return gather_elements(x, broadcast_to(where(time < lengths, lengths - 1 - time, time), x.shape()),
                         time_axis);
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
    {"Scatter", 9, import_scatter_elements},
    {"ScatterElements", 11, import_scatter_elements, "No `mean`."},
    {"ScatterND", 11, import_scatter_nd, "No `mean`."},
    {"OneHot", 9, import_one_hot},
    {"ReverseSequence", 10, import_reverse_sequence},
    {"Trilu", 14, import_trilu},
});

}  // namespace

std::span<const Operator> indexing_operators() { return table; }

}  // namespace sinter::onnx
