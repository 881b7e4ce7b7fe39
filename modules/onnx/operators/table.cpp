#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

struct Family {
  std::string_view title;
  std::span<const Operator> operators;
};

std::span<const Family> families() {
  static const auto all = std::to_array<Family>({
      {"Constants and shapes", source_operators()},
      {"Elementwise", elementwise_operators()},
      {"Activations", activation_operators()},
      {"Views", view_operators()},
      {"Indexing", indexing_operators()},
      {"Selection", selection_operators()},
      {"Reductions", reduction_operators()},
      {"Layers", layer_operators()},
      {"Convolutions", convolution_operators()},
      {"Pools", pooling_operators()},
      {"Resizing", resize_operators()},
      {"Sampling", sampling_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Quantisation", quantization_operators()},
      {"Normalisations", normalization_operators()},
      {"Attention", attention_operators()},
      {"Losses", loss_operators()},
      {"Signals", signal_operators()},
      {"Random numbers", random_operators()},
      {"Control flow", control_operators()},
      {"ONNX Runtime's layers", microsoft_layer_operators()},
      {"ONNX Runtime's attention", microsoft_attention_operators()},
  });
  return all;
}

}  // namespace

const Operator& find_operator(std::string_view name, std::int64_t opset) {
  const Operator* found = nullptr;
  bool named = false;
  for (const Family& family : families()) {
    for (const Operator& op : family.operators) {
      if (op.name != name) continue;
      named = true;
      if (op.first_opset <= opset) found = &op;
    }
  }
  if (!named) refuse("");
  const int newest = name.find('.') == std::string_view::npos ? newest_opset : 1;
  if (opset > newest) refuse("opset {} (the newest known is {})", opset, newest);
  if (found == nullptr) refuse("opset {}", opset);
  return *found;
}

std::string operator_table_markdown() {
  std::string text = "| Family | Operators, each with its first opset |\n|---|---|\n";
  std::string limits = "| Operator | Limits |\n|---|---|\n";
  for (const Family& family : families()) {
    std::map<std::string_view, int> first_opsets;
    for (const Operator& op : family.operators) {
      first_opsets.emplace(op.name, op.first_opset);
      if (!op.limits.empty()) limits += fmt::format("| {} | {} |\n", op.name, op.limits);
    }
    std::vector<std::string> entries;
    entries.reserve(first_opsets.size());
    for (const auto& [name, opset] : first_opsets) entries.push_back(fmt::format("{} {}", name, opset));
    text += fmt::format("| {} | {} |\n", family.title, fmt::join(entries, ", "));
  }
  return fmt::format("Each standard operator is imported from the opset shown up to opset {}.\n\n{}\n{}",
                     newest_opset, text, limits);
}

}  // namespace sinter::onnx
