// libFuzzer's entry points. `--parser=NAME` chooses the parser; libFuzzer leaves such a flag alone.
#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "sinter/tests/fuzz/parsers.hpp"

namespace {

const sinter::test::Parser* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer declares these
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::span<char*> words(*arguments, *count);
  for (const sinter::test::Parser& parser : sinter::test::all_parsers()) {
    if (std::ranges::count(words, "--parser=" + std::string(parser.name)) > 0) chosen = &parser;
  }
  if (chosen == nullptr) throw std::invalid_argument("--parser=NAME names no parser");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sinter::test::accepts(*chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
