#include "sinter/examples/server/batch.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

namespace server {

using sinter::Dim;
using sinter::Tensor;

void require_batch_axis(const sinter::Signature& signature) {
  if (signature.inputs.empty() || !signature.found_sizes.empty()) {
    throw std::invalid_argument("cannot batch a model that has no inputs, or that finds sizes as it runs");
  }
  const sinter::Shape& first = signature.inputs[0].type.shape;
  const Dim batch = first.empty() ? Dim(1) : first[0];
  const auto depends_on_batch = [&](const Dim& size) {
    return std::ranges::count(size.symbols(), batch) > 0;
  };
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    for (const sinter::Port& port : *ports) {
      const sinter::Shape& shape = port.type.shape;
      if (!batch.symbol_name() || shape.empty() || shape[0] != batch ||
          std::any_of(shape.begin() + 1, shape.end(), depends_on_batch)) {
        throw std::invalid_argument(fmt::format(
            "cannot batch: {} is {}, but every input and output must start with the same symbolic size, and "
            "have it nowhere else",
            port.name, to_string(port.type)));
      }
    }
  }
}

std::int64_t row_count(const Tensors& inputs) { return inputs[0].extents()[0]; }

bool can_join(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return std::ranges::equal(std::span(x.extents()).subspan(1), std::span(y.extents()).subspan(1));
  });
}

Tensors join(std::span<const Tensors* const> requests) {
  std::int64_t rows = 0;
  for (const Tensors* request : requests) rows += row_count(*request);
  Tensors joined;
  for (std::size_t i = 0; i < requests[0]->size(); ++i) {
    const Tensor& first = (*requests[0])[i];
    sinter::Extents extents = first.extents();
    extents[0] = rows;
    std::byte* end = joined.emplace_back(first.dtype(), extents).mutable_bytes().data();
    for (const Tensors* request : requests) end = std::ranges::copy((*request)[i].bytes(), end).out;
  }
  return joined;
}

Tensors take_rows(const Tensors& outputs, std::int64_t first, std::int64_t count) {
  Tensors taken;
  for (const Tensor& output : outputs) {
    sinter::Extents extents = output.extents();
    const std::size_t row_bytes = extents[0] == 0 ? 0 : output.bytes().size() / extents[0];
    extents[0] = count;
    taken.emplace_back(
        sinter::TensorView{output.dtype(), extents, output.bytes().data() + first * row_bytes});
  }
  return taken;
}

}  // namespace server
