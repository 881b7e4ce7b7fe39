#include "sinter/runtime/cuda/shared_library.hpp"

#include <cstdlib>

#include <dlfcn.h>

#include "sinter/graph/types/format.hpp"

namespace sinter::cuda {

std::vector<std::string> toolkit_files(std::string_view name, std::initializer_list<const char*> versions) {
  std::vector<std::string> files;
  for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
    for (const char* version : versions) files.push_back(fmt::format("{}{}.{}", folder, name, version));
  }
  return files;
}

// NOLINTBEGIN(concurrency-mt-unsafe): Sinter never changes the environment, and dlerror is kept by thread
bool SharedLibrary::is_chosen(const char* variable) {
  const char* file = std::getenv(variable);
  return file != nullptr && *file != '\0';
}

SharedLibrary::SharedLibrary(std::string title, const char* variable, std::vector<std::string> files,
                             std::string remedy)
    : title_(std::move(title)), remedy_(std::move(remedy)) {
  if (is_chosen(variable)) {
    files = {std::getenv(variable)};
    remedy_ = fmt::format("Correct or unset {}", variable);
  }
  std::string first_failure;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* failure = dlerror();
    if (first_failure.empty()) first_failure = failure != nullptr ? failure : file;
  }
  fail(ErrorCode::unsupported, "cannot load {} ({}). {}", title_, first_failure, remedy_);
}
// NOLINTEND(concurrency-mt-unsafe)

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    fail(ErrorCode::unsupported, "{} is not {}, or is too old: it lacks {}. {}", file_, title_, symbol,
         remedy_);
  }
  return address;
}

}  // namespace sinter::cuda
