// Bytes at a path, for the parsers that read only files.
#pragma once

#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "sinter/graph/types/error.hpp"

namespace sinter::test {

// A process has one at a time.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view bytes = {}) {
    if (!(std::ofstream(path_, std::ios::binary) << bytes << std::flush))
      throw Error(ErrorCode::internal, "cannot write " + path_.string());
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("sinter-fuzz-" + std::to_string(getpid()));
};

}  // namespace sinter::test
