// What the command line asks for, as plain data.
#pragma once

#include <filesystem>
#include <variant>

#include "sinter/codegen/compile.hpp"

namespace sinter::cli {

enum class Status { success = 0, failure = 1, usage = 2, unsupported = 3 };

// A command line that makes no sense, whatever the model.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// How a model becomes a graph.
struct ModelOptions {
  std::filesystem::path path;
  std::map<std::string, std::filesystem::path> input_files;
  std::map<std::string, Interval, std::less<>> dims;
  std::vector<std::string> extra_outputs;
  std::vector<std::string> gradients;  // the tensors whose gradients follow those
};

// What runs a graph.
struct BackendOptions {
  bool reference = false;  // the reference evaluator instead of compiled code
  CompileOptions compile;
  ContextOptions context;
  bool use_cache = false;
  // Whether --target was given, and whether any other flag was that an artifact's own code cannot follow.
  bool names_target = false;
  bool changes_code = false;
};

struct RunCommand {
  ModelOptions model;
  BackendOptions backend;
  std::filesystem::path output_folder;
  bool check_finite = false;
};

struct BenchCommand {
  ModelOptions model;
  BackendOptions backend;
  double seconds = 1;
  bool json = false;
  bool profile = false;
  bool on_device = false;            // the inputs and outputs stay in device memory
  std::filesystem::path trace_file;  // implies `profile`
};

struct CompileCommand {
  ModelOptions model;
  std::vector<Target> targets;
  PassOptions passes;
  std::filesystem::path output_file;
};

enum class Emit { report, graph, kernels, llvm, assembly, cuda, ptx };
enum class Format { text, json, dot, html };

struct DumpCommand {
  ModelOptions model;
  BackendOptions backend;
  Emit emit = Emit::report;
  Format format = Format::text;
  // For Emit::graph, at most one of these: a pass, one run of it as in "simplify.2", "import" or "all".
  std::string after;
  std::string diff;
  std::string focus;
  int radius = 2;  // of the focus, in edges
  std::string explain;
  std::optional<std::size_t> kernel;
  bool profile = false;
  std::filesystem::path output_file;
};

struct VerifyModelCommand {
  ModelOptions model;
  BackendOptions backend;
  std::filesystem::path reproducer_file;  // empty unless -o gives one
};

struct VerifyCasesCommand {
  std::vector<std::filesystem::path> folders;
  BackendOptions backend;
};

struct PassesCommand {};

// Help, or the version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<RunCommand, BenchCommand, CompileCommand, DumpCommand, VerifyModelCommand,
                             VerifyCasesCommand, PassesCommand, PrintCommand>;

// Throws UsageError.
Command parse_command_line(int argc, const char* const* argv);

// Each is in a file of its own under commands/.
Status execute(const RunCommand& command);
Status execute(const BenchCommand& command);
Status execute(const CompileCommand& command);
Status execute(const DumpCommand& command);
Status execute(const VerifyModelCommand& command);
Status execute(const VerifyCasesCommand& command);
Status execute(const PassesCommand& command);

}  // namespace sinter::cli
