#include "sinter/codegen/kernel/patches.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::kernel {

std::span<const Dim> Patches::kernel() const {
  return std::span(product_.right().shape()).first(conv_.strides.size());
}

Patches::Window Patches::window(const Dim& row) const {
  const Index result = product_.result_index(0, row, 0);
  Window window{k_.index(result.front())};
  window.reserve(conv_.strides.size() + 1);
  for (std::size_t axis = 0; axis < conv_.strides.size(); ++axis)
    window.push_back(k_.index(result[axis + 1] * conv_.strides[axis] - conv_.before[axis]));
  return window;
}

Patches::Pixel Patches::pixel(const Window& window, const Index& tap) const {
  const Shape& shape = product_.left().shape();
  Pixel pixel{{k_.as_index(window.front(), shape.front())}, k_.constant(DType::boolean, 1)};
  pixel.index.reserve(shape.size());
  for (std::size_t axis = 0; axis < tap.size(); ++axis) {
    const Dim& length = shape[axis + 1];
    Value position = window[axis + 1] + k_.index(tap[axis] * conv_.dilations[axis]);
    if (conv_.before[axis] != 0 || conv_.after[axis] != 0) {
      // As an unsigned number, a negative position lies beyond the axis.
      const Value inside = convert(position, DType::u64) < convert(k_.index(length), DType::u64);
      position = select(inside, position, 0);
      pixel.inside = pixel.inside & inside;
    }
    pixel.index.push_back(k_.as_index(position, length));
  }
  return pixel;
}

Value Patches::stored_vector(const Dim& group, const Dim& row, const Dim& first_step,
                             const Lanes& lanes) const {
  const Dim lane = k_.lane(lanes.count);
  // Where the channels are whole vectors, all lanes lie in one pixel, and one load takes them.
  const bool one_pixel = !may_leave_remainder(channels(), lanes.count);
  const Dim step = k_.bounded(one_pixel ? first_step : first_step + lane, product_.depth());
  Pixel source = pixel(window(row), fusion::delinearize(step / channels(), kernel()));
  source.index.push_back(group * channels() + step % channels() + (one_pixel ? lane : 0));
  const Lanes active{lanes.count,
                     k_.splat(lanes.mask ? source.inside & *lanes.mask : source.inside, lanes.count)};
  if (one_pixel) return product_.left().stored_vector(source.index, active);

  // The lanes may all have one address, which no mask would guard.
  const Value zero = k_.constant(storage_dtype(product_.node().type.dtype), 0);
  const Variable result = k_.variable(k_.splat(zero, lanes.count));
  k_.branch(k_.any(*active.mask), [&] { result.set(product_.left().stored_vector(source.index, active)); });
  return result.get();
}

}  // namespace sinter::kernel
