// Loads an artifact, runs it once and prints a value. It links only the runtime, so its time from start to
// exit is a service's cold start.
#include <fmt/format.h>

#include "sinter/runtime/artifact.hpp"

namespace {

// Every input is all ones, with a batch of 1 and `length` on each other symbolic axis.
sinter::Tensor ones(const sinter::Port& input, std::int64_t length) {
  if (input.pinned) return *input.pinned;
  sinter::Extents extents;
  for (const sinter::Dim& dim : input.type.shape)
    extents.push_back(dim.is_static() ? dim.value() : extents.empty() ? 1 : length);
  sinter::Tensor values(sinter::DType::f32, extents);
  std::ranges::fill(values.mutable_data(), 1.0F);
  return values.cast(input.type.dtype);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    fmt::print(stderr, "usage: sinter_first_result FILE.sinter LENGTH THREADS\n");
    return 2;
  }
  const sinter::Executable executable = sinter::load_artifact(argv[1]);
  std::vector<sinter::Tensor> inputs;
  for (const sinter::Port& input : executable.signature().inputs)
    inputs.push_back(ones(input, std::stoll(argv[2])));
  const std::vector<sinter::Tensor> outputs =
      executable.make_context({.threads = std::stoi(argv[3])}).run(inputs);
  fmt::print("{}\n", outputs.at(0).as_double(0));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sinter_first_result: %s\n", error.what());
  return 1;
}
