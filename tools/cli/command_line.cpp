// The flags and the help. CLI11 is slow to compile, so no other file includes it.
#include <charconv>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {
namespace {

// Far more than any machine has processors, yet few enough to start.
constexpr int most_threads = 4096;
constexpr double most_seconds = 24 * 60 * 60;

constexpr auto main_footer =
    R"(MODEL is an ONNX file (.onnx) or graph text (.sg). 'sinter COMMAND --help' lists the options.

Examples:
  sinter run model.onnx --input x=x.npy --output-dir out
  sinter bench model.onnx --dim batch=8 --threads 2
  sinter dump model.onnx
  sinter verify model.onnx

Exit status: 0 success, 1 bad input or a failed check, 2 wrong usage, 3 not supported.)";

constexpr auto run_footer = R"(Examples:
  sinter run model.onnx --input input_ids=ids.npy --input attention_mask=mask.npy --output-dir out
  sinter run model.onnx --output /encoder/Add_output_0 --target reference
  sinter run model.onnx --input x=x.npy --grad x,fc.weight --output-dir out)";

constexpr auto bench_footer = R"(Examples:
  sinter bench model.onnx --input x=x.npy --threads 1 --json
  sinter bench model.onnx --dim batch=16 --dim seq=128 --profile
  sinter bench model.onnx --target cuda --on-device)";

constexpr auto dump_footer = R"(With no options, reports the inputs and outputs and what each pass did.

Examples:
  sinter dump model.onnx --after recognize
  sinter dump model.onnx --emit asm --isa avx2
  sinter dump model.onnx --emit ptx --arch sm_90
  sinter dump model.onnx -o model.sg)";

constexpr auto verify_footer =
    R"(A CASE_DIR holds model.onnx and test_data_set_*/, or is a folder of such cases.

Examples:
  sinter verify model.onnx --dim seq=77
  sinter verify onnx/backend/test/data/node)";

// Every flag, as it was typed.
struct Flags {
  std::string model;
  std::vector<std::string> paths, inputs, dims, outputs, gradients, disabled_passes, disabled_rules;
  std::string target, isa, architecture, format = "text";
  std::string output_folder, output_file, after, emit;
  int threads = 0;
  double seconds = BenchCommand().seconds;
  bool fast_math = false, tf32 = false, json = false, profile = false, on_device = false;
};

void add_repeatable(CLI::App& app, const char* name, std::vector<std::string>& values, const char* form,
                    const char* help) {
  app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_common_flags(CLI::App& app, Flags& flags) {
  add_repeatable(app, "--input", flags.inputs, "NAME=FILE",
                 "An input's value, from .npy or ONNX .pb. Inputs not given are generated");
  add_repeatable(app, "--dim", flags.dims, "NAME=N|LO..HI", "Fix or bound a symbolic size before compiling");
  add_repeatable(app, "--output", flags.outputs, "NODE", "Append an intermediate value to the outputs");
  add_repeatable(app, "--grad", flags.gradients, "NAME[,NAME]",
                 "Append the gradients of the first output's sum for these inputs, weights or nodes");
  app.add_option("--target", flags.target,
                 "cpu (the default), cuda, or reference for the reference evaluator")
      ->type_name("NAME");
  app.add_option("--isa", flags.isa, "Schedule for native (the default), avx512, avx2, sse or neon")
      ->type_name("NAME");
  app.add_option("--threads", flags.threads, "Threads for a run (default: one for each processor)")
      ->type_name("N")
      ->check(CLI::Range(1, most_threads).description(""));
  app.add_option("--arch", flags.architecture, "For CUDA: the GPU to compile for (default: the device's own)")
      ->type_name("sm_NN");
  app.add_flag("--tf32", flags.tf32, "For CUDA: let f32 matrix products round their operands to TF32");
  app.add_flag("--fast-math", flags.fast_math,
               "Allow rewrites that move NaN, infinity or the sign of a zero");
  add_repeatable(app, "--disable-pass", flags.disabled_passes, "NAME", "Skip a pass; see 'sinter passes'");
  add_repeatable(app, "--disable-rule", flags.disabled_rules, "NAME", "Skip one rewrite rule");
}

CLI::App& add_model_command(CLI::App& app, Flags& flags, const char* name, const char* help,
                            const char* footer) {
  CLI::App& command = *app.add_subcommand(name, help)->footer(footer);
  command.add_option("MODEL", flags.model, "An .onnx or .sg file")->type_name("")->required();
  return command;
}

void add_commands(CLI::App& app, Flags& flags) {
  CLI::App& run = add_model_command(app, flags, "run", "Run a model once", run_footer);
  run.add_option("--output-dir", flags.output_folder, "Write output_0.npy, output_1.npy, ... here")
      ->type_name("DIR");

  CLI::App& bench =
      add_model_command(app, flags, "bench", "Time a model's compile and its runs", bench_footer);
  bench.add_flag("--json", flags.json, "Print one JSON object");
  bench.add_flag("--profile", flags.profile, "Also time each kernel");
  bench.add_flag("--on-device", flags.on_device, "For CUDA: keep the inputs and outputs in device memory");
  bench.add_option("--seconds", flags.seconds, "How long to time runs for (default 1)")->type_name("S");

  CLI::App& dump =
      add_model_command(app, flags, "dump", "Show what the compiler makes of a model", dump_footer);
  dump.add_option("--after", flags.after, "The graph after a pass, after 'import', or after 'all' in turn")
      ->type_name("PASS");
  dump.add_option("--emit", flags.emit, "graph, kernels, llvm, asm, cuda or ptx")->type_name("STAGE");
  dump.add_option("--format", flags.format, "text")->type_name("NAME");
  dump.add_option("-o", flags.output_file, "Write to a file. Graph text written so loads again as a MODEL")
      ->type_name("FILE");

  CLI::App& verify =
      *app.add_subcommand("verify", "Check compiled code against the reference evaluator or ONNX test cases")
           ->footer(verify_footer);
  verify.add_option("MODEL", flags.paths, "An .onnx or .sg file, or each CASE_DIR")
      ->type_name("")
      ->required();

  for (CLI::App* command : {&run, &bench, &dump, &verify}) add_common_flags(*command, flags);
  app.add_subcommand("passes", "List the passes and their rules")->footer("");
}

// A name may hold '=' where the value cannot, and a path may where the name is unlikely to.
enum class Split { first, last };

std::pair<std::string, std::string> split_assignment(const std::string& text, Split where,
                                                     const char* usage) {
  const std::size_t at = where == Split::first ? text.find('=') : text.rfind('=');
  if (at == std::string::npos || at == 0 || at + 1 == text.size()) {
    throw UsageError(fmt::format("{}, not '{}'", usage, text));
  }
  return {text.substr(0, at), text.substr(at + 1)};
}

std::optional<std::int64_t> parse_size(const std::string& text) {
  std::int64_t size = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, size);
  if (error != std::errc() || stop != end || size < 0) return std::nullopt;
  return size;
}

std::pair<std::string, Interval> parse_dim(const std::string& text) {
  constexpr auto usage = "--dim takes NAME=N or NAME=LO..HI, with 0 <= LO <= HI";
  const auto [name, range] = split_assignment(text, Split::last, usage);
  const std::size_t dots = range.find("..");
  const auto low = parse_size(range.substr(0, dots));
  const auto high = dots == std::string::npos ? low : parse_size(range.substr(dots + 2));
  if (!low || !high || *low > *high) throw UsageError(fmt::format("{}, not '{}'", usage, text));
  return {name, {*low, *high}};
}

std::vector<std::string> gradient_names(const Flags& flags) {
  std::vector<std::string> names;
  for (const std::string& list : flags.gradients) {
    for (std::size_t start = 0; start <= list.size();) {
      std::string name = list.substr(start, list.find(',', start) - start);
      start += name.size() + 1;
      if (name.empty()) throw UsageError(fmt::format("--grad takes NAME[,NAME], not '{}'", list));
      if (std::ranges::count(names, name) > 0) throw UsageError(fmt::format("--grad gives '{}' twice", name));
      names.push_back(std::move(name));
    }
  }
  return names;
}

ModelOptions model_options(const Flags& flags, const std::string& path) {
  ModelOptions model{.path = path, .extra_outputs = flags.outputs, .gradients = gradient_names(flags)};
  for (const std::string& text : flags.inputs) {
    const auto [name, file] = split_assignment(text, Split::first, "--input takes NAME=FILE");
    if (!model.input_files.emplace(name, file).second) {
      throw UsageError(fmt::format("--input gives '{}' twice", name));
    }
  }
  for (const std::string& text : flags.dims) {
    const auto [name, bounds] = parse_dim(text);
    if (!model.dims.emplace(name, bounds).second)
      throw UsageError(fmt::format("--dim gives '{}' twice", name));
  }
  return model;
}

bool emits_cuda(const Flags& flags) { return flags.emit == "cuda" || flags.emit == "ptx"; }

Target cuda_target(const Flags& flags) {
  if (!flags.isa.empty()) throw UsageError("--isa is for the CPU. For CUDA, use --arch");
  if (flags.architecture.empty()) return Target::cuda({.tf32 = flags.tf32});
  const std::optional<std::int64_t> number =
      flags.architecture.starts_with("sm_") ? parse_size(flags.architecture.substr(3)) : std::nullopt;
  if (!number || *number < 10 || *number > 999)
    throw UsageError(fmt::format("--arch takes sm_NN, such as sm_80, not '{}'", flags.architecture));
  return Target::cuda({.architecture = static_cast<int>(*number), .tf32 = flags.tf32});
}

Target parse_target(const Flags& flags) {
  if (flags.target == "cuda" || (flags.target.empty() && emits_cuda(flags))) return cuda_target(flags);
  if (!flags.target.empty() && flags.target != "cpu" && flags.target != "reference") {
    throw UsageError(fmt::format("--target takes cuda, cpu or reference, not '{}'", flags.target));
  }
  if (!flags.architecture.empty()) throw UsageError("--arch needs --target cuda");
  if (flags.tf32) throw UsageError("--tf32 needs --target cuda");
  if (flags.on_device) throw UsageError("--on-device needs --target cuda");
  const std::optional<Isa> isa =
      flags.isa.empty() || flags.isa == "native" ? Isa::native : parse_isa(flags.isa);
  if (!isa)
    throw UsageError(fmt::format("--isa takes native, avx512, avx2, sse or neon, not '{}'", flags.isa));
  return Target::cpu(*isa);
}

BackendOptions backend_options(const Flags& flags) {
  const Target target = parse_target(flags);
  const PassOptions passes{.fast_math = flags.fast_math,
                           .disabled_passes = {flags.disabled_passes.begin(), flags.disabled_passes.end()},
                           .disabled_rules = {flags.disabled_rules.begin(), flags.disabled_rules.end()}};
  try {
    passes::check_names(passes);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return {.reference = flags.target == "reference",
          .compile = {.target = target, .passes = passes},
          .context = {.threads = flags.threads}};
}

Command bench_command(const Flags& flags) {
  if (std::isnan(flags.seconds) || flags.seconds < 0 || flags.seconds > most_seconds) {
    throw UsageError(
        fmt::format("--seconds takes a number from 0 to {}, not {}", most_seconds, flags.seconds));
  }
  if (flags.profile && flags.target == "reference") {
    throw UsageError("--profile times kernels, and --target reference has none");
  }
  return BenchCommand{model_options(flags, flags.model),
                      backend_options(flags),
                      flags.seconds,
                      flags.json,
                      flags.profile,
                      flags.on_device};
}

Emit parse_emit(const Flags& flags) {
  if (flags.emit.empty()) {
    return flags.after.empty() && !flags.output_file.ends_with(".sg") ? Emit::report : Emit::graph;
  }
  if (flags.emit == "graph") return Emit::graph;
  if (flags.emit == "kernels") return Emit::kernels;
  if (flags.emit == "llvm") return Emit::llvm;
  if (flags.emit == "asm") return Emit::assembly;
  if (flags.emit == "cuda") return Emit::cuda;
  if (flags.emit == "ptx") return Emit::ptx;
  throw UsageError(fmt::format("--emit takes graph, kernels, llvm, asm, cuda or ptx, not '{}'", flags.emit));
}

void check_after(const Flags& flags) {
  std::vector<std::string> names = {"import"};
  for (const passes::PassInfo& pass : passes::list_passes()) names.push_back(pass.name);
  names.emplace_back("all");
  if (std::ranges::count(names, flags.after) == 0) {
    throw UsageError(fmt::format("--after takes one of {}, not '{}'", fmt::join(names, ", "), flags.after));
  }
  if (std::ranges::count(flags.disabled_passes, flags.after) > 0) {
    throw UsageError(fmt::format("--after names '{}', which --disable-pass skips", flags.after));
  }
}

Command dump_command(const Flags& flags) {
  const BackendOptions backend = backend_options(flags);
  if (flags.format != "text") throw UsageError(fmt::format("--format takes text, not '{}'", flags.format));
  const Emit emit = parse_emit(flags);
  if (!flags.after.empty()) {
    check_after(flags);
    if (emit != Emit::graph) throw UsageError(fmt::format("--after shows a graph, not {}", flags.emit));
  }
  if (backend.reference && (emit > Emit::graph || flags.after == "fuse")) {
    throw UsageError("--target reference has no kernels to show");
  }
  if (emit > Emit::kernels && emits_cuda(flags) != backend.compile.target.cuda_options().has_value()) {
    throw UsageError(fmt::format("--target {} has no {} to show", flags.target, flags.emit));
  }
  return DumpCommand{model_options(flags, flags.model), backend, emit, flags.after, flags.output_file};
}

Command verify_command(const Flags& flags) {
  std::error_code ignored;  // whatever is wrong with the path is reported when it is opened
  if (flags.paths.size() == 1 && !std::filesystem::is_directory(flags.paths.front(), ignored)) {
    return VerifyModelCommand{model_options(flags, flags.paths.front()), backend_options(flags)};
  }
  if (!flags.inputs.empty() || !flags.dims.empty() || !flags.outputs.empty()) {
    throw UsageError("--input, --dim and --output apply to one MODEL; a test case brings its own");
  }
  if (!flags.gradients.empty()) throw UsageError("--grad applies to one MODEL; a test case has no gradients");
  return VerifyCasesCommand{{flags.paths.begin(), flags.paths.end()}, backend_options(flags)};
}

}  // namespace

Command parse_command_line(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("Sinter compiles tensor graphs to machine code.", "sinter");
  app.set_version_flag("--version", "sinter " SINTER_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1)->footer(main_footer);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands");
  add_commands(app, flags);
  if (argc > 1 && argv[1][0] != '-') {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, argv[1]) == 0)
      throw UsageError(
          fmt::format("there is no command '{}'. Choose from: {}", argv[1], fmt::join(names, ", ")));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return PrintCommand{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return PrintCommand{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  if (app.got_subcommand("run")) {
    return RunCommand{model_options(flags, flags.model), backend_options(flags), flags.output_folder};
  }
  if (app.got_subcommand("bench")) return bench_command(flags);
  if (app.got_subcommand("dump")) return dump_command(flags);
  if (app.got_subcommand("verify")) return verify_command(flags);
  if (app.got_subcommand("passes")) return PassesCommand{};
  throw UsageError("give a command: run, bench, dump, verify or passes");
}

}  // namespace sinter::cli
