// Named tensors in the safetensors format: one file, or shards that an index lists as Hugging Face's does.
#pragma once

#include <filesystem>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::safetensors {

using Metadata = std::map<std::string, std::string, std::less<>>;

// Maps the files and checks their headers. Only the tensors that are asked for are read. Copies share the
// mapping, and any number of threads may use one.
class Reader {
 public:
  // `path` is a file, an index whose name ends in `.index.json`, or a folder that holds `model.safetensors`
  // or `model.safetensors.index.json`. Throws `io` or `invalid_file`.
  explicit Reader(const std::filesystem::path& path);

  // In alphabetical order.
  std::vector<std::string> names() const;
  bool contains(std::string_view name) const;
  // These throw `invalid_argument` if there is no such tensor, and `unsupported` if Sinter lacks its dtype.
  TensorType type(std::string_view name) const;
  Tensor get(std::string_view name) const;
  const Metadata& metadata() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

// Every tensor of a Reader.
NamedTensors load(const std::filesystem::path& path);

struct SaveOptions {
  Metadata metadata;
  // The most bytes of tensors in a shard. A larger tensor gets a shard to itself.
  std::int64_t shard_bytes = 5'000'000'000;
};

// Writes one file or, if `path` ends in `.index.json`, an index with shards beside it. Whenever it fails or
// is interrupted, what was at `path` before is still whole. Throws `io` or `invalid_argument`.
void save(const std::filesystem::path& path, const NamedTensors& tensors, const SaveOptions& options = {});

}  // namespace sinter::safetensors
