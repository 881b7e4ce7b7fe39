// The flags as they were typed, and the commands that they amount to.
#pragma once

#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

struct Flags {
  std::string model;
  std::vector<std::string> paths, inputs, dims, outputs, gradients, disabled_passes, disabled_rules;
  std::string target, isa, architecture, output_folder, output_file, trace_file;
  std::optional<std::string> passes, max_rewrites;
  std::optional<std::string> after, diff, focus, radius, explain, emit, kernel, format;
  int threads = 0;
  double seconds = BenchCommand().seconds;
  std::string weights, precision;
  bool fast_math = false, tf32 = false, no_cublas = false, json = false, profile = false, on_device = false;
  bool check_finite = false, no_cache = false;
};

// All of these throw UsageError.

Command run_command(const Flags& flags);
Command bench_command(const Flags& flags);
Command compile_command(const Flags& flags);
Command dump_command(const Flags& flags);
Command verify_command(const Flags& flags);

ModelOptions model_options(const Flags& flags, const std::string& path);
BackendOptions backend_options(const Flags& flags);
// The value of a flag that takes a whole number.
std::int64_t parse_count(const char* flag, const std::string& text);

}  // namespace sinter::cli
