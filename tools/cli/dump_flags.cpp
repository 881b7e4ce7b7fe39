// The flags of `sinter dump`, and which of them go together.
#include <fmt/format.h>

#include "sinter/graph/types/suggest.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/extension.hpp"
#include "sinter/tools/cli/flags.hpp"

namespace sinter::cli {
namespace {

// No graph is this deep.
constexpr std::int64_t largest_radius = 1'000'000'000;

// The position of `name` among `names`.
std::size_t choose(const char* flag, const std::string& name, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  const std::string hint = did_you_mean(name, names);
  throw UsageError(fmt::format("{} takes one of {}, not '{}'{}{}", flag, fmt::join(names, ", "), name,
                               hint.empty() ? "" : ".", hint));
}

Format parse_format(const Flags& flags) {
  const std::vector<std::string> names = {"text", "json", "dot", "html"};
  if (flags.format) return static_cast<Format>(choose("--format", *flags.format, names));
  for (const Format format : {Format::json, Format::dot, Format::html}) {
    if (has_extension(flags.output_file, '.' + names[static_cast<std::size_t>(format)])) return format;
  }
  return Format::text;
}

Emit parse_emit(const Flags& flags, Format format) {
  if (flags.emit) {
    return static_cast<Emit>(
        choose("--emit", *flags.emit, {"report", "graph", "kernels", "llvm", "asm", "cuda", "ptx"}));
  }
  if (flags.after || flags.diff || flags.focus || format == Format::dot) return Emit::graph;
  if (flags.kernel) return Emit::kernels;
  if (flags.explain || flags.profile || format != Format::text) return Emit::report;
  return flags.passes || has_extension(flags.output_file, ".sg") ? Emit::graph : Emit::report;
}

// Whether the pass runs as often as a number after its name says is known only once the model is.
void check_pass(const char* flag, const std::string& label, const Flags& flags) {
  std::vector<std::string> names = {"import"};
  for (const passes::PassInfo& pass : passes::list_passes()) names.push_back(pass.name);
  names.emplace_back("all");
  const std::size_t last_letter = label.find_last_not_of("0123456789");
  const bool numbered = last_letter != std::string::npos && label[last_letter] == '.' && label.back() != '.';
  const std::string name = numbered ? label.substr(0, last_letter) : label;
  choose(flag, name, names);
  if (std::ranges::count(flags.disabled_passes, name) > 0)
    throw UsageError(fmt::format("{} names '{}', which --disable-pass skips", flag, name));
  if (name == "fuse" && flags.target == "reference")
    throw UsageError("--target reference has no kernels to show");
}

// Which graph to show when no pass is named. One that is drawn, or focused on, says most with its kernels.
bool ends_in_kernels(const Flags& flags, const DumpCommand& command) {
  if (command.emit != Emit::graph || command.backend.reference) return false;
  if (flags.passes)
    return command.backend.compile.passes.pipeline.back() == "fuse" && flags.disabled_passes.empty();
  return !flags.emit && (flags.focus || command.format == Format::dot);
}

void check_view(const Flags& flags, const DumpCommand& command) {
  const auto refuse_if = [](bool wrong, const std::string& message) {
    if (wrong) throw UsageError(message);
  };
  const bool is_graph = command.emit == Emit::graph;
  const bool is_code = command.emit > Emit::graph;
  refuse_if(flags.focus == "" || flags.explain == "", "a NODE cannot be empty");
  refuse_if(flags.after && flags.diff, "give --after or --diff, not both");
  refuse_if(flags.radius && !flags.focus, "--radius needs --focus");
  for (const auto& [flag, given] :
       {std::pair{"--after", &flags.after}, {"--diff", &flags.diff}, {"--focus", &flags.focus}})
    refuse_if(*given && !is_graph, fmt::format("{} shows a graph, not {}", flag, flags.emit.value_or("")));
  refuse_if(flags.kernel && !is_code, "--kernel goes with --emit kernels, llvm, asm, cuda or ptx");
  refuse_if(flags.explain && (command.emit != Emit::report || command.format != Format::text || flags.emit),
            "--explain answers in text, and goes with no other view");
  refuse_if(is_code && command.format != Format::text,
            "generated code is text. For all of it as JSON or HTML, give --format alone");
  refuse_if(command.format == Format::dot && !is_graph, "--format dot draws a graph, not a report");
  refuse_if(command.format == Format::html && is_graph,
            "the HTML page holds every pass, so it takes no --after, --diff, --focus or --emit");
  refuse_if(flags.profile && command.emit != Emit::report,
            "--profile goes with the report, --explain, or --format json or html alone");
  refuse_if(command.backend.reference && (is_code || flags.profile),
            "--target reference has no kernels to show");
  const bool is_for_cuda = command.emit == Emit::cuda || command.emit == Emit::ptx;
  refuse_if(command.emit > Emit::kernels &&
                is_for_cuda != command.backend.compile.target.cuda_options().has_value(),
            fmt::format("--target {} has no {} to show", flags.target, flags.emit.value_or("")));
}

}  // namespace

Command dump_command(const Flags& flags) {
  DumpCommand command{.model = model_options(flags, flags.model),
                      .backend = backend_options(flags),
                      .format = parse_format(flags),
                      .after = flags.after.value_or(""),
                      .diff = flags.diff.value_or(""),
                      .focus = flags.focus.value_or(""),
                      .explain = flags.explain.value_or(""),
                      .profile = flags.profile,
                      .output_file = flags.output_file};
  command.emit = parse_emit(flags, command.format);
  if (!flags.after && !flags.diff && ends_in_kernels(flags, command)) command.after = "fuse";
  if (flags.radius)
    command.radius = static_cast<int>(std::min(parse_count("--radius", *flags.radius), largest_radius));
  if (flags.kernel) command.kernel = parse_count("--kernel", *flags.kernel);
  if (flags.after) check_pass("--after", *flags.after, flags);
  if (flags.diff) check_pass("--diff", *flags.diff, flags);
  check_view(flags, command);
  return command;
}

}  // namespace sinter::cli
