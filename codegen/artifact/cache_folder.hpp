// The compile cache's files: an artifact for each key. It needs no lock, since an entry appears by a rename,
// is never written to again, and stays readable to whoever has it open when it is removed.
#pragma once

#include <filesystem>

#include "sinter/runtime/artifact/contents.hpp"

namespace sinter::artifact {

class CacheFolder {
 public:
  // Makes the folder of entries within `parent`. Throws `io` unless it is the user's alone.
  explicit CacheFolder(const std::filesystem::path& parent);

  // Marks the entry as just used. Throws for one that is damaged.
  std::optional<Contents> find(const std::string& key) const;
  // Then removes the entries used longest ago, until the rest fit. Throws `io` if it has not been written.
  void store(const std::string& key, const Contents& contents, std::uint64_t max_bytes) const;

 private:
  std::filesystem::path entry(const std::string& key) const;
  void trim(std::uint64_t max_bytes) const;

  std::filesystem::path folder_;
};

}  // namespace sinter::artifact
