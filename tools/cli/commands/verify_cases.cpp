// `sinter verify CASE_DIR...`: ONNX test cases, each a model with inputs and the outputs that they should
// give.
#include <protozero/pbf_reader.hpp>

#include "sinter/graph/ir/graph.hpp"
#include "sinter/modules/files/mapped_file.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/tools/cli/comparison.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

constexpr Tolerance suite_tolerance = {.absolute = 1e-7, .relative = 1e-3};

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

// Of a file that is known to hold a TensorProto.
std::string tensor_name(const fs::path& path) {
  constexpr protozero::pbf_tag_type name_field = 8;
  const MappedFile file(path);
  protozero::pbf_reader tensor(file.text().data(), file.text().size());
  return tensor.next(name_field, protozero::pbf_wire_type::length_delimited) ? tensor.get_string() : "";
}

// What is wrong with the outputs, or nothing.
std::string check_data_set(const fs::path& model, const fs::path& folder, const BackendOptions& backend) {
  // Inputs go by position. Their names only offer the importer those whose values decide a shape.
  std::vector<Tensor> inputs;
  NamedTensors offered;
  for (const fs::path& file : numbered_files(folder, "input")) {
    inputs.push_back(onnx::load_tensor(file));
    if (std::string name = tensor_name(file); !name.empty()) offered.emplace(std::move(name), inputs.back());
  }
  const std::vector<Tensor> outputs = run_once(load_model({.path = model}, offered), inputs, backend);

  const std::vector<fs::path> expected = numbered_files(folder, "output");
  if (expected.size() != outputs.size()) {
    return fmt::format("the model has {} outputs, but the case has {}", outputs.size(), expected.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Comparison result = compare(outputs[i], onnx::load_tensor(expected[i]), suite_tolerance);
    if (!result.fault.empty()) return fmt::format("output {}: {}", i, result.fault);
  }
  return {};
}

struct Verdict {
  Status status = Status::success;
  std::string reason;
};

Verdict check_case(const fs::path& folder, const BackendOptions& backend) {
  try {
    std::vector<fs::path> data_sets = subfolders(folder);
    std::erase_if(data_sets, [](const fs::path& path) {
      return !path.filename().string().starts_with("test_data_set_");
    });
    if (data_sets.empty()) return {Status::failure, "there is no test_data_set_* folder"};
    for (const fs::path& data_set : data_sets) {
      const std::string fault = check_data_set(folder / "model.onnx", data_set, backend);
      if (!fault.empty())
        return {Status::failure, fmt::format("{}: {}", data_set.filename().string(), fault)};
    }
    return {};
  } catch (const Error& error) {
    return {error.code() == ErrorCode::unsupported ? Status::unsupported : Status::failure, error.what()};
  }
}

}  // namespace

Status execute(const VerifyCasesCommand& command) {
  std::map<Status, int> counts;
  for (const fs::path& folder : find_cases(command.folders)) {
    auto [status, reason] = check_case(folder, command.backend);
    ++counts[status];
    std::ranges::replace(reason, '\n', ' ');  // one line a case
    if (status == Status::success) {
      print_line("passed       {}", folder.string());
    } else {
      print_line("{:<11}  {}: {}", status == Status::failure ? "wrong" : "unsupported", folder.string(),
                 reason);
    }
  }
  print_line("{} passed, {} unsupported, {} wrong", counts[Status::success], counts[Status::unsupported],
             counts[Status::failure]);
  if (counts[Status::failure] > 0) return Status::failure;
  return counts[Status::unsupported] > 0 ? Status::unsupported : Status::success;
}

}  // namespace sinter::cli
