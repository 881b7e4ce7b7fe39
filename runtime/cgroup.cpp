#include "sinter/runtime/cgroup.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

namespace sinter {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> lines_of(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

bool lists_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
}

// 0 for what is no number, such as "max".
std::int64_t to_number(std::string_view text, int base = 10) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

// mountinfo spells a space as \040.
fs::path unescape(std::string_view text) {
  std::string path;
  while (!text.empty()) {
    const bool escaped = text.front() == '\\' && text.size() >= 4;
    path += escaped ? static_cast<char>(to_number(text.substr(1, 3), 8)) : text.front();
    text.remove_prefix(escaped ? 4 : 1);
  }
  return path;
}

// From the lines `ID:CONTROLLERS:PATH` of /proc/self/cgroup. Version 2 names no controllers.
std::optional<fs::path> own_group(const std::vector<std::string>& lines, bool version_2) {
  for (const std::string& line : lines) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() >= 3 && (version_2 ? fields[1].empty() : lists_cpu(fields[1])))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

std::optional<double> quota_of(const fs::path& group, bool version_2) {
  const auto read = [&](const char* name) {
    const std::vector<std::string> lines = lines_of(group / name);
    return lines.empty() ? std::string() : lines.front();
  };
  const std::string text =
      version_2 ? read("cpu.max") : read("cpu.cfs_quota_us") + ' ' + read("cpu.cfs_period_us");
  const std::vector<std::string_view> fields = split(text, ' ');
  if (fields.size() != 2) return std::nullopt;
  const std::int64_t quota = to_number(fields[0]);
  const std::int64_t period = to_number(fields[1]);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  const std::vector<std::string> groups = lines_of(root / "proc/self/cgroup");
  std::optional<double> least;
  // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool version_2 = type == "cgroup2";
    if (!version_2 && !(type == "cgroup" && lists_cpu(fields.back()))) continue;
    const std::optional<fs::path> group = own_group(groups, version_2);
    if (!group) continue;

    // A container mounts only its own part of the hierarchy.
    const fs::path below = group->lexically_relative(unescape(fields[3]));
    if (below.empty() || *below.begin() == "..") continue;
    fs::path folder = root / unescape(fields[4]).relative_path();
    for (const fs::path& name : "." / below) {
      folder /= name;
      const std::optional<double> quota = quota_of(folder, version_2);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace sinter
