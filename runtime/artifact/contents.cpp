#include "sinter/runtime/artifact/contents.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"

namespace sinter::artifact {

SharedBytes store_tensor(const Tensor& tensor) {
  const bool zeros = std::ranges::all_of(tensor.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
  return zeros ? SharedBytes() : SharedBytes(tensor);
}

Tensor restore_tensor(const TensorType& type, const SharedBytes& stored) {
  const Extents extents = evaluate(type.shape);
  if (stored.size() == 0) return {type.dtype, extents};
  if (byte_count(type).value() != stored.size())
    fail(ErrorCode::invalid_file, "a {} cannot have {} bytes", type, stored.size());
  return Tensor(TensorView{type.dtype, extents, stored.bytes().data()});
}

std::string list_processors(const Contents& contents) {
  std::string names;
  for (const Variant& variant : contents.variants) names += (names.empty() ? "" : ", ") + variant.processor;
  return printable(names);
}

}  // namespace sinter::artifact
