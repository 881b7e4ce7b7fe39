// The table that describes a module.
#include <fmt/ranges.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/module_record.hpp"

namespace sinter::nn {
namespace {

using Call = ModuleRecord::Call;
using Row = std::array<std::string, 5>;

// 1,234,567
std::string grouped(const Dim& count) {
  std::string text = to_string(count);
  if (!count.is_static()) return text;
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

Dim element_total(const StateDict& tensors) {
  Dim total = 0;
  for (const auto& [name, tensor] : tensors) total = total + element_count(tensor.shape());
  return total;
}

// A module that `whole` called several times has the sum of their FLOPs, and the last one's outputs.
Row describe(ModuleRecord& record, std::string path, const Call& whole) {
  Row row{std::move(path), record.kind(), "", grouped(element_total(record.named_parameters())), ""};
  const std::shared_ptr<GraphState> state = whole.graph.lock();
  Dim flops = 0;
  for (const Call& call : record.calls) {
    if (!state || call.graph.lock() != state || call.begin < whole.begin || call.end > whole.end) continue;
    for (std::size_t node = call.begin; node < call.end; ++node)
      flops = flops + state->graph.flops(static_cast<ir::Value>(node));
    row[2] = fmt::format("{}", fmt::join(call.outputs, " "));
    row[4] = grouped(flops);
  }
  return row;
}

}  // namespace

std::string ModuleBase::summary() const {
  ModuleRecord& root = ModuleRecord::of(*this);
  const Call latest = root.calls.empty() ? Call{} : root.calls.back();
  std::vector<Row> rows{{"Path", "Module", "Output", "Parameters", "FLOPs"}};
  root.walk([&](const std::string& prefix, ModuleRecord& record) {
    if (!prefix.empty()) rows.push_back(describe(record, prefix.substr(0, prefix.size() - 1), latest));
  });
  rows.push_back(describe(root, "total", latest));

  std::array<std::size_t, 5> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("{:<{}}  {:<{}}  {:<{}}  {:>{}}  {:>{}}", row[0], widths[0], row[1], widths[1],
                        row[2], widths[2], row[3], widths[3], row[4], widths[4]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + fmt::format("Trainable parameters: {}\n", grouped(element_total(trainable_parameters())));
}

}  // namespace sinter::nn
