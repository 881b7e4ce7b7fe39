// Runs the commands in the ```console blocks of docs/cli.md, and looks for the lines that follow each.
#include <fstream>

#include <doctest/doctest.h>

#include "sinter/tests/support/skip.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

// Moves `text` past the next line that matches. In the pattern, "..." stands for anything within a line.
bool skip_to(std::string_view& text, std::string_view pattern) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    for (std::string_view rest = pattern;;) {
      const std::size_t gap = rest.find("...");
      const bool is_first = rest.size() == pattern.size();
      if (gap == std::string_view::npos && (is_first ? line == rest : line.ends_with(rest))) return true;
      const std::size_t at = line.find(rest.substr(0, gap));
      if (gap == std::string_view::npos || at == std::string_view::npos || (is_first && at != 0)) break;
      line.remove_prefix(at + gap);
      rest.remove_prefix(gap + 3);
    }
  }
  return false;
}

TEST_CASE_FIXTURE(Workspace, "the walk-through prints what the manual says") {
  if (!SINTER_WITH_LLVM) skip_suite("it needs the CPU back end");
  std::filesystem::create_directory_symlink(std::filesystem::absolute("examples"), path("examples"));
  constexpr std::string_view prompt = "$ sinter ";
  std::ifstream manual("docs/cli.md");
  int commands = 0;
  bool in_block = false;
  std::string output;
  std::string_view unread;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with(prompt)) {
      unread = output = succeeds(line.substr(prompt.size())).out;
      ++commands;
    } else if (in_block && !line.empty() && line != "...") {
      REQUIRE_MESSAGE(skip_to(unread, line), "no '", line, "' in its place in:\n", output);
    }
  }
  CHECK(commands >= 4);
}

}  // namespace
}  // namespace sinter::test
