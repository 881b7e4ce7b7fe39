// Telling a file's kind from its name.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace sinter::cli {

// `extension` is in lower case, with its dot. The path's may be in any case.
inline bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension,
                            [](unsigned char given, char wanted) { return std::tolower(given) == wanted; });
}

}  // namespace sinter::cli
