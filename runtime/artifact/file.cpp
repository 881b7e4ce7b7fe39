#include "sinter/runtime/artifact/file.hpp"

#include <sys/mman.h>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/checksum.hpp"

namespace sinter::artifact {
namespace {

// The first byte is not text, and a transfer that rewrites line ends changes the last.
constexpr std::string_view magic = "\x89SINTER\n";

struct Header {
  std::uint64_t version = format_version;
  std::uint64_t file_size = 0;
  std::uint64_t checksum = 0;  // of all that follows the header
};

constexpr std::size_t header_end = magic.size() + sizeof(Header);
// The index comes after its own size.
constexpr std::size_t index_start = header_end + sizeof(std::uint64_t);

}  // namespace

// A change to these must raise `format_version`, and leave a way to read the older ones.
SINTER_FIELDS(Header, version, file_size, sum);
SINTER_FIELDS(Panels, offset, depth, groups, width, interleave, widened);
SINTER_FIELDS(Weight, bytes, panels);
SINTER_FIELDS(Variant, processor, version, tf32, program, images, entries, constants, initial_state);
SINTER_FIELDS(Contents, graph, weights, variants);

namespace {

void check_whole(std::string_view file) {
  if (file.empty()) fail(ErrorCode::invalid_file, "it is empty");
  if (!magic.starts_with(file.substr(0, magic.size())))
    fail(ErrorCode::invalid_file, "it is not a Sinter artifact");
  if (file.size() < index_start) fail(ErrorCode::invalid_file, "it is truncated to {} bytes", file.size());
  const auto header = Decoder(file.substr(magic.size())).take<Header>();
  if (header.version > format_version) {
    fail(ErrorCode::unsupported, "its format is version {}, and this release of Sinter reads up to {}",
         header.version, format_version);
  }
  if (header.version == 0) fail(ErrorCode::invalid_file, "it is damaged: there is no format version 0");
  if (file.size() < header.file_size)
    fail(ErrorCode::invalid_file, "it is truncated: it has {} of its {} bytes", file.size(),
         header.file_size);
  if (file.size() > header.file_size)
    fail(ErrorCode::invalid_file, "it is damaged: it has {} bytes, not {}", file.size(), header.file_size);
#ifdef MADV_POPULATE_READ
  madvise(const_cast<char*>(file.data()), file.size(), MADV_POPULATE_READ);  // only a hint: it saves faults
#endif
  if (checksum(file.substr(header_end)) != header.checksum)
    fail(ErrorCode::invalid_file, "it is damaged: its checksum does not match");
}

Contents decode(const std::shared_ptr<const MappedFile>& mapped) {
  const std::string_view file = mapped->text();
  check_whole(file);
  const auto index_size = Decoder(file.substr(header_end)).take<std::uint64_t>();
  const std::string_view index = file.substr(index_start, index_size);
  const std::size_t index_end = index_start + index.size();
  const std::size_t data_start = index_end + padding_after(index_end).size();
  if (index.size() != index_size || data_start > file.size())
    fail(ErrorCode::invalid_file, "its index runs past its end");
  auto contents = Decoder(index, file.substr(data_start), mapped).take<Contents>();
  if (contents.variants.empty()) fail(ErrorCode::invalid_file, "it holds no code");
  return contents;
}

}  // namespace

FileBytes::FileBytes(const Contents& contents) {
  index_.put(contents);
  Encoder index_size;
  index_size.put(index_.bytes().size());
  std::vector<std::string_view> body = {index_size.bytes(), index_.bytes(),
                                        padding_after(index_start + index_.bytes().size())};
  body.insert(body.end(), index_.data().begin(), index_.data().end());
  size_ = header_end;
  for (const std::string_view piece : body) size_ += piece.size();

  header_.put(Header{.file_size = size_, .checksum = checksum(body)});
  header_.put(index_.bytes().size());
  pieces_ = {magic, header_.bytes()};
  pieces_.insert(pieces_.end(), body.begin() + 1, body.end());
}

void write_contents(const std::filesystem::path& path, const Contents& contents) {
  write_file_durably(path, FileBytes(contents).pieces());
}

Contents read_contents(const std::filesystem::path& path) {
  const auto mapped = std::make_shared<const MappedFile>(path);
  try {
    return decode(mapped);
  } catch (const Error& error) {
    fail(error.code(), "cannot load {}: {}", path.string(), error.what());
  }
}

}  // namespace sinter::artifact
