#include "sinter/tests/simulator/device/tensor_core.hpp"

#include <bit>

namespace sinter::simulator {
namespace {

constexpr int rows = 16;
constexpr int columns = 8;
constexpr int greatest_depth = 16;

// Doubles hold every product exactly. The manual leaves the order and rounding of the sum open.
struct Matrices {
  double a[rows][greatest_depth];
  double b[greatest_depth][columns];
};

// Element `i` of registers that each hold two, from low to high.
float packed_element(Operand operand, const unsigned* registers, int i) {
  const unsigned bits = (registers[i / 2] >> (i % 2 * 16)) & 0xFFFF;
  return operand == Operand::f16 ? from_f16(bits) : std::bit_cast<float>(bits << 16);
}

// The hardware ignores the low 13 bits. It does not round.
float from_tf32(unsigned bits) { return std::bit_cast<float>(bits & 0xFFFFE000); }

void place_m16n8k16(Matrices& matrices, Operand operand, const Fragments& own, int group, int member) {
  for (int i = 0; i < 8; ++i) {
    const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
    const int column = member * 2 + (i & 1) + (i < 4 ? 0 : 8);
    matrices.a[row][column] = packed_element(operand, own.a, i);
  }
  for (int i = 0; i < 4; ++i) {
    const int row = member * 2 + (i & 1) + (i < 2 ? 0 : 8);
    matrices.b[row][group] = packed_element(operand, own.b, i);
  }
}

void place_m16n8k8(Matrices& matrices, const Fragments& own, int group, int member) {
  for (int i = 0; i < 4; ++i) {
    const int row = i == 0 || i == 2 ? group : group + 8;
    const int column = i < 2 ? member : member + 4;
    matrices.a[row][column] = from_tf32(own.a[i]);
  }
  matrices.b[member][group] = from_tf32(own.b[0]);
  matrices.b[member + 4][group] = from_tf32(own.b[1]);
}

}  // namespace

float from_f16(unsigned bits) {
  const unsigned sign = (bits & 0x8000) << 16;
  const unsigned rest = (bits & 0x7FFF) << 13;
  if ((bits & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | rest | 0x7F800000);
  return std::bit_cast<float>(sign | rest) * 0x1p112F;  // the difference of the exponents' biases
}

void multiply_fragments(Operand operand, const std::array<Fragments*, warp_size>& lanes) {
  Matrices matrices;
  for (int lane = 0; lane < warp_size; ++lane) {
    if (operand == Operand::tf32) {
      place_m16n8k8(matrices, *lanes[lane], lane >> 2, lane % 4);
    } else {
      place_m16n8k16(matrices, operand, *lanes[lane], lane >> 2, lane % 4);
    }
  }
  const int depth = operand == Operand::tf32 ? 8 : 16;
  double product[rows][columns] = {};
  for (int k = 0; k < depth; ++k) {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column)
        product[row][column] += matrices.a[row][k] * matrices.b[k][column];
    }
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int row = (lane >> 2) + (i < 2 ? 0 : 8);
      const int column = lane % 4 * 2 + (i & 1);
      lanes[lane]->sums[i] = static_cast<float>(lanes[lane]->sums[i] + product[row][column]);
    }
  }
}

}  // namespace sinter::simulator
