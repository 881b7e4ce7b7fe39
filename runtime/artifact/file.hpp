// An artifact's contents to and from a file.
#pragma once

#include <filesystem>

#include "sinter/runtime/artifact/contents.hpp"
#include "sinter/runtime/artifact/encoding.hpp"

namespace sinter::artifact {

// The bytes of a file. They are not copied out of the contents, which must outlive this.
class FileBytes {
 public:
  explicit FileBytes(const Contents& contents);
  FileBytes(const FileBytes&) = delete;
  FileBytes& operator=(const FileBytes&) = delete;

  std::span<const std::string_view> pieces() const { return pieces_; }
  std::uint64_t size() const { return size_; }

 private:
  Encoder header_;
  Encoder index_;
  std::vector<std::string_view> pieces_;
  std::uint64_t size_ = 0;
};

// Whole or not at all, even if the power fails. Throws `io`.
void write_contents(const std::filesystem::path& path, const Contents& contents);

// Maps the file and checks every byte. Throws `io`, `invalid_file`, or `unsupported` for a newer format.
Contents read_contents(const std::filesystem::path& path);

}  // namespace sinter::artifact
