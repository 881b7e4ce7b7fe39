// What gdb and perf are told of kernels, read back as they read it.
#include <cstring>
#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>
#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include "sinter/codegen/generate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/tests/support/changed_variable.hpp"

// As gdb's manual lays them out.
struct DebuggerEntry {
  const DebuggerEntry* next;
  const DebuggerEntry* previous;
  const char* object;
  std::uint64_t size;
};
struct DebuggerList {
  std::uint32_t version;
  std::uint32_t action;
  const DebuggerEntry* relevant;
  const DebuggerEntry* first;
};
extern "C" DebuggerList __jit_debug_descriptor;

namespace sinter::test {
namespace {

using Addresses = std::vector<std::uint64_t>;

Program one_kernel() {
  const ir::Graph graph = text::parse(R"(x = input f32[n]; y = exp x @from="two\x0alines"; return y)");
  return generate_code(lower_for(fusion::fuse(graph, {}), Target::cpu()), Target::cpu());
}

std::uint64_t address_of(const Program& program) {
  return reinterpret_cast<std::uint64_t>(program.kernels.at(0));
}

Addresses known_to_debugger() {
  Addresses addresses;
  for (const DebuggerEntry* entry = __jit_debug_descriptor.first; entry != nullptr; entry = entry->next) {
    CHECK(std::string_view(entry->object, entry->size).find("sinter_kernel_0") != std::string_view::npos);
    Elf64_Ehdr file;
    std::memcpy(&file, entry->object, sizeof file);
    for (std::size_t i = 0; i < file.e_shnum; ++i) {
      Elf64_Shdr section;
      std::memcpy(&section, entry->object + file.e_shoff + i * sizeof section, sizeof section);
      if ((section.sh_flags & SHF_EXECINSTR) != 0) addresses.push_back(section.sh_addr);
    }
  }
  return addresses;
}

TEST_CASE("a debugger knows a kernel's address for as long as the kernel lives") {
  std::array<std::optional<Program>, 3> programs = {one_kernel(), one_kernel(), one_kernel()};
  programs[1].reset();
  CHECK(known_to_debugger() == Addresses{address_of(*programs[2]), address_of(*programs[0])});
  programs[2].reset();
  CHECK(known_to_debugger() == Addresses{address_of(*programs[0])});
  programs[0].reset();
  CHECK(known_to_debugger().empty());
}

TEST_CASE("perf gets a line for each kernel, but only if that is asked for") {
  const std::filesystem::path map = fmt::format("/tmp/perf-{}.map", getpid());
  std::filesystem::remove(map);
  one_kernel();
  CHECK_FALSE(std::filesystem::exists(map));

  const ChangedVariable asked("SINTER_PERF_MAP", "1");
  const Program program = one_kernel();
  std::ifstream lines(map);
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::string name;
  std::getline(lines >> std::hex >> address >> size >> std::ws, name);
  std::filesystem::remove(map);
  CHECK(address == address_of(program));
  CHECK(size > 0);
  CHECK(name == R"(sinter_kernel_0 pointwise [n] "two\x0alines")");
}

}  // namespace
}  // namespace sinter::test
