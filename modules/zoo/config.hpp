// The settings in a JSON file of a Hugging Face folder, such as config.json.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::zoo {

// A cheap handle to one JSON object. A key that holds null counts as absent. A value of the wrong kind, or an
// absent one with no `fallback`, throws `invalid_file` with the file and the key.
class Config {
 public:
  // Throws `io` or `invalid_file`.
  explicit Config(const std::filesystem::path& file);

  bool has(std::string_view key) const;
  // In alphabetical order.
  std::vector<std::string> keys() const;
  // The object under `key`, which is empty if there is none.
  Config section(std::string_view key) const;

  bool flag(std::string_view key, std::optional<bool> fallback = {}) const;
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  // A whole number from 1 to `most`.
  std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {},
                    std::int64_t most = largest_size) const;

  // Lists. A single value counts as a list of one, and an absent one as an empty list.
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::int64_t> integers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  std::vector<std::int64_t> sizes(std::string_view key, std::vector<std::int64_t> fallback,
                                  std::int64_t most = largest_size) const;

  // These throw `unsupported` for a setting that a model does not implement. An absent one is the first of
  // those that are `supported`.
  std::string choice(std::string_view key, const std::vector<std::string>& supported) const;
  void expect(std::string_view key, bool supported) const;
  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;
  // Throws `invalid_file`: "FILE: KEY is VALUE, but must be `wanted`".
  [[noreturn]] void reject(std::string_view key, std::string_view wanted) const;

  // Far past any real model, and small enough that a damaged file is refused before it takes all memory.
  static constexpr std::int64_t largest_size = 1 << 24;
  static constexpr std::int64_t most_layers = 1024;

 private:
  struct Object;
  explicit Config(std::shared_ptr<const Object> object) : object_(std::move(object)) {}

  std::shared_ptr<const Object> object_;
};

}  // namespace sinter::zoo
