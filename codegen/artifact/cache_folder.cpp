#include "sinter/codegen/artifact/cache_folder.hpp"

#include <chrono>

#include <sys/stat.h>
#include <unistd.h>

#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/file.hpp"

namespace sinter::artifact {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

constexpr std::string_view entry_extension = ".entry";
// No write stands still for so long, so a temporary file of this age is one whose writer was killed.
constexpr std::chrono::minutes abandoned_after(10);

struct CachedFile {
  fs::file_time_type used;
  std::uint64_t size = 0;
  fs::path path;
  bool is_temporary = false;
};

// Only what the cache itself has written. Another process may remove any of it meanwhile.
std::vector<CachedFile> list_files(const fs::path& folder) {
  std::vector<CachedFile> files;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    const std::string name = next->path().filename();
    const bool is_temporary = name.starts_with(".sinter-") && name.ends_with(".tmp");
    if (!is_temporary && !name.ends_with(entry_extension)) continue;
    std::error_code no_time;
    std::error_code no_size;
    CachedFile file{next->last_write_time(no_time), next->file_size(no_size), next->path(), is_temporary};
    if (!no_time && !no_size) files.push_back(std::move(file));
  }
  return files;
}

// The kernel's own stamp on a new file is too coarse to put two entries in order.
void mark_used(const fs::path& path) {
  std::error_code ignored;  // a folder that cannot be written is never trimmed either
  fs::last_write_time(path, Clock::now(), ignored);
}

}  // namespace

CacheFolder::CacheFolder(const fs::path& parent) : folder_(parent / "compiled") {
  if (parent.empty()) fail(ErrorCode::io, "it has no folder. Set SINTER_CACHE_DIR or HOME");
  std::error_code error;
  fs::create_directories(parent, error);
  struct stat status{};
  if (!error &&
      ((mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder_.c_str(), &status) != 0))
    error.assign(errno, std::generic_category());
  if (error) fail(ErrorCode::io, "cannot make {}: {}", folder_.string(), error.message());
  // Whoever can write an entry can run code as the user, and whoever can read one has the weights.
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    fail(ErrorCode::io, "{} is not a folder that only this user can open", folder_.string());
}

fs::path CacheFolder::entry(const std::string& key) const { return (folder_ / key).concat(entry_extension); }

std::optional<Contents> CacheFolder::find(const std::string& key) const {
  std::error_code ignored;
  if (!fs::exists(entry(key), ignored)) return std::nullopt;
  mark_used(entry(key));
  return read_contents(entry(key));
}

// An entry is not flushed to the disk: if the power fails, its checksum has it rebuilt.
void CacheFolder::store(const std::string& key, const Contents& contents, std::uint64_t max_bytes) const {
  const FileBytes file(contents);
  const bool fits = file.size() <= max_bytes;
  trim(fits ? max_bytes - file.size() : max_bytes);
  if (!fits) fail(ErrorCode::io, "its {} bytes are over the cache's limit of {}", file.size(), max_bytes);
  write_file(entry(key), file.pieces());
  mark_used(entry(key));
  trim(max_bytes);  // others may have written too
}

void CacheFolder::trim(std::uint64_t max_bytes) const {
  std::vector<CachedFile> files = list_files(folder_);
  std::ranges::sort(files, std::greater(), &CachedFile::used);
  std::uint64_t total = 0;
  for (const CachedFile& file : files) {
    const bool abandoned = file.is_temporary && Clock::now() - file.used > abandoned_after;
    if (!abandoned) total += file.size;
    std::error_code ignored;
    if (abandoned || total > max_bytes) fs::remove(file.path, ignored);
  }
}

}  // namespace sinter::artifact
