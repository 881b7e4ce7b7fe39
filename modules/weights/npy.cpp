#include "sinter/modules/weights/npy.hpp"

#include <bit>
#include <charconv>

#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::npy {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
// NumPy pads the header so that the data starts at a multiple of this.
constexpr std::int64_t data_alignment = 64;
// NumPy's own limit, which also keeps a header within the 65,535 bytes of format version 1.
constexpr int most_axes = 64;

// NumPy's kind and size, such as `f4`.
std::string type_code(DType dtype) {
  const char kind = is_float(dtype) ? 'f' : (is_signed_integer(dtype) ? 'i' : 'u');
  return dtype == DType::boolean ? "b1" : fmt::format("{}{}", kind, size_of(dtype));
}

struct Header {
  DType dtype = DType::f32;
  bool big_endian = false;
  bool fortran_order = false;
  Extents extents;
};

// Reads a Python literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> description;
    std::optional<bool> fortran_order;
    std::optional<Extents> extents;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail(ErrorCode::unsupported, "structured arrays are not supported");
        description = string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        extents = tuple();
      } else {
        fail(ErrorCode::invalid_file, "the header has the unknown key {}", quote(key));
      }
      if (!next_is("}")) expect(",");
    }
    if (!description || !fortran_order || !extents)
      fail(ErrorCode::invalid_file, "the header lacks one of descr, fortran_order and shape");
    return {parse_dtype(*description), description->starts_with('>'), *fortran_order, *extents};
  }

 private:
  static DType parse_dtype(std::string_view description) {
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType dtype : all_dtypes) {
      if (dtype != DType::bf16 && code == type_code(dtype)) return dtype;
    }
    fail(ErrorCode::unsupported, "the dtype {} is not supported", quote(description));
  }

  [[noreturn]] void damaged(std::string_view wanted) const {
    fail(ErrorCode::invalid_file, "the header is damaged: expected {} at {}", wanted,
         quote(rest_.substr(0, 16)));
  }

  bool next_is(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = next_is(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(quote(token));
  }

  std::string_view string() {
    const std::size_t end = next_is("'") || next_is("\"") ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) damaged("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Extents tuple() {
    Extents extents;
    expect("(");
    while (!accept(")")) {
      std::int64_t& extent = extents.emplace_back();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) damaged("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers
      if (!next_is(")")) expect(",");
    }
    if (extents.size() > most_axes) fail(ErrorCode::invalid_file, "the shape has {} axes", extents.size());
    return extents;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& rest, std::size_t length) {
  if (rest.size() < length) fail(ErrorCode::invalid_file, "the file is truncated within its header");
  const std::string_view taken = rest.substr(0, length);
  rest.remove_prefix(length);
  return taken;
}

// Leaves the data in `rest`.
Header take_header(std::string_view& rest) {
  if (rest.empty()) fail(ErrorCode::invalid_file, "the file is empty");
  if (rest.starts_with("PK"))
    fail(ErrorCode::invalid_file, "this is a zip archive, not a .npy file. Unpack it");
  if (!magic.starts_with(rest.substr(0, magic.size())))
    fail(ErrorCode::invalid_file, "this is not a .npy file");
  const auto version = static_cast<unsigned char>(take(rest, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail(ErrorCode::invalid_file, "the format version {} is unknown", version);
  std::uint32_t length = 0;
  std::ranges::copy(take(rest, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  return HeaderParser(take(rest, length)).parse();
}

Tensor read_array(const MappedFile& file) {
  std::string_view data = file.text();
  const Header header = take_header(data);
  const TensorType type{header.dtype, to_shape(header.extents)};
  if (const std::int64_t needed = byte_count(type).value(); needed != std::ssize(data)) {
    fail(ErrorCode::invalid_file, "the file is {}: {} takes {} bytes, but there are {}",
         needed > std::ssize(data) ? "truncated" : "too long", type, needed, data.size());
  }
  Tensor tensor(header.dtype, header.extents);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  file.copy_out(data, bytes.data());
  if (header.dtype == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  const int width = size_of(header.dtype);
  for (std::size_t i = 0; header.big_endian && i < bytes.size(); i += width)
    std::ranges::reverse(bytes.subspan(i, width));
  if (!header.fortran_order || tensor.size() == 0) return tensor;
  ir::Strides strides = ir::dense_strides({header.extents.rbegin(), header.extents.rend()});
  std::ranges::reverse(strides);
  return ir::copy_strided(tensor, header.extents, strides);
}

}  // namespace

Tensor load(const std::filesystem::path& path) {
  const MappedFile file(path);
  try {
    return read_array(file);
  } catch (const Error& error) {
    const bool overflow = error.code() == ErrorCode::shape_mismatch;
    fail(overflow ? ErrorCode::invalid_file : error.code(), "{}: {}", path.string(), error.what());
  }
}

void save(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16)
    fail(ErrorCode::unsupported, "cannot write {}: NumPy has no bf16. Cast to f32 first", path.string());
  if (tensor.rank() > most_axes)
    fail(ErrorCode::unsupported, "cannot write {}: NumPy allows at most {} axes", path.string(), most_axes);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', type_code(tensor.dtype()),
                                   fmt::join(tensor.extents(), ", "), tensor.rank() == 1 ? "," : "");
  const std::int64_t before =
      std::ssize(magic) + 4;  // the version and the header's length take two bytes each
  header.resize(round_up(before + std::ssize(header) + 1, data_alignment) - before, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size()),
                                       static_cast<char>(header.size() >> 8)};
  const std::string_view data(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  write_file(path, {magic, version_and_length, header, data});
}

}  // namespace sinter::npy
