// The data file is the tensors' bytes, end to end. The text cites each as "FILE@OFFSET#CHECKSUM", so the text
// can be renamed, and is never read with another graph's data.
#include "sinter/tools/cli/graph_file.hpp"

#include <charconv>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

std::string checksum(const Tensor& tensor) {
  return fmt::format("{:016x}", XXH3_64bits(tensor.bytes().data(), tensor.bytes().size()));
}

struct Key {
  std::string file;
  std::size_t offset = 0;
  std::string checksum;
};

Key parse_key(std::string_view text) {
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    Key key{.file = std::string(text.substr(0, at))};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + at + 1, end, key.offset);
    if (error == std::errc() && stop != end && *stop == '#' && key.file.find('/') == std::string::npos) {
      key.checksum.assign(stop + 1, end);
      return key;
    }
  }
  fail(ErrorCode::invalid_file, "'{}' is not FILE@OFFSET#CHECKSUM, with FILE in the text's own folder", text);
}

Tensor read_constant(const fs::path& folder, const Key& key, const TensorType& type) {
  const fs::path path = folder / key.file;
  const MappedFile file(path);
  const std::string_view bytes = file.text();
  const auto size = static_cast<std::size_t>(byte_count(type).value());
  if (key.offset > bytes.size() || size > bytes.size() - key.offset) {
    fail(ErrorCode::invalid_file, "'{}' is too short for {} at offset {}", path.string(), type, key.offset);
  }
  Tensor tensor(type.dtype, evaluate(type.shape));
  file.copy_out(bytes.substr(key.offset, size), tensor.mutable_bytes().data());
  const auto is_bool = [](std::byte byte) { return byte <= std::byte{1}; };
  if (checksum(tensor) != key.checksum ||
      (type.dtype == DType::boolean && !std::ranges::all_of(tensor.bytes(), is_bool))) {
    fail(ErrorCode::invalid_file, "'{}' is damaged, or belongs to another graph", path.string());
  }
  return tensor;
}

}  // namespace

ir::Graph load_graph_file(const fs::path& path) {
  const MappedFile file(path);
  const auto resolve = [&](std::string_view key, const TensorType& type) {
    return read_constant(path.parent_path(), parse_key(key), type);
  };
  return text::parse(file.text(), {.source_name = path.string(), .resolver = resolve});
}

void save_graph_file(const ir::Graph& graph, const fs::path& path) {
  std::error_code ignored;  // write_file reports what is wrong with the path
  if (const fs::file_status status = fs::status(path, ignored);
      fs::exists(status) && !is_regular_file(status)) {
    write_file(path, text::print(graph));  // a pipe or a device has no place beside it
    return;
  }
  const std::string data_name = path.filename().string() + ".data";
  std::string data;
  const auto store = [&](const Tensor& tensor) {
    std::string key = fmt::format("{}@{}#{}", data_name, data.size(), checksum(tensor));
    data.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return key;
  };
  const std::string printed = text::print(graph, {.sink = store});
  if (!data.empty()) write_file(path.parent_path() / data_name, data);
  write_file(path, printed);
}

}  // namespace sinter::cli
