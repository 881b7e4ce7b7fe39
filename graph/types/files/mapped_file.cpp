#include "sinter/graph/types/files/mapped_file.hpp"

#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

// The most that a copy keeps resident twice. It is a whole number of pages on every system.
constexpr std::size_t release_step = std::size_t{2} << 20;

// Gives the cause of a failure, or nothing.
std::string map_whole(int descriptor, std::string_view& text) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return std::generic_category().message(errno);
  if (S_ISDIR(status.st_mode)) return "it is a directory";
  if (!S_ISREG(status.st_mode)) return "it is not a regular file";
  if (status.st_size == 0) return {};
  const void* pages = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) return std::generic_category().message(errno);
  text = {static_cast<const char*>(pages), static_cast<std::size_t>(status.st_size)};
  return {};
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const std::string cause =
      descriptor < 0 ? std::generic_category().message(errno) : map_whole(descriptor, text_);
  if (descriptor >= 0) close(descriptor);
  if (!cause.empty()) fail(ErrorCode::io, "cannot read {}: {}", path.string(), cause);
}

MappedFile::~MappedFile() {
  if (!text_.empty()) munmap(const_cast<char*>(text_.data()), text_.size());
}

void MappedFile::copy_out(std::string_view part, std::byte* destination) const {
  while (!part.empty()) {
    const std::size_t offset = part.data() - text_.data();
    const std::size_t block = offset - offset % release_step;
    const std::size_t block_size = std::min(release_step, text_.size() - block);
    const std::size_t length = std::min(part.size(), block + block_size - offset);
    std::memcpy(destination, part.data(), length);
    madvise(const_cast<char*>(text_.data()) + block, block_size, MADV_DONTNEED);  // only a hint
    destination += length;
    part.remove_prefix(length);
  }
}

}  // namespace sinter
