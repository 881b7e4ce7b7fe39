#include "sinter/tests/simulator/compiler/translate.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace sinter::simulator {

extern const char* const host_prelude;

namespace {

constexpr std::string_view end_of_intrinsics = "// End of intrinsics.";
constexpr std::string_view kernel_opening = "\nKERNEL(";
constexpr std::string_view shared_opening = "SHARED_ARRAY(";

// The comma-separated items of a list in parentheses. `text` starts just inside it, and is left just after
// it.
std::vector<std::string> take_list(std::string_view& text) {
  std::vector<std::string> items(1);
  for (int depth = 0; !text.empty();) {
    const char letter = text.front();
    text.remove_prefix(1);
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (depth < 0) break;
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  if (items.back().empty()) items.pop_back();
  return items;
}

// Moves `text` past the next `opening`, if there is one.
bool skip_past(std::string_view& text, std::string_view opening) {
  const std::size_t found = text.find(opening);
  if (found == std::string_view::npos) return false;
  text.remove_prefix(found + opening.size());
  return true;
}

// An expression for the bytes of shared memory that a kernel declares, with each array aligned to 16.
std::string shared_bytes(std::string_view body) {
  std::string sum = "0";
  while (skip_past(body, shared_opening)) {
    const std::vector<std::string> array = take_list(body);
    if (array.size() == 3)
      sum.insert(0, "(")
          .append(" + 15) / 16 * 16 + sizeof(")
          .append(array[0])
          .append("[")
          .append(array[2])
          .append("])");
  }
  return sum;
}

// The limits that ptxas checks, and the kernel's trampoline.
std::string trampoline(const std::string& name, std::size_t parameter_count, std::string_view body) {
  std::string text = "static_assert(" + shared_bytes(body) + " <= 48 * 1024, \"" + name +
                     " uses too much shared data\");\nstatic_assert(" + std::to_string(parameter_count) +
                     " * 8 <= 4096, \"" + name + " uses too much parameter space\");\nstatic void run_" +
                     name + "(const u64* bits) { " + name + "(";
  for (std::size_t index = 0; index < parameter_count; ++index) {
    text += (index == 0 ? "Parameter{bits[" : ", Parameter{bits[") + std::to_string(index) + "]}";
  }
  return text + "); }\n";
}

std::string table_entry(const std::string& name, std::size_t parameter_count,
                        const std::string& thread_limit) {
  return "{\"" + name + "\", run_" + name + ", Signature<decltype(" + name + ")>::pointers, " +
         std::to_string(parameter_count) + ", " + thread_limit + "},\n";
}

std::string kernel_table(std::string_view text) {
  std::string trampolines;
  std::string entries;
  while (skip_past(text, kernel_opening)) {
    const std::vector<std::string> bounds = take_list(text);
    std::string name(text.substr(0, text.find('(')));
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '\n'; });
    if (bounds.empty() || !skip_past(text, "(")) break;  // the compiler will say what is wrong
    const std::size_t parameter_count = take_list(text).size();
    trampolines += trampoline(name, parameter_count, text.substr(0, text.find(kernel_opening)));
    entries += table_entry(name, parameter_count, bounds.front());
  }
  return "\n#line 1 \"trampolines\"\n" + trampolines +
         "static const sinter::simulator::KernelEntry kernels[] = {\n" + entries +
         "{}};\nextern \"C\" __attribute__((visibility(\"default\"))) const "
         "sinter::simulator::KernelEntry* " +
         connect_symbol +
         "(const sinter::simulator::Hardware* device) { hardware = device; return kernels; }\n";
}

}  // namespace

std::string translate(std::string_view source, int architecture) {
  const std::size_t boundary = source.find(end_of_intrinsics);
  if (boundary == std::string_view::npos) {
    throw std::runtime_error("the source has no line \"" + std::string(end_of_intrinsics) + "\"");
  }
  const auto line = std::ranges::count(source.substr(0, boundary), '\n') + 1;
  const std::string_view kept = source.substr(boundary);
  return "#define __CUDA_ARCH__ " + std::to_string(architecture * 10) + "\n" + host_prelude + "\n#line " +
         std::to_string(line) + " \"kernels.cu\"\n" + std::string(kept) + kernel_table(kept);
}

}  // namespace sinter::simulator
