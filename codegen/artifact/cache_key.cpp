#include "sinter/codegen/artifact/cache_key.hpp"

#include <cstring>

#include <link.h>
#include <sys/stat.h>

#include "sinter/codegen/artifact/build.hpp"
#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/generate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/artifact/checksum.hpp"
#include "sinter/runtime/artifact/encoding.hpp"

namespace sinter::artifact {
namespace {

// The hash of its contents that the linker left in a program or a library, or nothing.
std::string find_build_id(const dl_phdr_info& module) {
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const std::int64_t alignment = segment.p_align == 8 ? 8 : 4;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    const std::string_view notes(reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr),
                                 segment.p_memsz);
    for (std::size_t start = 0; start + sizeof(Elf64_Nhdr) <= notes.size();) {
      Elf64_Nhdr note{};
      std::memcpy(&note, &notes[start], sizeof note);
      const std::size_t value = round_up(start + sizeof note + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID && notes.substr(start + sizeof note).starts_with("GNU") &&
          value <= notes.size())
        return std::string(notes.substr(value, note.n_descsz));
      start = round_up(value + note.n_descsz, alignment);
    }
  }
  return {};
}

std::string describe_file(const dl_phdr_info& module) {
  struct stat status{};
  if (stat(*module.dlpi_name == '\0' ? "/proc/self/exe" : module.dlpi_name, &status) != 0) return {};
  return fmt::format("{} {} {} {}.{}", module.dlpi_name, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

// What tells this build of the program or library that holds `code` from any other, or nothing.
std::string identify_build(const void* code) {
  struct Search {
    std::uintptr_t address;
    std::optional<dl_phdr_info> module;
  } search{reinterpret_cast<std::uintptr_t>(code)};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        auto& [address, found] = *static_cast<Search*>(data);
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz)
            found = *module;
        }
        return found ? 1 : 0;
      },
      &search);
  if (!search.module) return {};
  const std::string id = find_build_id(*search.module);
  return id.empty() ? describe_file(*search.module) : id;
}

// The structured bindings here name every option, so that a new one cannot be forgotten.

bool put_passes(Encoder& key, const PassOptions& options) {
  const auto& [fast_math, weights, precision, pipeline, disabled_passes, disabled_rules, backward_fusion,
               max_rewrites, verify, after_pass] = options;
  const auto& [fuses_backward, backward_rules, min_elements] = backward_fusion;
  key.put(fast_math);
  key.put(static_cast<int>(weights));
  key.put(static_cast<int>(precision));
  key.put(pipeline);
  key.put(std::vector(disabled_passes.begin(), disabled_passes.end()));
  key.put(std::vector(disabled_rules.begin(), disabled_rules.end()));
  key.put(max_rewrites);
  key.put(verify);
  key.put(fuses_backward);
  key.put(min_elements.size());
  for (const auto& [rule, elements] : min_elements) {
    key.put(rule);
    key.put(elements);
  }
  return !after_pass && backward_rules.empty();
}

std::string describe_target(const Target& target) {
  if (target.cuda_options()) {
    const auto& [device, architecture, tf32, cublas] = *target.cuda_options();
    return fmt::format("sm_{} {} {}", architecture, tf32, cublas);
  }
  const cpu::Machine machine = cpu::describe_machine(target.isa());
  return fmt::format("{} {} {} {}", to_string(machine.isa), machine.l1_bytes, machine.l2_bytes,
                     cpu::describe_host());
}

}  // namespace

std::optional<std::string> cache_key(const ir::Graph& graph, const CompileOptions& options) {
  const auto& [target, passes, fold_state, savable] = options;  // the graph shows what has been folded
  Encoder key;
  if (find_host_call(graph) != nullptr || !put_passes(key, passes)) return std::nullopt;
  key.put(savable);
  key.put(describe_target(resolve(target)));

  // The compiler and the runtime may be libraries of their own.
  std::vector<const void*> code = {reinterpret_cast<const void*>(&put_passes),
                                   reinterpret_cast<const void*>(&digest)};
  if (target.cuda_options()) code.push_back(cuda::nvrtc_address());
  for (const void* address : code) {
    const std::string build = identify_build(address);
    if (build.empty()) return std::nullopt;
    key.put(build);
  }
  key.put(
      text::print(graph, {.sink = [](const Tensor& tensor) { return digest(SharedBytes(tensor).text()); }}));
  return digest(key.bytes());
}

}  // namespace sinter::artifact
