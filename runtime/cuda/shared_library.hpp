// One of NVIDIA's libraries, found when it is first needed, so that a program starts without it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sinter::cuda {

// Each version of one of the toolkit's libraries: on the library path, and then where the toolkit installs
// it.
std::vector<std::string> toolkit_files(std::string_view name, std::initializer_list<const char*> versions);

// Stays loaded until the process ends: these libraries own threads and exit handlers.
class SharedLibrary {
 public:
  // Opens the file that the environment variable names, or else the first of `files` that loads. Throws
  // `unsupported`, with `title` and `remedy`.
  SharedLibrary(std::string title, const char* variable, std::vector<std::string> files, std::string remedy);

  // Whether the environment variable names a file.
  static bool is_chosen(const char* variable);

  // Throws `unsupported` if the library lacks it.
  template <typename Function>
  void find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  std::string title_;
  std::string remedy_;
  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace sinter::cuda
