// The two JSON documents of the safetensors format: a file's header, and the index of a set of shards.
#pragma once

#include <bit>

#include "sinter/modules/weights/safetensors.hpp"

namespace sinter::safetensors {

static_assert(std::endian::native == std::endian::little, "the format's numbers are copied as they are");

// A file is the header's length, the header, and the tensors' bytes.
using HeaderLength = std::uint64_t;
// The format's own limit.
inline constexpr HeaderLength longest_header = 100'000'000;

inline constexpr std::string_view index_suffix = ".index.json";
// Metadata that an index and its shards share, so that the files of two saves are never taken for one.
inline constexpr std::string_view save_id_key = "sinter.save_id";

struct Entry {
  std::string dtype;  // as the format spells it
  Extents extents;
  // Among the bytes after the header.
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Header {
  std::map<std::string, Entry, std::less<>> entries;
  Metadata metadata;
};

struct Index {
  std::map<std::string, std::string, std::less<>> shard_of;  // by tensor: a file in the index's folder
  Metadata metadata;
};

std::string_view format_name(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

// These check the form but not the offsets, and throw `invalid_file`.
Header parse_header(std::string_view text);
Index parse_index(std::string_view text);

// These throw `invalid_argument` for a name or text that the format cannot hold.
std::string print_header(const Header& header);
std::string print_index(const Index& index, std::int64_t total_bytes);

}  // namespace sinter::safetensors
