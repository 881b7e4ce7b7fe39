#include "sinter/modules/weights/safetensors_json.hpp"

#include <limits>
#include <set>

#include <nlohmann/json.hpp>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, all_dtypes.size()> format_names = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};
constexpr const char* metadata_key = "__metadata__";
// A header needs 3 levels. The rest are for whatever other writers keep in an index.
constexpr std::size_t deepest_nesting = 16;

// A first pass that refuses what the parser would take: any depth, and repeated keys, of which it would keep
// the last.
class Screen final : public Json::json_sax_t {
 public:
  explicit Screen(std::string_view document) : document_(document) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second)
      fail(ErrorCode::invalid_file, "the {} has the key {} twice", document_, quote(name));
    return true;
  }
  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    fail(ErrorCode::invalid_file, "the {} is not valid JSON at its byte {}", document_, position);
  }

 private:
  bool enter() {
    if (keys_.size() == deepest_nesting)
      fail(ErrorCode::invalid_file, "the {} is nested more than {} deep", document_, deepest_nesting);
    keys_.emplace_back();
    return true;
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view document_;
  std::vector<std::set<std::string>> keys_;  // of each open level
};

Json parse_object(std::string_view text, std::string_view document) {
  // The parser would take a zero byte for the end.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos)
    fail(ErrorCode::invalid_file, "the {} is not valid JSON at its byte {}", document, zero + 1);
  Screen screen(document);
  Json::sax_parse(text, &screen);
  Json json = Json::parse(text);
  if (!json.is_object()) fail(ErrorCode::invalid_file, "the {} is not a JSON object", document);
  return json;
}

// Null if there is none.
const Json& member(const Json& object, const char* key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

Extents sizes_in(const Json& entry, const char* key, std::string_view tensor) {
  const auto is_size = [](const Json& number) {
    return number.is_number_unsigned() &&
           number.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  };
  const Json& list = member(entry, key);
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
    fail(ErrorCode::invalid_file, "tensor {} needs \"{}\": a list of whole numbers from 0 to 2^63 - 1",
         quote(tensor), key);
  }
  return list.get<Extents>();
}

Entry parse_entry(const Json& entry, std::string_view name) {
  const Json& dtype = member(entry, "dtype");
  if (!dtype.is_string()) fail(ErrorCode::invalid_file, "tensor {} has no \"dtype\"", quote(name));
  const Extents offsets = sizes_in(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail(ErrorCode::invalid_file, "the offsets of tensor {} are not a beginning and an end", quote(name));
  return {dtype.get<std::string>(), sizes_in(entry, "shape", name), offsets[0], offsets[1]};
}

Metadata parse_metadata(const Json& json) {
  if (json.is_null()) return {};
  if (!json.is_object()) fail(ErrorCode::invalid_file, "the metadata is not a JSON object");
  Metadata metadata;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_string()) fail(ErrorCode::invalid_file, "the metadata {} is not a string", quote(key));
    metadata.emplace(key, value.get<std::string>());
  }
  return metadata;
}

bool is_plain_file_name(std::string_view name) {
  constexpr std::string_view forbidden("/\\\0", 3);
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(forbidden) == std::string_view::npos;
}

std::string print(const Json& json, int indent) {
  try {
    return json.dump(indent);
  } catch (const Json::type_error&) {
    fail(ErrorCode::invalid_argument, "a name or the metadata is not valid UTF-8");
  }
}

}  // namespace

std::string_view format_name(DType dtype) { return format_names.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> dtype_named(std::string_view name) {
  const auto found = std::ranges::find(all_dtypes, name, format_name);
  return found == all_dtypes.end() ? std::nullopt : std::optional(*found);
}

Header parse_header(std::string_view text) {
  const Json json = parse_object(text, "header");
  Header header{.metadata = parse_metadata(member(json, metadata_key))};
  for (const auto& [name, entry] : json.items()) {
    if (name != metadata_key) header.entries.emplace(name, parse_entry(entry, name));
  }
  return header;
}

Index parse_index(std::string_view text) {
  const Json json = parse_object(text, "index");
  const Json& shards = member(json, "weight_map");
  if (!shards.is_object()) fail(ErrorCode::invalid_file, "the index has no \"weight_map\"");
  Index index;
  for (const auto& [name, shard] : shards.items()) {
    if (!shard.is_string() || !is_plain_file_name(shard.get<std::string>())) {
      fail(ErrorCode::invalid_file, "the shard of tensor {} is {}, which is no file in the index's folder",
           quote(name), shard.dump());
    }
    index.shard_of.emplace(name, shard.get<std::string>());
  }
  if (const Json& metadata = member(json, "metadata"); metadata.is_object()) {
    for (const auto& [key, value] : metadata.items()) {
      if (value.is_string()) index.metadata.emplace(key, value.get<std::string>());
    }
  }
  return index;
}

std::string print_header(const Header& header) {
  if (header.entries.contains(metadata_key))
    fail(ErrorCode::invalid_argument, "a tensor cannot be named {}", metadata_key);
  Json json = Json::object();
  if (!header.metadata.empty()) json[metadata_key] = header.metadata;
  for (const auto& [name, entry] : header.entries) {
    json[name] = {
        {"dtype", entry.dtype}, {"shape", entry.extents}, {"data_offsets", {entry.begin, entry.end}}};
  }
  return print(json, -1);
}

std::string print_index(const Index& index, std::int64_t total_bytes) {
  Json json = Json::object();
  json["metadata"] = index.metadata;
  json["metadata"]["total_size"] = total_bytes;
  json["weight_map"] = index.shard_of;
  return print(json, 2) + '\n';
}

}  // namespace sinter::safetensors
