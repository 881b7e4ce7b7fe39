// A file's bytes, mapped read-only.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace sinter {

class MappedFile {
 public:
  // Throws `io`, with the path and the cause, unless `path` is a regular file that can be read.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(text_)); }
  std::string_view text() const { return text_; }

  // Copies `part`, which lies within `text()`, and releases its pages on the way, so that the file and the
  // copy are never both resident. The file's bytes stay readable.
  void copy_out(std::string_view part, std::byte* destination) const;

 private:
  std::string_view text_;
};

}  // namespace sinter
