// What a terminal gets, and a file does not: colour and progress.
#include <doctest/doctest.h>

#include "sinter/tests/support/changed_variable.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

struct Terminal : Workspace {
  Terminal() { write("m.sg", "x = input f32[4]; one = mul x 1; y = exp one; return y"); }

  std::string shown(const std::string& arguments) const { return sinter(arguments, Sink::terminal).out; }

  const ChangedVariable kind{"TERM", "xterm"};
  const ChangedVariable colour{"NO_COLOR", ""};
};

TEST_CASE_FIXTURE(Terminal, "colour is for a terminal only, and never under NO_COLOR") {
  check_contains(shown("dump m.sg --diff simplify"), {"\x1b[31m- %"});
  check_contains(shown("dump missing.sg"), {"\x1b[31merror"});
  const Outcome in_files = succeeds("dump m.sg --diff simplify");
  check_lacks(in_files.out + sinter("dump missing.sg").err, {"\x1b"});
  const ChangedVariable refusal("NO_COLOR", "1");
  const std::string plain = shown("dump m.sg --diff simplify") + shown("dump missing.sg");
  check_contains(plain, {"- %", "error"});
  check_lacks(plain, {"\x1b[0m"});
}

TEST_CASE_FIXTURE(Terminal, "long work shows its progress on a terminal, and erases it") {
  write("m.sg", "x = input f32[4096]; y = exp x; return y");
  const std::string long_work = "bench m.sg --target reference --seconds 1";
  check_contains(shown(long_work), {"\rsinter: ", " s: ", "\r\x1b[Kcompile"});
  check_lacks(succeeds(long_work).err, {"\r"});
}

}  // namespace
}  // namespace sinter::test
