#include "sinter/graph/ir/ops/sources.hpp"

#include <bit>
#include <numeric>

namespace sinter::ir {
namespace {

// From Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
std::uint32_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t parity = 0x1BD11BDA;
  constexpr std::uint32_t rounds = 20;
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const std::array keys = {low, high, low ^ high ^ parity};
  std::uint32_t a = static_cast<std::uint32_t>(counter) + low;
  std::uint32_t b = static_cast<std::uint32_t>(counter >> 32) + high;
  for (std::uint32_t round = 1; round <= rounds; ++round) {
    a += b;
    b = std::rotl(b, rotations[(round - 1) % rotations.size()]) ^ a;
    if (round % 4 != 0) continue;
    a += keys[round / 4 % 3];
    b += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return a;
}

}  // namespace

TensorType Input::infer(Inference& in) const {
  in.expect_operands(0);
  if (initial) return initial->type();
  in.expect_sizes(type.shape);
  const auto fits = [](const Dim& dim, std::int64_t extent) { return !dim.is_static() || dim == extent; };
  if (pinned && (pinned->dtype() != type.dtype || !std::ranges::equal(type.shape, pinned->extents(), fits)))
    in.fail(ErrorCode::type_mismatch, "the pinned value has another type");
  return type;
}

Tensor Input::evaluate(const Evaluation&) {
  throw Error(ErrorCode::internal, "an input is bound by the run, not evaluated");
}

TensorType Constant::infer(Inference& in) const {
  in.expect_operands(0);
  return value.type();
}

TensorType Iota::infer(Inference& in) const {
  in.expect_operands(0);
  in.expect_sizes({length});
  return {DType::i64, {length}};
}

Tensor Iota::evaluate(const Evaluation& in) {
  Tensor result = in.zeros();
  const std::span<std::int64_t> values = result.mutable_data<std::int64_t>();
  std::iota(values.begin(), values.end(), std::int64_t{0});
  return result;
}

TensorType DimValue::infer(Inference& in) {
  in.expect_operands(0);
  return {DType::i64, {}};
}

Tensor DimValue::evaluate(const Evaluation& in) const {
  return Tensor::of<std::int64_t>({}, {dim.evaluate(in.bindings)});
}

TensorType RandomBits::infer(Inference& in) const {
  in.expect_operands(1);
  if (in[0] != TensorType{DType::u64, {}}) in.fail(ErrorCode::type_mismatch, "the key must be a u64 scalar");
  in.expect_sizes(shape);
  return {DType::u32, shape};
}

Tensor RandomBits::evaluate(const Evaluation& in) const {
  const std::uint64_t key = in[0].data<std::uint64_t>()[0] + stream * stream_spacing;
  Tensor result = in.zeros();
  std::uint64_t position = 0;
  for (std::uint32_t& bits : result.mutable_data<std::uint32_t>()) bits = threefry(key, position++);
  return result;
}

}  // namespace sinter::ir
