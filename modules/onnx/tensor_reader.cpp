#include "sinter/modules/onnx/tensor_reader.hpp"

#include <charconv>
#include <cstring>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::onnx {
namespace {

// Indexed by TensorProto.DataType. Those that Sinter has are spelled as its dtypes.
constexpr std::array data_type_names = {"undefined",
                                        "f32",
                                        "u8",
                                        "i8",
                                        "u16",
                                        "i16",
                                        "i32",
                                        "i64",
                                        "string",
                                        "bool",
                                        "f16",
                                        "f64",
                                        "u32",
                                        "u64",
                                        "complex64",
                                        "complex128",
                                        "bf16",
                                        "float8e4m3fn",
                                        "float8e4m3fnuz",
                                        "float8e5m2",
                                        "float8e5m2fnuz",
                                        "uint4",
                                        "int4",
                                        "float4e2m1",
                                        "float8e8m0",
                                        "uint2",
                                        "int2",
                                        "float6e2m3",
                                        "float6e3m2"};

// `data` lies within `file`, if there is one.
Tensor copy_from(std::string_view data, const MappedFile* file, DType dtype, const Extents& extents) {
  const TensorType type{dtype, to_shape(extents)};
  if (byte_count(type) != std::ssize(data)) {
    fail(ErrorCode::invalid_file, "{} takes {} bytes, but its data has {}", type, byte_count(type),
         data.size());
  }
  Tensor tensor(dtype, extents);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  if (file != nullptr) {
    file->copy_out(data, bytes.data());
  } else if (!data.empty()) {
    std::memcpy(bytes.data(), data.data(), data.size());
  }
  if (dtype == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  return tensor;
}

std::optional<std::size_t> external_number(const proto::Tensor& tensor, std::string_view key) {
  const auto entry = tensor.external_data.find(key);
  if (entry == tensor.external_data.end()) return std::nullopt;
  const std::string_view text = entry->second;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    fail(ErrorCode::invalid_file, "the {} of its external data is {}, not a size", key, quote(text));
  return number;
}

}  // namespace

DType to_dtype(std::int64_t data_type) {
  if (data_type <= 0) fail(ErrorCode::invalid_file, "it has no element type");
  if (data_type >= std::ssize(data_type_names)) fail(ErrorCode::unsupported, "element type {}", data_type);
  const std::optional<DType> dtype = parse_dtype(data_type_names[data_type]);
  if (!dtype) fail(ErrorCode::unsupported, "element type {}", data_type_names[data_type]);
  return *dtype;
}

Tensor TensorReader::read(const proto::Tensor& tensor) {
  const DType dtype = to_dtype(tensor.data_type);
  std::int64_t span = size_of(dtype);  // zeros count as ones, so that no stride can overflow either
  for (const std::int64_t extent : tensor.dims) {
    if (extent < 0 || __builtin_mul_overflow(span, std::max<std::int64_t>(extent, 1), &span))
      fail(ErrorCode::invalid_file, "no tensor can have the shape {}", to_string(to_shape(tensor.dims)));
  }
  if (tensor.external) return read_external(tensor, dtype);
  if (tensor.raw_data) return copy_from(*tensor.raw_data, file_, dtype, tensor.dims);
  return copy_from(proto::typed_data(tensor, dtype), nullptr, dtype, tensor.dims);
}

// Only the stored path must stay inside the folder. Links there may lead anywhere, as a download cache's do.
const MappedFile& TensorReader::open_external(std::string_view location) {
  if (file_ == nullptr)
    fail(ErrorCode::invalid_argument, "its data is external. Load the model from its path");
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string_view::npos)
    fail(ErrorCode::invalid_file, "its external data has no valid location");
  if (relative.is_absolute() || *relative.begin() == "..")
    fail(ErrorCode::invalid_file, "its external data {} lies outside the model's folder", quote(location));
  return external_files_.try_emplace(relative, folder_ / relative).first->second;
}

Tensor TensorReader::read_external(const proto::Tensor& tensor, DType dtype) {
  const auto entry = tensor.external_data.find("location");
  const std::string_view location = entry == tensor.external_data.end() ? "" : entry->second;
  const MappedFile& file = open_external(location);
  const std::size_t size = file.text().size();
  const std::size_t offset = external_number(tensor, "offset").value_or(0);
  const std::size_t length =
      external_number(tensor, "length").value_or(element_count(tensor.dims) * size_of(dtype));
  if (offset > size || length > size - offset) {
    fail(ErrorCode::invalid_file, "it needs {} bytes from offset {} of {}, which has only {}", length, offset,
         quote(location), size);
  }
  return copy_from(file.text().substr(offset, length), &file, dtype, tensor.dims);
}

}  // namespace sinter::onnx
