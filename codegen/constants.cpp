#include "sinter/codegen/constants.hpp"

#include <cstring>

#include "sinter/codegen/parallel.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter {
namespace {

// A convolution's weight has several axes of depth.
std::int64_t depth_of(const Tensor& matrix) {
  return element_count(std::span(matrix.extents()).first(matrix.rank() - 1));
}

std::int64_t panel_bytes(const Tensor& matrix, const kernel::Binding& layout) {
  std::int64_t depth = depth_of(matrix);
  for (const kernel::MinimalFilter& filter : layout.filters) depth = depth / filter.taps * filter.size();
  return round_up(depth, layout.interleave) * layout.panel_width *
         size_of(layout.panel_dtype(matrix.dtype()));
}

// Multiplies the middle axis of [outer, taps, inner] by the filter's matrix.
std::vector<double> transform_axis(const kernel::MinimalFilter& filter, const std::vector<double>& values,
                                   std::size_t inner) {
  const kernel::MinimalFilter::Matrix matrix = filter.weight_transform();
  std::vector<double> results(values.size() / filter.taps * filter.size());
  double* sums = results.data();
  for (std::size_t start = 0; start < values.size(); start += filter.taps * inner) {
    for (const std::vector<double>& row : matrix) {
      for (std::size_t tap = 0; tap < row.size(); ++tap) {
        const double factor = row[tap];
        const double* terms = values.data() + start + tap * inner;
        for (std::size_t i = 0; factor != 0 && i < inner; ++i) sums[i] += factor * terms[i];
      }
      sums += inner;
    }
  }
  return results;
}

// The panel of f32s that starts with `count` weights becomes their transforms, each rounded once.
void transform_panel(std::span<const kernel::MinimalFilter> filters, std::size_t count, float* panel) {
  std::vector<double> values(panel, panel + count);
  for (const kernel::MinimalFilter& filter : filters) {
    count /= filter.taps;
    values = transform_axis(filter, values, count);
  }
  std::ranges::transform(values, panel, [](double value) { return static_cast<float>(value); });
}

// Copies `bytes` bytes of elements to every `interleave`th place.
void spread(const std::byte* source, std::int64_t bytes, int element, int interleave, std::byte* target) {
  if (interleave == 1) {
    std::memcpy(target, source, bytes);
  } else if (element == 1) {
    for (std::int64_t i = 0; i < bytes; ++i) target[i * interleave] = source[i];
  } else {
    for (std::int64_t i = 0; i < bytes; i += 2) std::memcpy(target + i * interleave, source + i, 2);
  }
}

// `target` is zeroed, so the padding of each group's last panel is already in place.
void pack_panels(const Tensor& matrix, const kernel::Binding& layout, std::byte* target) {
  const std::int64_t depth = depth_of(matrix);
  const int element = size_of(matrix.dtype());
  const std::int64_t row_bytes = matrix.extents().back() * element;
  const std::int64_t group_bytes = row_bytes / layout.groups;
  const std::int64_t step_bytes = std::int64_t{layout.panel_width} * element;
  for (int group = 0; group < layout.groups; ++group) {
    const std::byte* source = matrix.bytes().data() + group * group_bytes;
    for (std::int64_t start = 0; start < group_bytes; start += step_bytes) {
      const std::int64_t bytes = std::min(step_bytes, group_bytes - start);
      for (std::int64_t step = 0; step < depth; ++step) {
        const std::int64_t part = step % layout.interleave;
        spread(source + step * row_bytes + start, bytes, element, layout.interleave,
               target + (step - part) * step_bytes + part * element);
      }
      if (!layout.filters.empty())
        transform_panel(layout.filters, depth * layout.panel_width, reinterpret_cast<float*>(target));
      target += panel_bytes(matrix, layout);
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
    matrices_.push_back({value, binding, packed_bytes_});
    const std::int64_t panels =
        round_up(value.extents().back() / binding.groups, binding.panel_width) / binding.panel_width;
    packed_bytes_ += round_up(binding.groups * panels * panel_bytes(value, binding), memory_alignment);
  }
  return entry->second;
}

std::vector<Tensor> ConstantPool::pack() && {
  constants_.front() = Tensor(DType::u8, {packed_bytes_});
  std::byte* block = constants_.front().mutable_bytes().data();
  for_each_in_parallel(matrices_.size(), [&](std::size_t i) {
    Matrix& matrix = matrices_[i];
    const Tensor value = std::move(matrix.value);
    pack_panels(value.cast(matrix.layout.panel_dtype(value.dtype())), matrix.layout, block + matrix.offset);
  });
  return std::move(constants_);
}

}  // namespace sinter
