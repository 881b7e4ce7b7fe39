#include "sinter/modules/onnx/onnx.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/onnx/offered_sizes.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

// What a failed download or a wrong argument commonly leaves in a model's place. No ONNX writer starts a
// file with any of these.
void check_not_lookalike(std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> lookalikes = {{
      {"version https://git-lfs", "a Git LFS pointer. Fetch the real file with `git lfs pull`"},
      {"<!", "an HTML page. Download the raw file instead"},
      {"<html", "an HTML page. Download the raw file instead"},
      {"<HTML", "an HTML page. Download the raw file instead"},
      {"PK\3\4", "a zip archive, such as a PyTorch checkpoint"},
      {"\x93NUMPY", "a NumPy array"},
  }};
  if (bytes.empty()) fail(ErrorCode::invalid_file, "the file is empty");
  bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), bytes.size()));
  for (const auto& [start, what] : lookalikes) {
    if (bytes.starts_with(start)) fail(ErrorCode::invalid_file, "this is not an ONNX file, but {}", what);
  }
}

Graph load_bytes(std::string_view bytes, TensorReader& tensors, const LoadOptions& options) {
  check_not_lookalike(bytes);
  return import_for_offered_sizes(proto::read_model(bytes), tensors, options);
}

// Calls `read(bytes, tensors)` on the file, and puts its path before any error.
template <typename Read>
auto read_file(const std::filesystem::path& path, Read read) {
  const MappedFile file(path);
  TensorReader tensors(file, path.parent_path());
  try {
    return read(file.text(), tensors);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path.string(), error.what());
  }
}

}  // namespace

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  return read_file(path, [&](std::string_view bytes, TensorReader& tensors) {
    return load_bytes(bytes, tensors, options);
  });
}

Graph load(std::span<const std::byte> bytes, const LoadOptions& options) {
  TensorReader tensors;
  return load_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, tensors, options);
}

Tensor load_tensor(const std::filesystem::path& path) {
  return read_file(path, [](std::string_view bytes, TensorReader& tensors) {
    check_not_lookalike(bytes);
    const proto::Tensor tensor = proto::read_tensor(bytes);
    if (tensor.data_type <= 0)
      fail(ErrorCode::invalid_file, "this is not an ONNX tensor: it has no element type");
    try {
      return tensors.read(tensor);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      fail(ErrorCode::unsupported, "the {} is not supported", error.what());
    }
  });
}

}  // namespace sinter::onnx
