// Shapes that the C++ compiler checks: an optional layer over the same tensors and the same graph.
#pragma once

#include "sinter/graph/ops.hpp"

namespace sinter {

// In the place of a size that is not known at compile time.
inline constexpr std::int64_t dynamic = -1;

namespace detail {

constexpr bool sizes_agree(std::int64_t a, std::int64_t b) { return a == b || a == dynamic || b == dynamic; }

// Throws unless `tensor` has these sizes.
void check_sizes(const GraphTensor& tensor, std::span<const std::int64_t> sizes, Location location);

}  // namespace detail

// A GraphTensor whose type tells its shape. Ops that have no overload here take it as a plain GraphTensor.
template <std::int64_t... Sizes>
class Shaped : public GraphTensor {
  static_assert(((Sizes >= dynamic) && ...), "Shaped: a size cannot be negative");

 public:
  static constexpr std::array<std::int64_t, sizeof...(Sizes)> sizes{Sizes...};

  // Throws if the tensor has another shape.
  explicit Shaped(const GraphTensor& tensor, Location location = Location::current()) : GraphTensor(tensor) {
    detail::check_sizes(tensor, sizes, location);
  }

  template <std::int64_t... Others>
  Shaped(const Shaped<Others...>& other, Location location = Location::current())
      : Shaped(static_cast<const GraphTensor&>(other), location) {
    static_assert(std::ranges::equal(sizes, Shaped<Others...>::sizes, detail::sizes_agree),
                  "Shaped: the tensor has another shape");
  }
};

namespace detail {

// The Shaped of an array of sizes.
template <auto Sizes, typename Positions = std::make_index_sequence<Sizes.size()>>
struct ShapedFrom;

template <auto Sizes, std::size_t... Positions>
struct ShapedFrom<Sizes, std::index_sequence<Positions...>> {
  using Type = Shaped<Sizes[Positions]...>;
};

template <std::size_t Rank>
using SizeArray = std::array<std::int64_t, Rank>;

// Counting from 1 at the last axis. One that is missing is 1, as in a broadcast.
constexpr std::int64_t from_end(std::span<const std::int64_t> sizes, std::size_t count) {
  return count <= sizes.size() ? sizes[sizes.size() - count] : 1;
}

template <std::size_t A, std::size_t B>
struct Product {
  SizeArray<std::max(A, B) - (A == 1 || B == 1 ? 1 : 0)> sizes{};
  bool inner_sizes_agree = true;
  bool batches_broadcast = true;

  constexpr Product(const SizeArray<A>& a, const SizeArray<B>& b)
      : inner_sizes_agree(sizes_agree(from_end(a, 1), from_end(b, B == 1 ? 1 : 2))) {
    auto next = sizes.begin();
    for (std::size_t axis = std::max(A, B); axis > 2; --axis) {
      const std::int64_t left = from_end(a, axis);
      const std::int64_t right = from_end(b, axis);
      batches_broadcast = batches_broadcast && (sizes_agree(left, right) || left == 1 || right == 1);
      *next++ = left == 1 || right == 1 ? left * right : std::max(left, right);
    }
    if (A > 1) *next++ = from_end(a, 2);
    if (B > 1) *next = from_end(b, 1);
  }
};

template <std::size_t Rank>
constexpr SizeArray<Rank> transposed(SizeArray<Rank> sizes) {
  if constexpr (Rank >= 2) std::swap(sizes[Rank - 2], sizes[Rank - 1]);
  return sizes;
}

}  // namespace detail

template <std::int64_t... A, std::int64_t... B>
auto matmul(const Shaped<A...>& a, const Shaped<B...>& b, Location location = Location::current()) {
  static_assert(sizeof...(A) > 0 && sizeof...(B) > 0, "matmul: an operand has no axes");
  constexpr detail::Product product(Shaped<A...>::sizes, Shaped<B...>::sizes);
  static_assert(product.inner_sizes_agree, "matmul: inner sizes differ");
  static_assert(product.batches_broadcast, "matmul: the leading sizes do not broadcast");
  const GraphTensor& left = a;
  return typename detail::ShapedFrom<product.sizes>::Type(matmul(left, b, location), location);
}

template <std::int64_t... Sizes>
auto transpose(const Shaped<Sizes...>& x, Location location = Location::current()) {
  const GraphTensor& plain = x;
  return typename detail::ShapedFrom<detail::transposed(Shaped<Sizes...>::sizes)>::Type(
      transpose(plain, location), location);
}

}  // namespace sinter
