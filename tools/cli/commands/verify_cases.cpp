// `sinter verify CASE_DIR...`: ONNX test cases, each a model with inputs and the outputs that they should
// give.
#include <set>

#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/codegen/inspect/views/table.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

constexpr diagnose::Tolerance suite_tolerance = {.absolute = 1e-7, .relative = 1e-3};

bool is_case(const fs::path& folder) { return fs::exists(folder / "model.onnx"); }

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::error_code error;
  fs::directory_iterator entries(folder, error);
  if (error) fail(ErrorCode::io, "cannot list '{}': {}", folder.string(), error.message());
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory()) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

std::vector<fs::path> find_cases(const std::vector<fs::path>& folders) {
  std::vector<fs::path> cases;
  for (const fs::path& folder : folders) {
    std::vector<fs::path> found = is_case(folder) ? std::vector{folder} : subfolders(folder);
    std::erase_if(found, [](const fs::path& path) { return !is_case(path); });
    if (found.empty()) {
      fail(ErrorCode::invalid_file, "'{}' has no model.onnx, and neither has a folder in it",
           folder.string());
    }
    cases.insert(cases.end(), found.begin(), found.end());
  }
  return cases;
}

// `<prefix>_0.pb`, `<prefix>_1.pb` and so on, as far as they exist.
std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> files;
  while (true) {
    fs::path file = folder / fmt::format("{}_{}.pb", prefix, files.size());
    if (!fs::exists(file)) return files;
    files.push_back(std::move(file));
  }
}

// A case is `random` if it expects the draws of some other generator, so only its types can be checked.
enum class Outcome { passed, unsupported, wrong, random };

constexpr std::array outcome_names = {"passed", "unsupported", "wrong", "random"};

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason;
};

// Whether each output depends on random numbers.
std::vector<bool> random_outputs(const ir::Graph& graph) {
  std::set<ir::Value> random;
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    if (node.is<ir::RandomBits>() ||
        std::ranges::any_of(node.operands, [&](ir::Value operand) { return random.contains(operand); }))
      random.insert(value);
  }
  std::vector<bool> outputs;
  for (const ir::Output& output : graph.outputs(ir::Output::Role::result))
    outputs.push_back(random.contains(output.value));
  return outputs;
}

Verdict check_data_set(const fs::path& model, const fs::path& folder, const BackendOptions& backend) {
  // Inputs go by position. Their names only offer the importer those whose values decide a shape.
  std::vector<Tensor> inputs;
  NamedTensors offered;
  for (const fs::path& file : numbered_files(folder, "input")) {
    inputs.push_back(onnx::load_tensor(file));
    const std::string name(onnx::proto::read_tensor(MappedFile(file).text()).name);
    if (!name.empty()) offered.emplace(name, inputs.back());
  }
  Graph graph = load_model({.path = model}, offered);
  const std::vector<bool> is_random = random_outputs(graph.ir());
  const std::vector<Tensor> outputs = run_once(std::move(graph), inputs, backend);

  const std::vector<fs::path> files = numbered_files(folder, "output");
  if (files.size() != outputs.size())
    return {Outcome::wrong,
            fmt::format("the model has {} outputs, but the case has {}", outputs.size(), files.size())};
  Verdict verdict;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor expected = onnx::load_tensor(files[i]);
    const diagnose::Comparison result = diagnose::compare(outputs[i], expected, suite_tolerance);
    if (result.fault.empty()) continue;
    if (!is_random[i] || outputs[i].type() != expected.type())
      return {Outcome::wrong, fmt::format("output {}: {}", i, result.fault)};
    verdict = {Outcome::random, "it expects particular random draws"};
  }
  return verdict;
}

Verdict check_case(const fs::path& folder, const BackendOptions& backend) {
  try {
    std::vector<fs::path> data_sets = subfolders(folder);
    std::erase_if(data_sets, [](const fs::path& path) {
      return !path.filename().string().starts_with("test_data_set_");
    });
    if (data_sets.empty()) return {Outcome::wrong, "there is no test_data_set_* folder"};
    Verdict verdict;
    for (const fs::path& data_set : data_sets) {
      const Verdict own = check_data_set(folder / "model.onnx", data_set, backend);
      if (own.outcome == Outcome::wrong)
        return {Outcome::wrong, fmt::format("{}: {}", data_set.filename().string(), own.reason)};
      if (own.outcome == Outcome::random) verdict = own;
    }
    return verdict;
  } catch (const Error& error) {
    return {error.code() == ErrorCode::unsupported ? Outcome::unsupported : Outcome::wrong, error.what()};
  }
}

// The operator that a case is counted under. Constants that only feed another one do not count.
std::string tested_operator(const fs::path& folder) {
  std::set<std::string> names;
  try {
    const MappedFile file(folder / "model.onnx");
    const onnx::proto::Model model = onnx::proto::read_model(file.text());
    for (const onnx::proto::Node& node : model.graph.nodes) names.insert(operator_name(node));
  } catch (const Error&) {
    return "(unreadable)";  // the case's own line says why
  }
  if (names.size() > 1) names.erase("Constant");
  if (names.size() == 1) return quote_unless_identifier(*names.begin());
  return names.empty() ? "(none)" : "(several)";
}

using Counts = std::map<Outcome, int>;

void print_by_operator(std::map<std::string, Counts> by_operator) {
  Table rows{{"operator"}};
  rows.front().insert(rows.front().end(), outcome_names.begin(), outcome_names.end());
  for (auto& [name, counts] : by_operator) {
    rows.push_back({name});
    for (std::size_t i = 0; i < outcome_names.size(); ++i)
      rows.back().push_back(std::to_string(counts[static_cast<Outcome>(i)]));
  }
  print_line("\n{}", format_table(rows, "<>>>>"));
}

}  // namespace

Status execute(const VerifyCasesCommand& command) {
  Counts counts;
  std::map<std::string, Counts> by_operator;
  for (const fs::path& folder : find_cases(command.folders)) {
    auto [outcome, reason] = check_case(folder, command.backend);
    ++counts[outcome];
    ++by_operator[tested_operator(folder)][outcome];
    std::ranges::replace(reason, '\n', ' ');  // one line a case
    print_line("{:<11}  {}{}{}", outcome_names.at(static_cast<std::size_t>(outcome)), folder.string(),
               reason.empty() ? "" : ": ", reason);
  }
  print_by_operator(std::move(by_operator));
  if (counts[Outcome::random] > 0)
    print_line("{} set apart for expecting particular random draws", counts[Outcome::random]);
  print_line("{} passed, {} unsupported, {} wrong", counts[Outcome::passed], counts[Outcome::unsupported],
             counts[Outcome::wrong]);
  if (counts[Outcome::wrong] > 0) return Status::failure;
  return counts[Outcome::unsupported] > 0 ? Status::unsupported : Status::success;
}

}  // namespace sinter::cli
