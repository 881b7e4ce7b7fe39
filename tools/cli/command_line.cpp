// The flags and the help. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "sinter/graph/types/suggest.hpp"
#include "sinter/tools/cli/flags.hpp"

namespace sinter::cli {
namespace {

// Far more than any machine has processors, yet few enough to start.
constexpr int most_threads = 4096;

constexpr auto main_footer =
    R"(MODEL is an ONNX file (.onnx), graph text (.sg), an artifact (.sinter) or a Hugging Face folder.
'sinter COMMAND --help' lists the options.

Examples:
  sinter run model.onnx --input x=x.npy --output-dir out
  sinter bench model.onnx --dim batch=8 --threads 2
  sinter dump model.onnx
  sinter verify model.onnx
  sinter compile model.onnx -o model.sinter

Exit status: 0 success, 1 bad input or a failed check, 2 wrong usage, 3 not supported.)";

constexpr auto run_footer = R"(Examples:
  sinter run model.onnx --input input_ids=ids.npy --input attention_mask=mask.npy --output-dir out
  sinter run model.onnx --output /encoder/Add_output_0 --target reference
  sinter run model.onnx --input x=x.npy --grad x,fc.weight --output-dir out)";

constexpr auto bench_footer = R"(Examples:
  sinter bench model.onnx --input x=x.npy --threads 1 --json
  sinter bench model.onnx --dim batch=16 --dim seq=128 --profile
  sinter bench model.onnx --target cuda --on-device)";

constexpr auto compile_footer =
    R"(--isa and --arch take lists here, and loading picks the best variant for the machine.
An artifact is native code: trust it as you would a shared library.

Examples:
  sinter compile model.onnx -o model.sinter
  sinter compile model.onnx --isa avx2,avx512 --dim seq=1..512 -o model.sinter
  sinter compile model.onnx --target cuda --arch sm_80,sm_90 -o model.sinter
  sinter compile old.sinter -o new.sinter)";

constexpr auto dump_footer =
    R"(With no options, reports the inputs and outputs, what each pass did, and the kernels.
A PASS that runs several times has numbered runs, such as simplify.2. A NODE is an ONNX node's or tensor's
name, a module's path, or an id such as %41.

Examples:
  sinter dump model.onnx -o model.html
  sinter dump model.onnx --diff recognize
  sinter dump model.onnx --explain /layer1/relu/Relu
  sinter dump model.onnx --after fuse --focus %41 --format dot | dot -Tsvg > part.svg
  sinter dump model.onnx --emit asm --kernel 3 --isa avx2
  sinter dump model.onnx --emit ptx --arch sm_90
  sinter dump model.onnx --grad fc.weight --diff backward-fusion
  sinter dump model.sg --passes simplify,cse -o smaller.sg)";

constexpr auto verify_footer =
    R"(A CASE_DIR holds model.onnx and test_data_set_*/, or is a folder of such cases.

Examples:
  sinter verify model.onnx --dim seq=77
  sinter verify onnx/backend/test/data/node)";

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
  app.add_flag("--no-cublas", flags.no_cublas,
               "For CUDA: use generated kernels for large matrix products too");
  app.add_flag("--fast-math", flags.fast_math,
               "Allow rewrites that move NaN, infinity or the sign of a zero");
  app.add_option("--weights", flags.weights, "Hold weight matrices in fewer bits, at some cost in accuracy")
      ->type_name("f16|bf16|int8");
  app.add_option("--precision", flags.precision, "Also round what they multiply, for bf16 dot products")
      ->type_name("bf16");
  app.add_flag("--no-cache", flags.no_cache, "Neither read nor write the compile cache of run and bench");
  add_repeatable(app, "--disable-pass", flags.disabled_passes, "NAME", "Skip a pass; see 'sinter passes'");
  add_repeatable(app, "--disable-rule", flags.disabled_rules, "NAME", "Skip one rewrite rule");
  app.add_option("--passes", flags.passes, "Run these passes, in this order, in place of the usual ones")
      ->type_name("NAME[,NAME]");
  app.add_option("--max-rewrites", flags.max_rewrites, "Let only the first N rewrites happen")
      ->type_name("N");
}

CLI::App& add_model_command(CLI::App& app, Flags& flags, const char* name, const char* help,
                            const char* footer) {
  CLI::App& command = *app.add_subcommand(name, help)->footer(footer);
  command.add_option("MODEL", flags.model, "An .onnx, .sg or .sinter file, or a Hugging Face folder")
      ->type_name("")
      ->required();
  return command;
}

void add_dump_flags(CLI::App& dump, Flags& flags) {
  dump.add_option("--after", flags.after, "The graph after a pass, after 'import', or after 'all' in turn")
      ->type_name("PASS");
  dump.add_option("--diff", flags.diff, "Only what a pass changed, or what 'all' did in turn")
      ->type_name("PASS");
  dump.add_option("--focus", flags.focus, "Only the part of the graph round a node")->type_name("NODE");
  dump.add_option("--radius", flags.radius, "How many edges --focus reaches (default 2)")->type_name("N");
  dump.add_option("--explain", flags.explain, "What became of a node, and why its kernel ends where it does")
      ->type_name("NODE");
  dump.add_option("--emit", flags.emit, "report, graph, kernels, llvm, asm, cuda or ptx")->type_name("STAGE");
  dump.add_option("--kernel", flags.kernel, "Only the kernel that a run launches as number N, from 0")
      ->type_name("N");
  dump.add_flag("--profile", flags.profile, "Also run the model, and time each kernel");
  dump.add_option("--format", flags.format,
                  "text, json, dot or html (default: by the extension of -o, or text)")
      ->type_name("NAME");
  dump.add_option("-o", flags.output_file, "Write to a file. Graph text written so loads again as a MODEL")
      ->type_name("FILE");
}

void add_commands(CLI::App& app, Flags& flags) {
  CLI::App& run = add_model_command(app, flags, "run", "Run a model once", run_footer);
  run.add_option("--output-dir", flags.output_folder, "Write output_0.npy, output_1.npy, ... here")
      ->type_name("DIR");
  run.add_flag("--check-finite", flags.check_finite, "Name the first node that makes a NaN or an infinity");

  CLI::App& bench =
      add_model_command(app, flags, "bench", "Time a model's compile and its runs", bench_footer);
  bench.add_flag("--json", flags.json, "Print one JSON object");
  bench.add_flag("--profile", flags.profile, "Also time each kernel");
  bench.add_option("--trace", flags.trace_file, "Write the profile as a Chrome trace, which Perfetto opens")
      ->type_name("FILE");
  bench.add_flag("--on-device", flags.on_device, "For CUDA: keep the inputs and outputs in device memory");
  bench.add_option("--seconds", flags.seconds, "How long to time runs for (default 1)")->type_name("S");

  CLI::App& compile = add_model_command(
      app, flags, "compile", "Compile a model to a file that loads with no compiler", compile_footer);
  compile.add_option("-o", flags.output_file, "The artifact to write")->type_name("FILE.sinter")->required();

  CLI::App& dump =
      add_model_command(app, flags, "dump", "Show what the compiler makes of a model", dump_footer);
  add_dump_flags(dump, flags);

  CLI::App& verify =
      *app.add_subcommand("verify", "Check compiled code against the reference evaluator or ONNX test cases")
           ->footer(verify_footer);
  verify
      .add_option("MODEL", flags.paths,
                  "An .onnx, .sg or .sinter file, a Hugging Face folder, or each CASE_DIR")
      ->type_name("")
      ->required();
  verify.add_option("-o", flags.output_file, "Where to save a small graph that reproduces a failure")
      ->type_name("FILE");

  for (CLI::App* command : {&run, &bench, &compile, &dump, &verify}) add_common_flags(*command, flags);
  app.add_subcommand("passes", "List the passes and their rules")->footer("");
}

// For the first word that a command did not expect, if it looks like an option.
std::string suggest_option(const CLI::App& app) {
  for (const CLI::App* command : app.get_subcommands()) {
    const std::vector<std::string> words = command->remaining();
    if (words.empty() || !words.front().starts_with("--")) continue;
    std::vector<std::string> names;
    for (const CLI::Option* option : command->get_options()) names.push_back(option->get_name());
    const std::string hint = did_you_mean(words.front().substr(0, words.front().find('=')), names);
    if (!hint.empty()) return '.' + hint;
  }
  return {};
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
      throw UsageError(fmt::format("there is no command '{}'.{} Choose from: {}", argv[1],
                                   did_you_mean(argv[1], names), fmt::join(names, ", ")));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return PrintCommand{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return PrintCommand{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what() + suggest_option(app));
  }

  if (app.got_subcommand("run")) return run_command(flags);
  if (app.got_subcommand("bench")) return bench_command(flags);
  if (app.got_subcommand("compile")) return compile_command(flags);
  if (app.got_subcommand("dump")) return dump_command(flags);
  if (app.got_subcommand("verify")) return verify_command(flags);
  if (app.got_subcommand("passes")) return PassesCommand{};
  throw UsageError("give a command: run, bench, compile, dump, verify or passes");
}

}  // namespace sinter::cli
