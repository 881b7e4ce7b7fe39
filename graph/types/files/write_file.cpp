#include "sinter/graph/types/files/write_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

struct Contents {
  std::span<const std::string_view> pieces;
  bool durable = false;
};

// As many as Linux follows.
constexpr int most_links = 40;

// These give an errno value, or 0.

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes.remove_prefix(written);
  }
  return 0;
}

int write_and_close(int descriptor, Contents contents) {
  if (descriptor < 0) return errno;
  int error = 0;
  for (const std::string_view piece : contents.pieces) {
    if (error == 0) error = write_all(descriptor, piece);
  }
  // EINVAL is the answer of a pipe, a device or a file system that has nothing to flush.
  if (error == 0 && contents.durable && fsync(descriptor) != 0 && errno != EINVAL) error = errno;
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

// The new file is in place by now, so a failure here is not the write's.
void flush_folder_of(const std::filesystem::path& path) {
  write_and_close(open((path.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC), {.durable = true});
}

int replace(const std::filesystem::path& path, Contents contents, std::optional<mode_t> old_mode) {
  for (int attempt = 0;; ++attempt) {
    const std::filesystem::path temporary =
        path.parent_path() / fmt::format(".sinter-{}-{}.tmp", getpid(), attempt);
    const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return errno;
    if (old_mode) fchmod(descriptor, *old_mode);  // some file systems have no modes
    int error = write_and_close(descriptor, contents);
    if (error == 0 && rename(temporary.c_str(), path.c_str()) != 0) error = errno;
    if (error != 0) unlink(temporary.c_str());
    if (error == 0 && contents.durable) flush_folder_of(path);
    return error;
  }
}

int write_to(std::filesystem::path path, Contents contents) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode))
    return write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), contents);
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link)
      return replace(path, contents, exists ? std::optional(status.st_mode & 0777) : std::nullopt);
    path = path.parent_path() / target;
  }
  return ELOOP;
}

void write_or_throw(const std::filesystem::path& path, Contents contents) {
  if (const int error = write_to(path, contents); error != 0)
    fail(ErrorCode::io, "cannot write {}: {}", path.string(), std::generic_category().message(error));
}

}  // namespace

void write_file(const std::filesystem::path& path, std::string_view contents) {
  write_or_throw(path, {std::span(&contents, 1)});
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces) {
  write_or_throw(path, {pieces});
}

void write_file(const std::filesystem::path& path, std::span<const std::string_view> pieces) {
  write_or_throw(path, {pieces});
}

void write_file_durably(const std::filesystem::path& path, std::span<const std::string_view> pieces) {
  write_or_throw(path, {pieces, /*durable=*/true});
}

}  // namespace sinter
