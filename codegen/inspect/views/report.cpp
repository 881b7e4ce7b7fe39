// The short report: the signature, a row for each pass, and the heaviest kernels.
#include "sinter/codegen/inspect/views/table.hpp"
#include "sinter/codegen/inspect/views/words.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter {
namespace inspection {
namespace {

// Of each list that grows with the model.
constexpr std::size_t most_rows = 12;
// Without a profile, kernels are ranked as if a byte took as long as this many FLOPs, as it does on most
// CPUs.
constexpr double flops_per_byte = 8;

std::string describe_ports(const Inspection& inspection) {
  Table table;
  const auto add = [&](std::string_view kind, std::span<const Inspection::Port> ports) {
    const std::size_t shown = ports.size() > most_rows + 1 ? most_rows : ports.size();
    for (const Inspection::Port& port : ports.first(shown))
      table.push_back(
          {std::string(port.updated ? "updated" : kind), quote_unless_identifier(port.name), port.type});
    if (shown < ports.size())
      table.push_back({std::string(kind), fmt::format("({} more)", ports.size() - shown)});
  };
  add("input", inspection.inputs);
  add("output", inspection.outputs);
  add("state", inspection.state);
  return format_table(table, "<<<");
}

std::string describe_passes(const Inspection& inspection) {
  Table table = {{"pass", "nodes before", "after", "ms", "rules fired"}};
  std::map<std::string, std::map<std::string, int>> declined;  // by the pass's name, from its last run
  for (const Pass& pass : inspection.passes) {
    if (&pass == &inspection.passes.front()) continue;
    table.push_back({pass.label, std::to_string(pass.nodes_before), std::to_string(pass.nodes.size()),
                     fmt::format("{:.1f}", pass.milliseconds), rules_fired(pass)});
    for (const auto& [reason, count] : pass.declined) declined[pass.name][reason] = count;
  }
  Table reasons = {{"pass", "times", "a rule that matched, and why it declined"}};
  for (const auto& [name, counts] : declined) {
    for (const auto& [reason, count] : counts) reasons.push_back({name, std::to_string(count), reason});
  }
  return format_table(table, "<>>><") + (reasons.size() > 1 ? '\n' + format_table(reasons, "<><") : "");
}

// The launches of one piece of code, or of all.
struct Total {
  std::size_t first = 0;
  std::size_t launches = 0;
  double flops = 0;
  double bytes = 0;
  double milliseconds = 0;

  void add(const Inspection& inspection, std::size_t number) {
    if (launches++ == 0) first = number;
    flops += inspection.kernels[number].flops;
    bytes += inspection.kernels[number].bytes;
    if (inspection.profile) milliseconds += inspection.profile->kernel_ms.at(number);
  }
};

// The heaviest, in launch order. On a GPU, the variants that these sizes do not select do nothing.
std::vector<Total> heaviest(std::vector<Total> totals) {
  std::erase_if(totals, [](const Total& total) { return total.flops == 0 && total.bytes == 0; });
  std::ranges::stable_sort(totals, std::greater{}, [](const Total& total) {
    return std::pair(total.milliseconds, total.flops + flops_per_byte * total.bytes);
  });
  totals.resize(std::min(totals.size(), most_rows));
  std::ranges::sort(totals, {}, &Total::first);
  return totals;
}

std::string describe_kernels(const Inspection& inspection) {
  std::vector<Total> by_code;
  Total all;
  for (std::size_t number = 0; number < inspection.kernels.size(); ++number) {
    const std::size_t code = inspection.kernels[number].code;
    by_code.resize(std::max(by_code.size(), code + 1));
    by_code[code].add(inspection, number);
    all.add(inspection, number);
  }
  Table table = {{"kernel", "times", "FLOPs", "bytes", "loops", "from"}};
  if (inspection.profile) table.front().insert(table.front().begin() + 4, {"ms", "share"});
  for (const Total& total : heaviest(by_code)) {
    const Inspection::Kernel& kernel = inspection.kernels[total.first];
    table.push_back({std::to_string(total.first), std::to_string(total.launches),
                     with_unit(total.flops, "FLOP"), with_unit(total.bytes, "B"), kernel.name,
                     kernel.origins.empty() ? "" : kernel.origins.front()});
    if (!inspection.profile) continue;
    const double share = all.milliseconds > 0 ? 100 * total.milliseconds / all.milliseconds : 0;
    table.back().insert(table.back().begin() + 4,
                        {fmt::format("{:.3f}", total.milliseconds), fmt::format("{:.0f}%", share)});
  }
  std::string text = counted(all.launches, "kernel") + '\n';
  if (table.size() > 1) text += format_table(table, inspection.profile ? ">>>>>><<" : ">>>><<");
  if (const std::size_t left = by_code.size() - (table.size() - 1); left > 0)
    text += fmt::format("(and {})\n", counted(left, "lighter one"));

  Table sums = {{"FLOPs", with_unit(all.flops, "FLOP")},
                {"bytes moved", with_unit(all.bytes, "B")},
                {"weights", with_unit(static_cast<double>(inspection.weight_bytes), "B")},
                {"arena", with_unit(static_cast<double>(inspection.arena.bytes), "B")}};
  if (const auto& profile = inspection.profile)
    sums.push_back(
        {"one run", fmt::format("{:.3g} ms on {}", profile->run_ms, counted(profile->threads, "thread"))});
  return text + '\n' + format_table(sums, "<<");
}

std::string title(const Inspection& inspection) {
  std::string text =
      fmt::format("{} for {}", inspection.name.empty() ? "A graph" : inspection.name, inspection.target);
  const char* joint = ", with figures for ";
  for (const auto& [name, size] : inspection.sizes)
    text += fmt::format("{}{} = {}", std::exchange(joint, ", "), quote_unless_identifier(name), size);
  return printable(text);
}

}  // namespace
}  // namespace inspection

std::string report(const Inspection& inspection) {
  using namespace sinter::inspection;
  const std::string text =
      fmt::format("{}\n\n{}\n{}", title(inspection), describe_ports(inspection), describe_passes(inspection));
  return is_fused(inspection) ? text + '\n' + describe_kernels(inspection) : text;
}

}  // namespace sinter
