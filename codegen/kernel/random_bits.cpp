#include "sinter/codegen/kernel/random_bits.hpp"

#include <array>

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {
namespace {

constexpr int word_bits = 32;

// Two u32s.
struct Words {
  Value low;
  Value high;
};

Words split_words(Value wide) {
  const Value low = convert(wide, DType::u32);
  return {low, convert(wide >> word_bits, DType::u32)};
}

// Both compilers make one instruction of this where the machine has it.
Value rotate_left(Value word, int count) {
  const Value upper = word << count;
  return upper | (word >> (word_bits - count));
}

// The first word of Threefry-2x32 with 20 rounds, which adds its key after every four.
Value threefry(const Words& key, const Words& counter) {
  constexpr std::array<std::array<int, 4>, 2> rotations = {{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr std::uint32_t parity = 0x1BD11BDA;
  constexpr int groups = 5;

  const std::array keys = {key.low, key.high, key.low ^ key.high ^ parity};
  Value a = counter.low + keys[0];
  Value b = counter.high + keys[1];
  for (int group = 1; group <= groups; ++group) {
    for (const int rotation : rotations[(group - 1) % 2]) {
      a = a + b;
      b = rotate_left(b, rotation) ^ a;
    }
    a = a + keys[group % 3];
    b = b + (keys[(group + 1) % 3] + group);
  }
  return a;
}

}  // namespace

Value random_bits(const ir::RandomBits& op, Value key, const Dim& position) {
  Builder& k = *key.builder;
  const auto offset = static_cast<std::int64_t>(op.stream * ir::RandomBits::stream_spacing);
  const Words stream_key = split_words(key + k.integer(DType::u64, offset));
  Words counter = split_words(k.index(position));
  if (element_count(op.shape).bounds().high <= std::int64_t{1} << word_bits)
    counter.high = like(counter.low, 0);
  return threefry(stream_key, counter);
}

}  // namespace sinter::kernel
