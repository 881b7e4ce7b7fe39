// safetensors files, whole and in shards, sound and damaged.
#include "sinter/modules/weights/safetensors.hpp"

#include <set>

#include <fmt/format.h>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/tests/modules/file_size_limit.hpp"
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

using Names = std::set<std::string>;

constexpr const char* index_name = "model.safetensors.index.json";

std::string contents(const fs::path& path) { return std::string(MappedFile(path).text()); }

std::string file_of(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return fmt::format(R"("{}":{{"data_offsets":[{}],"dtype":"{}","shape":[{}]}})", name, offsets, dtype,
                     shape);
}

std::string object(const std::vector<std::string>& members) {
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

NamedTensors load_bytes(const std::string& bytes) {
  return safetensors::load(ScratchFolder().write("a.safetensors", bytes));
}

Names files_in(const ScratchFolder& folder) {
  Names names;
  for (const fs::directory_entry& file : fs::directory_iterator(folder.path()))
    names.insert(file.path().filename());
  return names;
}

// With 16 bytes to a shard: a and b, then c alone, then d.
NamedTensors four_tensors(float value) {
  return {{"a", floats({2}, {value, 2})},
          {"b", floats({2}, {3, value})},
          {"c", floats({1000}, std::vector(1000, value))},
          {"d", floats({}, {value})}};
}

}  // namespace

TEST_CASE("a saved file has the format's bytes, with the widest dtype first") {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "a.safetensors";
  safetensors::save(path, {{"a", booleans({1}, {true})}, {"b", Tensor::of<std::int16_t>({2}, {1, -2})}},
                    {.metadata = {{"k", "v"}}});
  std::string header =
      object({R"("__metadata__":{"k":"v"})", entry("a", "BOOL", "1", "4,5"), entry("b", "I16", "2", "0,4")});
  header.resize((header.size() + 7) / 8 * 8, ' ');
  CHECK(contents(path) == file_of(header, "\1\0\xFE\xFF\1"s));
}

TEST_CASE("every dtype, rank and name survives, in one file and in shards") {
  NamedTensors tensors = {{"", Tensor()}, {"ünï \"code\"\n", Tensor(DType::i8, {3, 0})}};
  for (const DType dtype : all_dtypes)
    tensors.emplace(to_string(dtype), floats({3, 1, 1}, {0, 1, 100.5}).cast(dtype));
  const safetensors::Metadata metadata = {{"epoch", "3"}, {"ö", ""}};
  const ScratchFolder folder;
  for (const char* name : {"a.safetensors", index_name}) {
    for (const NamedTensors& saved : {tensors, NamedTensors()}) {
      safetensors::save(folder.path() / name, saved, {.metadata = metadata, .shard_bytes = 20});
      CHECK((safetensors::load(folder.path() / name) == saved));
      CHECK((safetensors::Reader(folder.path() / name).metadata() == metadata));
    }
  }
}

TEST_CASE(
    "a reader takes unaligned data, and outlives a dtype that Sinter lacks and its file's replacement") {
  const ScratchFolder folder;
  const std::string header =
      object({entry("flags", "BOOL", "2", "0,2"), entry("small", "F8_E4M3", "1", "2,3"),
              entry("x", "F32", "", "3,7"), R"("__metadata__":null)"});
  const safetensors::Reader reader(folder.write("a", file_of(header, "\0\7?\0\0\x80\x3F"s)));
  safetensors::save(folder.path() / "a", {});
  CHECK((reader.names() == std::vector{"flags"s, "small"s, "x"s}));
  CHECK((reader.get("flags") == booleans({2}, {false, true})));
  CHECK((reader.get("x") == floats({}, {1})));
  CHECK(to_string(reader.type("flags")) == "bool[2]");
  check_error(ErrorCode::unsupported, {"\"small\"", "F8_E4M3"}, [&] { reader.get("small"); });
  check_error(ErrorCode::invalid_argument, {"no tensor \"y\""}, [&] { reader.get("y"); });
}

TEST_CASE("a damaged file is refused with its cause") {
  const std::string x = entry("x", "U8", "2", "0,2");
  const auto alone = [](const std::string& dtype, const std::string& shape, const std::string& offsets) {
    return file_of(object({entry("x", dtype, shape, offsets)}), "ab");
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "too few"},
      {"PK\3\4 a zip archive", "no safetensors file"},
      {file_of("{}  ").substr(0, 10), "its header takes 4 bytes"},
      {file_of(""), "not valid JSON"},
      {file_of("{\"x\":"), "not valid JSON"},
      {file_of("{}\0?"s), "not valid JSON"},
      {file_of("{\"\xFF\":1}"), "not valid JSON"},
      {file_of("[]"), "not a JSON object"},
      {file_of("{\"x\":" + std::string(100'000, '[')), "nested more than"},
      {file_of(object({x, x}), "ab"), "the key \"x\" twice"},
      {file_of(R"({"__metadata__":{"epoch":3}})"), "\"epoch\" is not a string"},
      {file_of(R"({"__metadata__":[]})"), "metadata is not"},
      {file_of(R"({"x":3})"), "no \"dtype\""},
      {file_of(R"({"x":{"dtype":"U8","data_offsets":[0,0]}})"), "needs \"shape\""},
      {alone("U8", "-2", "0,2"), "needs \"shape\""},
      {alone("U8", "2.0", "0,2"), "needs \"shape\""},
      {alone("U8", "1e999", "0,2"), "not valid JSON"},
      {alone("U8", "2", "0,18446744073709551615"), "needs \"data_offsets\""},
      {alone("U8", "2", "2"), "not a beginning and an end"},
      {alone("U8", "2", "2,0"), "not a beginning and an end"},
      {alone("U8", "4294967296,4294967296", "0,0"), "overflows"},
      {alone("F64", "2305843009213693952", "0,0"), "overflows"},
      {alone("F32", "2", "0,2"), "takes 8 bytes"},
      {alone("U8", "4000000000000", "0,4000000000000"), "truncated"},
      {alone("U8", "1", "1,2"), "gap of 1 bytes"},
      {alone("U8", "1", "0,1"), "belong to no tensor"},
      {file_of(object({x, entry("y", "U8", "2", "1,3")}), "abc"), "\"x\" and \"y\" overlap"},
  };
  for (const auto& damaged : cases)
    check_error(ErrorCode::invalid_file, {damaged.second, "a.safetensors"},
                [&] { load_bytes(damaged.first); });
}

TEST_CASE("no truncation or changed header byte gets past the checks") {
  const std::string header = object({entry("x", "F16", "1,2", "0,4"), entry("y", "U8", "1", "4,5")});
  const std::string whole = file_of(header, "abcde");
  for (std::size_t size = 0; size < whole.size(); ++size)
    check_error(ErrorCode::invalid_file, {}, [&] { load_bytes(whole.substr(0, size)); });
  for (std::size_t i = 0; i < whole.size() - 5; ++i) {
    std::string changed = whole;
    changed[i] = '9';
    const bool renames = whole[i - (i > 0 ? 1 : 0)] == '"' && (whole[i] == 'x' || whole[i] == 'y');
    if (!renames) CHECK_THROWS_AS(load_bytes(changed), Error);
  }
}

TEST_CASE("what the format cannot hold is refused, and nothing is written") {
  const ScratchFolder folder;
  for (const char* name : {"a.safetensors", index_name}) {
    const fs::path path = folder.path() / name;
    check_error(ErrorCode::invalid_argument, {"__metadata__", name}, [&] {
      safetensors::save(path, {{"A", Tensor()}, {"__metadata__", Tensor()}}, {.shard_bytes = 1});
    });
    check_error(ErrorCode::invalid_argument, {"UTF-8"},
                [&] { safetensors::save(path, {{"\xFF", Tensor()}}); });
    check_error(ErrorCode::invalid_argument, {"shard_bytes"},
                [&] { safetensors::save(path, {}, {.shard_bytes = 0}); });
    check_error(ErrorCode::io, {"No such file"}, [&] { safetensors::save(path / name, four_tensors(1)); });
  }
  CHECK(files_in(folder).empty());
}

TEST_CASE("shards have Hugging Face's names, and a later save removes them") {
  const ScratchFolder folder;
  const fs::path index = folder.path() / index_name;
  safetensors::save(index, four_tensors(1), {.shard_bytes = 16});
  CHECK((files_in(folder) == Names{index_name, "model-00001-of-00003.safetensors",
                                   "model-00002-of-00003.safetensors", "model-00003-of-00003.safetensors"}));
  CHECK(contents(index).find(R"("b": "model-00001-of-00003.safetensors")") != std::string::npos);
  CHECK(contents(index).find(R"("total_size": 4020)") != std::string::npos);
  for (const float value : {2.0F, 3.0F}) {
    safetensors::save(index, four_tensors(value), {.shard_bytes = 16});
    CHECK((safetensors::load(folder.path()) == four_tensors(value)));
    CHECK(files_in(folder).size() == 4);
  }

  // The shards of a copied index still belong to the original.
  fs::copy(index, folder.path() / "best.safetensors.index.json");
  safetensors::save(folder.path() / "best.safetensors.index.json", four_tensors(4));
  CHECK((safetensors::load(index) == four_tensors(3)));

  safetensors::save(folder.path() / "model.safetensors", {});
  check_error(ErrorCode::invalid_argument, {"both"}, [&] { safetensors::load(folder.path()); });
}

TEST_CASE("a save that fails midway leaves the old tensors and nothing else") {
  for (const char* name : {"a.safetensors", index_name}) {
    const ScratchFolder folder;
    safetensors::save(folder.path() / name, four_tensors(1), {.shard_bytes = 16});
    const Names before = files_in(folder);
    check_error(ErrorCode::io, {"too large"}, [&] {
      const FileSizeLimit limit(1000);  // enough for the first shard, but not the second
      safetensors::save(folder.path() / name, four_tensors(2), {.shard_bytes = 16});
    });
    CHECK((safetensors::load(folder.path() / name) == four_tensors(1)));
    CHECK((files_in(folder) == before));
  }
}

TEST_CASE("shards of two saves do not load as one") {
  const ScratchFolder first;
  const ScratchFolder second;
  safetensors::save(first.path() / index_name, four_tensors(1), {.shard_bytes = 16});
  safetensors::save(second.path() / index_name, four_tensors(2), {.shard_bytes = 16});
  const std::string shard = "model-00002-of-00003.safetensors";
  fs::rename(second.path() / shard, first.path() / shard);
  check_error(ErrorCode::invalid_file, {shard, "another save"}, [&] { safetensors::load(first.path()); });
  check_error(ErrorCode::io, {shard, "No such file"}, [&] { safetensors::load(second.path()); });
}

TEST_CASE("an index must agree with its shards, and name only files in its folder") {
  const ScratchFolder folder;
  fs::create_directory(folder.path() / "in");
  const std::string shard = file_of(object({entry("x", "U8", "1", "0,1")}), "a");
  const fs::path outside = folder.write("outside", shard);
  folder.write("in/one", shard);
  const auto load_index = [&](const std::string& text) {
    return safetensors::load(folder.write("in/a.index.json", text));
  };
  CHECK(load_index(R"({"metadata":{"total_size":1},"weight_map":{"x":"one"}})").at("x").as_integer(0) == 'a');

  for (const std::string& name : {"../outside"s, outside.string(), ".."s, ""s, R"(one\u0000)"s}) {
    check_error(ErrorCode::invalid_file, {"no file in the index's folder"},
                [&] { load_index(fmt::format(R"({{"weight_map":{{"x":"{}"}}}})", name)); });
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{", "not valid JSON"},
      {"{}", "no \"weight_map\""},
      {R"({"weight_map":{"x":1}})", "no file"},
      {R"({"weight_map":{"x":"one","y":"one"}})", "lacks tensor \"y\""},
      {R"({"weight_map":{"y":"one"}})", "holds tensor \"x\""},
  };
  for (const auto& damaged : cases)
    check_error(ErrorCode::invalid_file, {damaged.second, "a.index.json"},
                [&] { load_index(damaged.first); });
}
