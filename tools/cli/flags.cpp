#include "sinter/tools/cli/flags.hpp"

#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/extension.hpp"

namespace sinter::cli {
namespace {

constexpr double most_seconds = 24 * 60 * 60;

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

bool emits_cuda(const Flags& flags) { return flags.emit == "cuda" || flags.emit == "ptx"; }

Target cuda_target(const Flags& flags) {
  if (!flags.isa.empty()) throw UsageError("--isa is for the CPU. For CUDA, use --arch");
  if (flags.architecture.empty()) return Target::cuda({.tf32 = flags.tf32, .cublas = !flags.no_cublas});
  const std::optional<std::int64_t> number =
      flags.architecture.starts_with("sm_") ? parse_size(flags.architecture.substr(3)) : std::nullopt;
  if (!number || *number < 10 || *number > 999)
    throw UsageError(fmt::format("--arch takes sm_NN, such as sm_80, not '{}'", flags.architecture));
  return Target::cuda(
      {.architecture = static_cast<int>(*number), .tf32 = flags.tf32, .cublas = !flags.no_cublas});
}

Target parse_target(const Flags& flags) {
  if (flags.target == "cuda" || (flags.target.empty() && emits_cuda(flags))) return cuda_target(flags);
  if (!flags.target.empty() && flags.target != "cpu" && flags.target != "reference") {
    throw UsageError(fmt::format("--target takes cuda, cpu or reference, not '{}'", flags.target));
  }
  if (!flags.architecture.empty()) throw UsageError("--arch needs --target cuda");
  if (flags.tf32) throw UsageError("--tf32 needs --target cuda");
  if (flags.no_cublas) throw UsageError("--no-cublas needs --target cuda");
  if (flags.on_device) throw UsageError("--on-device needs --target cuda");
  const std::optional<Isa> isa =
      flags.isa.empty() || flags.isa == "native" ? Isa::native : parse_isa(flags.isa);
  if (!isa)
    throw UsageError(fmt::format("--isa takes native, avx512, avx2, sse or neon, not '{}'", flags.isa));
  return Target::cpu(*isa);
}

std::vector<std::string> split_names(const char* flag, const std::string& list) {
  std::vector<std::string> names;
  for (std::size_t start = 0; start <= list.size(); start += names.back().size() + 1) {
    names.push_back(list.substr(start, list.find(',', start) - start));
    if (names.back().empty()) throw UsageError(fmt::format("{} takes NAME[,NAME], not '{}'", flag, list));
  }
  return names;
}

std::vector<std::string> gradient_names(const Flags& flags) {
  std::vector<std::string> names;
  for (const std::string& list : flags.gradients) {
    for (std::string& name : split_names("--grad", list)) {
      if (std::ranges::count(names, name) > 0) throw UsageError(fmt::format("--grad gives '{}' twice", name));
      names.push_back(std::move(name));
    }
  }
  return names;
}

WeightFormat parse_weights(const std::string& name) {
  if (name.empty()) return WeightFormat::unchanged;
  if (name == "f16") return WeightFormat::f16;
  if (name == "bf16") return WeightFormat::bf16;
  if (name == "int8") return WeightFormat::int8;
  throw UsageError(fmt::format("--weights takes f16, bf16 or int8, not '{}'", name));
}

ProductPrecision parse_precision(const std::string& name) {
  if (name.empty()) return ProductPrecision::full;
  if (name == "bf16") return ProductPrecision::bf16;
  throw UsageError(fmt::format("--precision takes bf16, not '{}'", name));
}

bool changes_code(const Flags& flags) {
  return !flags.isa.empty() || !flags.architecture.empty() || flags.tf32 || flags.no_cublas ||
         flags.fast_math || !flags.weights.empty() || !flags.precision.empty() || flags.passes ||
         flags.max_rewrites || !flags.disabled_passes.empty() || !flags.disabled_rules.empty();
}

}  // namespace

std::int64_t parse_count(const char* flag, const std::string& text) {
  const std::optional<std::int64_t> count = parse_size(text);
  if (!count) throw UsageError(fmt::format("{} takes a whole number from 0 up, not '{}'", flag, text));
  return *count;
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

BackendOptions backend_options(const Flags& flags) {
  const Target target = parse_target(flags);
  PassOptions passes{.fast_math = flags.fast_math,
                     .weights = parse_weights(flags.weights),
                     .precision = parse_precision(flags.precision),
                     .disabled_passes = {flags.disabled_passes.begin(), flags.disabled_passes.end()},
                     .disabled_rules = {flags.disabled_rules.begin(), flags.disabled_rules.end()}};
  if (flags.passes) passes.pipeline = split_names("--passes", *flags.passes);
  if (flags.max_rewrites) passes.max_rewrites = parse_count("--max-rewrites", *flags.max_rewrites);
  try {
    passes::check_names(passes);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return {.reference = flags.target == "reference",
          .compile = {.target = target, .passes = passes},
          .context = {.threads = flags.threads},
          .use_cache = !flags.no_cache,
          .names_target = !flags.target.empty(),
          .changes_code = changes_code(flags)};
}

Command run_command(const Flags& flags) {
  return RunCommand{model_options(flags, flags.model), backend_options(flags), flags.output_folder,
                    flags.check_finite};
}

Command bench_command(const Flags& flags) {
  if (std::isnan(flags.seconds) || flags.seconds < 0 || flags.seconds > most_seconds) {
    throw UsageError(
        fmt::format("--seconds takes a number from 0 to {}, not {}", most_seconds, flags.seconds));
  }
  const bool profile = flags.profile || !flags.trace_file.empty();
  if (profile && flags.target == "reference") {
    throw UsageError("--profile times kernels, and --target reference has none");
  }
  return BenchCommand{model_options(flags, flags.model),
                      backend_options(flags),
                      flags.seconds,
                      flags.json,
                      profile,
                      flags.on_device,
                      flags.trace_file};
}

Command compile_command(const Flags& flags) {
  if (flags.target == "reference") throw UsageError("--target reference makes no code to save");
  if (!has_extension(flags.output_file, ".sinter"))
    throw UsageError(fmt::format("-o takes a name that ends in .sinter, not '{}'", flags.output_file));
  CompileCommand command{.model = model_options(flags, flags.model), .output_file = flags.output_file};
  const bool cuda = flags.target == "cuda";
  Flags one = flags;
  std::string& listed = cuda ? one.architecture : one.isa;
  for (const std::string& name :
       listed.empty() ? std::vector<std::string>(1) : split_names(cuda ? "--arch" : "--isa", listed)) {
    listed = name;
    const CompileOptions options = backend_options(one).compile;
    command.targets.push_back(options.target);
    command.passes = options.passes;
  }
  return command;
}

Command verify_command(const Flags& flags) {
  std::error_code ignored;  // whatever is wrong with the path is reported when it is opened
  const auto is_model = [&](const std::filesystem::path& path) {
    return !std::filesystem::is_directory(path, ignored) ||
           std::filesystem::exists(path / "config.json", ignored);
  };
  if (flags.paths.size() == 1 && is_model(flags.paths.front())) {
    return VerifyModelCommand{model_options(flags, flags.paths.front()), backend_options(flags),
                              flags.output_file};
  }
  if (!flags.inputs.empty() || !flags.dims.empty() || !flags.outputs.empty()) {
    throw UsageError("--input, --dim and --output apply to one MODEL; a test case brings its own");
  }
  if (!flags.gradients.empty()) throw UsageError("--grad applies to one MODEL; a test case has no gradients");
  if (!flags.output_file.empty())
    throw UsageError("-o applies to one MODEL; a test case is its own reproducer");
  return VerifyCasesCommand{{flags.paths.begin(), flags.paths.end()}, backend_options(flags)};
}

}  // namespace sinter::cli
