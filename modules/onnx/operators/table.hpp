// The operators that Sinter imports. To add one, write its function and its row in its family's file.
#pragma once

#include "sinter/modules/onnx/call.hpp"

namespace sinter::onnx {

// The last opset that the table has been checked against. A later one may change any operator.
inline constexpr int newest_opset = 29;

// A node's outputs in order. A model that reads a later one is refused.
struct Results {
  Results(GraphTensor tensor) : tensors{std::move(tensor)} {}
  Results(std::vector<GraphTensor> list) : tensors(std::move(list)) {}

  std::vector<GraphTensor> tensors;
};

// It serves the opsets from `first_opset` up to that of the next row of the same name.
struct Operator {
  std::string_view name;  // after its domain, unless that is the standard one
  int first_opset;
  Results (*import)(Call& call);
  std::string_view limits = {};  // for docs/onnx.md
};

// The families, one a file.
std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> control_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> microsoft_attention_operators();
std::span<const Operator> microsoft_layer_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> source_operators();
std::span<const Operator> view_operators();

// Throws `unsupported`, with an empty message if there is no such operator in any opset.
const Operator& find_operator(std::string_view name, std::int64_t opset);

// The table as docs/onnx.md shows it.
std::string operator_table_markdown();

// For an If that cannot be settled at import.
[[noreturn]] void refuse_unknown_condition();

// A vector that holds `dims`.
GraphTensor dim_vector(Graph& graph, const std::vector<Dim>& dims, DType dtype = DType::i64);

}  // namespace sinter::onnx
