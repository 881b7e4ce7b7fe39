// `save`.
#include <set>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/modules/weights/safetensors_json.hpp"

namespace sinter::safetensors {
namespace {

namespace fs = std::filesystem;

std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

void write_shard(const fs::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  Header header{.metadata = metadata};
  std::vector<std::string_view> pieces(2);  // for the length and the header
  std::int64_t offset = 0;
  // The format allows no padding, so the widest go first: then each lies aligned for readers that map it.
  for (const int width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (size_of(tensor.dtype()) != width) continue;
      const std::int64_t begin = offset;
      offset += std::ssize(pieces.emplace_back(bytes_of(tensor)));
      header.entries[name] = {std::string(format_name(tensor.dtype())), tensor.extents(), begin, offset};
    }
  }
  std::string text = print_header(header);
  text.resize(round_up(std::ssize(text), sizeof(HeaderLength)), ' ');
  const HeaderLength length = text.size();
  if (length > longest_header) {
    fail(ErrorCode::invalid_argument, "the header would take {} bytes, and the format allows {}", length,
         longest_header);
  }
  pieces[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  pieces[1] = text;
  write_file_durably(path, pieces);
}

std::vector<NamedTensors> split(const NamedTensors& tensors, std::int64_t shard_bytes) {
  std::vector<NamedTensors> shards;
  std::int64_t room = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::int64_t size = std::ssize(tensor.bytes());
    if (shards.empty() || size > room) {
      shards.emplace_back();
      room = shard_bytes;
    }
    shards.back().emplace(name, tensor);
    room -= size;
  }
  return shards;
}

// It follows from the values, so that saving the same tensors gives the same files. Readers only compare it.
std::string save_id(const NamedTensors& tensors) {
  const std::hash<std::string_view> hash;
  std::size_t id = 0;
  for (const auto& [name, tensor] : tensors) id = mix_hash(mix_hash(id, hash(name)), hash(bytes_of(tensor)));
  return fmt::format("{:016x}", id);
}

// `model`, of `model.safetensors.index.json`.
std::string stem_of(const fs::path& index) {
  const fs::path name = index.stem().stem();
  return (name.extension() == ".safetensors" ? name.stem() : name).string();
}

// Hugging Face's names, or if a file has one of those already, the same with a number after the stem.
std::vector<std::string> unused_shard_names(const fs::path& index, std::size_t count) {
  const auto is_taken = [&](const std::string& name) {
    std::error_code ignored;  // writing it gives the cause
    return fs::exists(fs::symlink_status(index.parent_path() / name, ignored));
  };
  std::vector<std::string> names(count);
  for (int attempt = 1;; ++attempt) {
    const std::string stem = attempt == 1 ? stem_of(index) : fmt::format("{}.{}", stem_of(index), attempt);
    for (std::size_t i = 0; i < count; ++i)
      names[i] = fmt::format("{}-{:05}-of-{:05}.safetensors", stem, i + 1, count);
    if (std::ranges::none_of(names, is_taken)) return names;
  }
}

// The shards that go when `index` is replaced. Any that are not named after it may be another index's.
std::set<std::string> own_shards(const fs::path& index) {
  const std::string stem = stem_of(index);
  std::set<std::string> names;
  try {
    for (const auto& [tensor, shard] : parse_index(MappedFile(index).text()).shard_of) {
      if (!shard.starts_with(stem)) continue;
      const std::string_view rest = std::string_view(shard).substr(stem.size());
      const std::size_t end_of_numbers = rest.find_first_not_of(".-0123456789");
      const bool numbered = rest.starts_with('-') || rest.starts_with('.');
      if (numbered && end_of_numbers == rest.find("of-") && rest.ends_with(".safetensors"))
        names.insert(shard);
    }
  } catch (const Error&) {
    return {};  // there is no index, or none that can be trusted to name files for removal
  }
  return names;
}

void remove_files(const fs::path& folder, const std::set<std::string>& names) {
  std::error_code ignored;  // a file that stays costs only space
  for (const std::string& name : names) fs::remove(folder / name, ignored);
}

// No shard of the old index is written over, so replacing the index is the one step that changes what loads.
void write_sharded(const fs::path& path, const NamedTensors& tensors, const SaveOptions& options) {
  const std::vector<NamedTensors> shards = split(tensors, options.shard_bytes);
  const std::vector<std::string> names = unused_shard_names(path, shards.size());
  std::set<std::string> superseded = own_shards(path);
  Index index{.metadata = options.metadata};
  index.metadata[std::string(save_id_key)] = save_id(tensors);
  std::int64_t total_bytes = 0;
  std::set<std::string> written;
  try {
    for (std::size_t i = 0; i < shards.size(); ++i) {
      write_shard(path.parent_path() / names[i], shards[i], index.metadata);
      written.insert(names[i]);
      superseded.erase(names[i]);  // the old index may name a file that had gone
      for (const auto& [name, tensor] : shards[i]) {
        index.shard_of[name] = names[i];
        total_bytes += std::ssize(tensor.bytes());
      }
    }
    const std::string text = print_index(index, total_bytes);
    write_file_durably(path, std::array{std::string_view(text)});
  } catch (...) {
    remove_files(path.parent_path(), written);
    throw;
  }
  remove_files(path.parent_path(), superseded);
}

}  // namespace

void save(const fs::path& path, const NamedTensors& tensors, const SaveOptions& options) {
  try {
    if (options.shard_bytes < 1)
      fail(ErrorCode::invalid_argument, "shard_bytes must be positive, but is {}", options.shard_bytes);
    if (path.string().ends_with(index_suffix)) {
      write_sharded(path, tensors, options);
    } else {
      write_shard(path, tensors, options.metadata);
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) throw;  // which names its file
    fail(error.code(), "cannot write {}: {}", path.string(), error.what());
  }
}

}  // namespace sinter::safetensors
