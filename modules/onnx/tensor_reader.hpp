// Turns TensorProtos into Tensors, wherever their data lies.
#pragma once

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/tensor.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// The dtype for a TensorProto.DataType. Throws `unsupported` for one that Sinter lacks.
DType to_dtype(std::int64_t data_type);

class TensorReader {
 public:
  // For tensors from bytes in memory, which can have no external data.
  TensorReader() = default;
  // For tensors from `file`, whose external data lies in `folder`.
  TensorReader(const MappedFile& file, std::filesystem::path folder)
      : file_(&file), folder_(std::move(folder)) {}

  // Checks the data's size before it allocates anything.
  Tensor read(const proto::Tensor& tensor);

 private:
  const MappedFile& open_external(std::string_view location);
  Tensor read_external(const proto::Tensor& tensor, DType dtype);

  const MappedFile* file_ = nullptr;
  std::filesystem::path folder_;
  std::map<std::filesystem::path, MappedFile> external_files_;
};

}  // namespace sinter::onnx
