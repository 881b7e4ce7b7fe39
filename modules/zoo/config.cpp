#include "sinter/modules/zoo/config.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::zoo {
namespace {

using Json = nlohmann::json;

// Goes no deeper than the elements of a list, since a file may nest without limit.
std::string describe(const Json& value, bool nested = false) {
  if (value.is_null()) return nested ? "null" : "missing";
  if (value.is_string()) return quote(value.get_ref<const std::string&>());
  if (value.is_object()) return "an object";
  if (!value.is_array()) return value.dump();
  constexpr std::size_t longest_shown = 8;
  if (nested || value.size() > longest_shown) return "a list";
  std::vector<std::string> elements;
  for (const Json& element : value) elements.push_back(describe(element, true));
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

template <typename T>
bool holds(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) return value.is_boolean();
  if constexpr (std::is_same_v<T, double>) return value.is_number();
  if constexpr (std::is_same_v<T, std::string>) return value.is_string();
  return value.is_number_integer() && (!value.is_number_unsigned() || value.get<std::int64_t>() >= 0);
}

Json parse(const std::filesystem::path& path) {
  const MappedFile file(path);
  try {
    return Json::parse(file.text());
  } catch (const Json::parse_error& error) {
    fail(ErrorCode::invalid_file, "{} is not valid JSON at its byte {}", path.string(), error.byte);
  } catch (const Json::out_of_range&) {
    fail(ErrorCode::invalid_file, "{} holds a number that is too large", path.string());
  }
}

}  // namespace

struct Config::Object {
  const Json& operator[](std::string_view key) const {
    static const Json absent;
    const auto found = members->find(key);
    return found == members->end() ? absent : *found;
  }

  std::string cite(std::string_view key) const {
    return fmt::format("{}: {} is {}", file, quote_unless_identifier(prefix + std::string(key)),
                       describe((*this)[key]));
  }

  [[noreturn]] void reject(std::string_view key, std::string_view wanted) const {
    fail(ErrorCode::invalid_file, "{}, but must be {}", cite(key), wanted);
  }

  template <typename T>
  T one(std::string_view key, std::optional<T> fallback, std::string_view wanted) const {
    const Json& value = (*this)[key];
    if (value.is_null() && fallback) return *std::move(fallback);
    if (!holds<T>(value)) reject(key, wanted);
    return value.get<T>();
  }

  // Iterating over null gives nothing, and over any other scalar gives itself.
  template <typename T>
  std::vector<T> list(std::string_view key, std::string_view wanted) const {
    const Json& values = (*this)[key];
    if (values.is_object()) reject(key, wanted);
    std::vector<T> elements;
    for (const Json& value : values) {
      if (!holds<T>(value)) reject(key, wanted);
      elements.push_back(value.get<T>());
    }
    return elements;
  }

  std::string file;
  std::string prefix;                   // the keys that lead here, each with a dot
  std::shared_ptr<const Json> members;  // which keeps the whole document alive
};

Config::Config(const std::filesystem::path& file)
    : object_(std::make_shared<Object>(Object{file.string(), "", std::make_shared<Json>(parse(file))})) {
  if (!object_->members->is_object()) fail(ErrorCode::invalid_file, "{} is not a JSON object", file.string());
}

bool Config::has(std::string_view key) const { return !(*object_)[key].is_null(); }

std::vector<std::string> Config::keys() const {
  std::vector<std::string> keys;
  for (const auto& member : object_->members->items()) {
    if (!member.value().is_null()) keys.push_back(member.key());
  }
  return keys;
}

Config Config::section(std::string_view key) const {
  const Json& value = (*object_)[key];
  if (!value.is_null() && !value.is_object()) reject(key, "an object");
  return Config(std::make_shared<Object>(
      Object{object_->file, fmt::format("{}{}.", object_->prefix, key), {object_->members, &value}}));
}

bool Config::flag(std::string_view key, std::optional<bool> fallback) const {
  return object_->one(key, fallback, "true or false");
}

double Config::number(std::string_view key, std::optional<double> fallback) const {
  return object_->one(key, fallback, "a number");
}

std::string Config::text(std::string_view key, std::optional<std::string> fallback) const {
  return object_->one(key, std::move(fallback), "a string");
}

std::int64_t Config::size(std::string_view key, std::optional<std::int64_t> fallback,
                          std::int64_t most) const {
  const std::string wanted = fmt::format("a whole number from 1 to {}", most);
  const std::int64_t value = object_->one(key, fallback, wanted);
  if (value < 1 || value > most) reject(key, wanted);
  return value;
}

std::vector<double> Config::numbers(std::string_view key) const {
  return object_->list<double>(key, "a list of numbers");
}

std::vector<std::int64_t> Config::integers(std::string_view key) const {
  return object_->list<std::int64_t>(key, "a list of whole numbers");
}

std::vector<std::string> Config::texts(std::string_view key) const {
  return object_->list<std::string>(key, "a list of strings");
}

std::vector<std::int64_t> Config::sizes(std::string_view key, std::vector<std::int64_t> fallback,
                                        std::int64_t most) const {
  if (!has(key)) return fallback;
  std::vector<std::int64_t> values = integers(key);
  const auto fits = [&](std::int64_t value) { return value >= 1 && value <= most; };
  if (values.empty() || std::ssize(values) > most_layers || !std::ranges::all_of(values, fits))
    reject(key, fmt::format("a list of 1 to {} whole numbers, each from 1 to {}", most_layers, most));
  return values;
}

std::string Config::choice(std::string_view key, const std::vector<std::string>& supported) const {
  std::string value = text(key, supported.at(0));
  if (std::ranges::count(supported, value) == 0)
    refuse(key, fmt::format("Sinter has only {}", fmt::join(supported, ", ")));
  return value;
}

void Config::expect(std::string_view key, bool supported) const {
  if (flag(key, supported) != supported) refuse(key, fmt::format("Sinter has only {}", supported));
}

void Config::refuse(std::string_view key, std::string_view reason) const {
  fail(ErrorCode::unsupported, "{}, which is not supported: {}", object_->cite(key), reason);
}

void Config::reject(std::string_view key, std::string_view wanted) const { object_->reject(key, wanted); }

}  // namespace sinter::zoo
