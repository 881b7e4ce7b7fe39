// Reader and `load`.
#include <cstring>
#include <list>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/weights/safetensors_json.hpp"

namespace sinter::safetensors {
namespace {

namespace fs = std::filesystem;

template <typename Action>
auto citing(const fs::path& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path.string(), error.what());
  }
}

void check_size(std::string_view name, const Entry& entry) {
  const std::optional<DType> dtype = dtype_named(entry.dtype);
  if (!dtype) return;  // an error only for whoever asks for this tensor
  const TensorType type{*dtype, to_shape(entry.extents)};
  std::int64_t needed = size_of(*dtype);
  for (const std::int64_t extent : entry.extents) {
    if (__builtin_mul_overflow(needed, extent, &needed))
      fail(ErrorCode::invalid_file, "tensor {} is {}, whose size overflows", quote(name), type);
  }
  if (needed != entry.end - entry.begin) {
    fail(ErrorCode::invalid_file, "tensor {} is {}, which takes {} bytes, but its offsets span {}",
         quote(name), type, needed, entry.end - entry.begin);
  }
}

// The tensors must cover the bytes after the header exactly.
void check_offsets(const Header& header, std::int64_t size) {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::string_view>> ranges;
  ranges.reserve(header.entries.size());
  for (const auto& [name, entry] : header.entries) {
    check_size(name, entry);
    ranges.emplace_back(entry.begin, entry.end, name);
  }
  std::ranges::sort(ranges);
  std::int64_t covered = 0;
  std::string_view previous;
  for (const auto& [begin, end, name] : ranges) {
    if (end > size) {
      fail(ErrorCode::invalid_file, "the file is truncated: tensor {} ends at offset {}, but the data at {}",
           quote(name), end, size);
    }
    if (begin < covered)
      fail(ErrorCode::invalid_file, "tensors {} and {} overlap", quote(previous), quote(name));
    if (begin > covered)
      fail(ErrorCode::invalid_file, "there is a gap of {} bytes before tensor {}", begin - covered,
           quote(name));
    covered = end;
    previous = name;
  }
  if (covered < size) fail(ErrorCode::invalid_file, "the last {} bytes belong to no tensor", size - covered);
}

// Leaves the tensors' bytes in `rest`.
Header take_header(std::string_view& rest) {
  if (rest.starts_with("version https://git-lfs"))
    fail(ErrorCode::invalid_file, "this is a Git LFS pointer. Fetch the real file with `git lfs pull`");
  HeaderLength length = 0;
  if (rest.size() < sizeof length)
    fail(ErrorCode::invalid_file, "{} bytes are too few for a safetensors file", rest.size());
  std::memcpy(&length, rest.data(), sizeof length);
  rest.remove_prefix(sizeof length);
  if (length > longest_header) {
    fail(ErrorCode::invalid_file,
         "this is no safetensors file: its header would take {} bytes, and the format allows {}", length,
         longest_header);
  }
  if (length > rest.size()) {
    fail(ErrorCode::invalid_file, "the file is truncated: its header takes {} bytes, but there are {}",
         length, rest.size());
  }
  Header header = parse_header(rest.substr(0, length));
  rest.remove_prefix(length);
  check_offsets(header, std::ssize(rest));
  return header;
}

struct Shard {
  explicit Shard(const fs::path& path)
      : file(path), data(file.text()), header(citing(path, [&] { return take_header(data); })) {}

  MappedFile file;
  std::string_view data;
  Header header;
};

void check_belongs(const Header& shard, std::string_view shard_name, const Index& index) {
  const auto expected = index.metadata.find(save_id_key);
  const auto found = shard.metadata.find(save_id_key);
  if (expected != index.metadata.end() && found != shard.metadata.end() && found->second != expected->second)
    fail(ErrorCode::invalid_file, "the shard {} is from another save than the index", quote(shard_name));
  for (const auto& [name, entry] : shard.entries) {
    const auto listed = index.shard_of.find(name);
    if (listed != index.shard_of.end() && listed->second == shard_name) continue;
    fail(ErrorCode::invalid_file, "the shard {} holds tensor {}, which the index does not list for it",
         quote(shard_name), quote(name));
  }
}

fs::path file_to_open(const fs::path& path) {
  std::error_code ignored;  // opening it gives the cause
  if (!fs::is_directory(path, ignored)) return path;
  const fs::path whole = path / "model.safetensors";
  const fs::path index = fs::path(whole).concat(index_suffix);
  const bool sharded = fs::exists(index, ignored);
  if (sharded && fs::exists(whole, ignored))
    fail(ErrorCode::invalid_argument, "both {} and {} exist. Name the one to read", whole.string(),
         index.string());
  return sharded ? index : whole;
}

}  // namespace

struct Reader::Contents {
  struct Place {
    const Shard* shard;
    const Entry* entry;
  };

  explicit Contents(const fs::path& wanted) : path(file_to_open(wanted)) {
    if (path.string().ends_with(index_suffix)) {
      add_listed_shards();
    } else {
      add_shard(path);
    }
    metadata.erase(std::string(save_id_key));
  }

  const Shard& add_shard(const fs::path& file) {
    const Shard& shard = shards.emplace_back(file);
    for (const auto& [name, entry] : shard.header.entries) places.emplace(name, Place{&shard, &entry});
    metadata.insert(shard.header.metadata.begin(), shard.header.metadata.end());
    return shard;
  }

  void add_listed_shards() {
    const MappedFile file(path);
    const Index index = citing(path, [&] { return parse_index(file.text()); });
    metadata = index.metadata;
    std::map<std::string_view, const Header*> headers;
    for (const auto& listed : index.shard_of) {
      const std::string& shard_name = listed.second;
      const Header*& header = headers[shard_name];
      if (header == nullptr) {
        header = &add_shard(path.parent_path() / shard_name).header;
        citing(path, [&] { check_belongs(*header, shard_name, index); });
      }
      if (!header->entries.contains(listed.first)) {
        fail(ErrorCode::invalid_file, "{}: the shard {} lacks tensor {}", path.string(), quote(shard_name),
             quote(listed.first));
      }
    }
  }

  Place find(std::string_view name) const {
    const auto found = places.find(name);
    if (found == places.end())
      fail(ErrorCode::invalid_argument, "{} has no tensor {}", path.string(), quote(name));
    if (const std::string& dtype = found->second.entry->dtype; !dtype_named(dtype)) {
      fail(ErrorCode::unsupported, "{}: tensor {} has the dtype {}, which Sinter lacks", path.string(),
           quote(name), quote(dtype));
    }
    return found->second;
  }

  fs::path path;
  std::list<Shard> shards;
  std::map<std::string_view, Place> places;
  Metadata metadata;
};

Reader::Reader(const fs::path& path) : contents_(std::make_shared<Contents>(path)) {}

std::vector<std::string> Reader::names() const {
  std::vector<std::string> names;
  names.reserve(contents_->places.size());
  for (const auto& [name, place] : contents_->places) names.emplace_back(name);
  return names;
}

bool Reader::contains(std::string_view name) const { return contents_->places.contains(name); }

TensorType Reader::type(std::string_view name) const {
  const Entry& entry = *contents_->find(name).entry;
  return {*dtype_named(entry.dtype), to_shape(entry.extents)};
}

Tensor Reader::get(std::string_view name) const {
  const auto [shard, entry] = contents_->find(name);
  Tensor tensor(*dtype_named(entry->dtype), entry->extents);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  shard->file.copy_out(shard->data.substr(entry->begin, bytes.size()), bytes.data());
  if (tensor.dtype() == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  return tensor;
}

const Metadata& Reader::metadata() const { return contents_->metadata; }

NamedTensors load(const fs::path& path) {
  const Reader reader(path);
  NamedTensors tensors;
  for (const std::string& name : reader.names()) tensors.emplace(name, reader.get(name));
  return tensors;
}

}  // namespace sinter::safetensors
