// gdb's JIT interface is a list of object files in memory. ORC has a plug-in that adds to it, but that never
// takes an entry out again, and a service compiles and drops models for as long as it runs.
#include "sinter/codegen/cpu/llvm/symbols.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <llvm/Object/ELF.h>
#include <unistd.h>

#include "sinter/graph/types/format.hpp"

// LLVM defines these, and gdb sets a breakpoint in the function.
extern "C" {
extern jit_descriptor __jit_debug_descriptor;
void __jit_debug_register_code();  // NOLINT(readability-identifier-naming)
}

namespace sinter::cpu {
namespace {

std::mutex list_mutex;

void tell_debugger(jit_actions_t action, jit_code_entry* entry) {
  __jit_debug_descriptor.action_flag = action;
  __jit_debug_descriptor.relevant_entry = entry;
  __jit_debug_register_code();
}

// Writes the address into the header of the section of code, and returns that section's size.
std::uint64_t place_code(std::string& object, std::uint64_t address) {
  using Elf = llvm::object::ELF64LEFile;
  const Elf file = llvm::cantFail(Elf::create(object));
  for (const Elf::Elf_Shdr& section : llvm::cantFail(file.sections())) {
    if ((section.sh_flags & llvm::ELF::SHF_EXECINSTR) == 0 || section.sh_size == 0) continue;
    std::memcpy(&object[reinterpret_cast<const char*>(&section.sh_addr) - object.data()], &address,
                sizeof address);
    return section.sh_size;
  }
  fail(ErrorCode::internal, "a kernel's object file has no code");
}

}  // namespace

struct DebugSymbols::Entry : jit_code_entry {};

DebugSymbols::DebugSymbols(std::string object, std::uint64_t address)
    : object_(std::move(object)), size_(place_code(object_, address)), entry_(std::make_unique<Entry>()) {
  entry_->symfile_addr = object_.data();
  entry_->symfile_size = object_.size();
  const std::lock_guard lock(list_mutex);
  entry_->next_entry = std::exchange(__jit_debug_descriptor.first_entry, entry_.get());
  if (entry_->next_entry != nullptr) entry_->next_entry->prev_entry = entry_.get();
  tell_debugger(JIT_REGISTER_FN, entry_.get());
}

DebugSymbols::~DebugSymbols() {
  const std::lock_guard lock(list_mutex);
  jit_code_entry* const before = entry_->prev_entry;
  jit_code_entry* const after = entry_->next_entry;
  (before != nullptr ? before->next_entry : __jit_debug_descriptor.first_entry) = after;
  if (after != nullptr) after->prev_entry = before;
  tell_debugger(JIT_UNREGISTER_FN, entry_.get());
}

bool wants_perf_map() {
  const char* value = std::getenv("SINTER_PERF_MAP");  // NOLINT(concurrency-mt-unsafe): nothing here sets one
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

void add_to_perf_map(std::uint64_t address, std::uint64_t size, std::string_view name) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const std::string line = fmt::format("{:x} {:x} {}\n", address, size, name);
  // Anyone may have put a link at that name.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  const bool written = file != -1 && write(file, line.data(), line.size()) == std::ssize(line);
  const int cause = errno;
  if (file != -1) close(file);
  if (!written) {
    fail(ErrorCode::io, "cannot write '{}' for SINTER_PERF_MAP: {}", path,
         std::generic_category().message(cause));
  }
}

}  // namespace sinter::cpu
