#include "sinter/codegen/constants.hpp"

#include <cstring>

#include "sinter/graph/types/memory.hpp"

namespace sinter {
namespace {

// A convolution's weight has several axes of depth.
std::int64_t depth_of(const Tensor& matrix) {
  return element_count(std::span(matrix.extents()).first(matrix.rank() - 1));
}

// `target` is zeroed, so the last panel's padding is already in place.
void pack_panels(const Tensor& matrix, std::int64_t panel_width, std::byte* target) {
  const std::int64_t depth = depth_of(matrix);
  const std::int64_t row_bytes = matrix.extents().back() * size_of(matrix.dtype());
  const std::int64_t panel_bytes = panel_width * size_of(matrix.dtype());
  const std::byte* source = matrix.bytes().data();
  for (std::int64_t start = 0; start < row_bytes; start += panel_bytes) {
    for (std::int64_t step = 0; step < depth; ++step, target += panel_bytes) {
      std::memcpy(target, source + step * row_bytes + start, std::min(panel_bytes, row_bytes - start));
    }
  }
}

}  // namespace

BufferRef ConstantPool::place(const kernel::Binding& binding, const Tensor& value) {
  const auto [entry, added] = places_.try_emplace(binding, BufferRef{BufferRef::Space::constant});
  if (added && binding.panel_width == 0) {
    entry->second.index = constants_.size();
    constants_.push_back(value);
  } else if (added) {
    entry->second.offset = packed_bytes_;
    matrices_.push_back({value, binding.panel_width, packed_bytes_});
    const std::int64_t elements = depth_of(value) * round_up(value.extents().back(), binding.panel_width);
    packed_bytes_ += round_up(elements * size_of(arithmetic_dtype(value.dtype())), memory_alignment);
  }
  return entry->second;
}

std::vector<Tensor> ConstantPool::pack() && {
  constants_.front() = Tensor(DType::u8, {packed_bytes_});
  std::byte* block = constants_.front().mutable_bytes().data();
  for (Matrix& matrix : matrices_) {
    const Tensor value = std::move(matrix.value);
    pack_panels(value.cast(arithmetic_dtype(value.dtype())), matrix.panel_width, block + matrix.offset);
  }
  return std::move(constants_);
}

}  // namespace sinter
