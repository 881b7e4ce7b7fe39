#include "sinter/modules/nn/layers/linear.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {
namespace {

Tensor initial_weight(Graph& graph, std::int64_t in, std::int64_t out, DType dtype, Location location) {
  checked_size("Linear", "the input size", in, location);
  checked_size("Linear", "the output size", out, location);
  return init::uniform(graph, {out, in}, 1 / std::sqrt(in), checked_dtype("Linear", dtype, location));
}

std::optional<std::int64_t> padding_row(std::optional<std::int64_t> index, std::int64_t count,
                                        Location location) {
  checked_size("Embedding", "the number of rows", count, location);
  if (!index) return {};
  if (*index < -count || *index >= count)
    reject_setting("Embedding", fmt::format("the padding index {} is none of its {} rows", *index, count),
                   location);
  return *index < 0 ? *index + count : *index;
}

Tensor initial_table(Graph& graph, std::int64_t count, std::int64_t width,
                     std::optional<std::int64_t> padding, DType dtype, Location location) {
  checked_size("Embedding", "the width", width, location);
  Tensor table = init::normal(graph, {count, width}, 1, checked_dtype("Embedding", dtype, location));
  const std::int64_t row_bytes = width * size_of(dtype);
  if (padding) std::ranges::fill(table.mutable_bytes().subspan(*padding * row_bytes, row_bytes), std::byte{});
  return table;
}

}  // namespace

GraphTensor linear(const GraphTensor& x, const GraphTensor& weight, const std::optional<GraphTensor>& bias,
                   Location location) {
  const GraphTensor product = matmul(x, transpose(weight, location), location);
  return bias ? Operand(product, location) + *bias : product;
}

Linear<>::Linear(Graph& graph, std::int64_t in, std::int64_t out, const LinearOptions& options,
                 Location location)
    : Module(Builtin{"Linear"}),
      weight_(parameter(graph, "weight", initial_weight(graph, in, out, options.dtype, location), location)) {
  if (options.bias)
    bias_ = parameter(graph, "bias", init::uniform(graph, {out}, 1 / std::sqrt(in), options.dtype), location);
}

GraphTensor Linear<>::forward(const GraphTensor& x) const { return linear(x, weight_, bias_); }

Embedding::Embedding(Graph& graph, std::int64_t count, std::int64_t width, const EmbeddingOptions& options,
                     Location location)
    : Module(Builtin{"Embedding"}),
      padding_index_(padding_row(options.padding_index, count, location)),
      weight_(parameter(graph, "weight",
                        initial_table(graph, count, width, padding_index_, options.dtype, location),
                        location)) {}

GraphTensor Embedding::forward(const GraphTensor& indices) const {
  GraphTensor rows = gather(weight_, indices);
  if (!padding_index_) return rows;
  const GraphTensor is_padding =
      equal(mod(cast(indices, DType::i64), weight_.dim(0).value()), *padding_index_);
  return where(unsqueeze(is_padding, -1), rows.detach(), rows);
}

}  // namespace sinter::nn
