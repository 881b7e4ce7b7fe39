// Tells debuggers and profilers the names of kernels, which lie in no file that they could read.
#pragma once

#include <memory>
#include <string>

namespace sinter::cpu {

// One kernel's object file, known to gdb for as long as this lives.
class DebugSymbols {
 public:
  // The object's only function has been loaded at `address`.
  DebugSymbols(std::string object, std::uint64_t address);
  DebugSymbols(const DebugSymbols&) = delete;
  DebugSymbols& operator=(const DebugSymbols&) = delete;
  ~DebugSymbols();

  // Of the function, in bytes.
  std::uint64_t size() const { return size_; }

 private:
  struct Entry;

  std::string object_;
  std::uint64_t size_ = 0;
  std::unique_ptr<Entry> entry_;
};

// Whether SINTER_PERF_MAP asks for names in `perf`.
bool wants_perf_map();
// Appends a line to /tmp/perf-PID.map, where `perf report` looks.
void add_to_perf_map(std::uint64_t address, std::uint64_t size, std::string_view name);

}  // namespace sinter::cpu
