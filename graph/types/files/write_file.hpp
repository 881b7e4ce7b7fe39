// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <span>
#include <string_view>

namespace sinter {

// Writes a temporary file beside `path` and renames it, so a failure leaves what was there before. A symbolic
// link is followed; a device or a pipe is written directly. Throws `io`, with the path and the cause.
void write_file(const std::filesystem::path& path, std::string_view contents);
// The same for contents that lie in several pieces.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces);
void write_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);
// The same, but it waits for the disk, so that a loss of power too leaves either the old file or the new one.
void write_file_durably(const std::filesystem::path& path, std::span<const std::string_view> pieces);

}  // namespace sinter
