#include "sinter/codegen/cuda/alignment.hpp"

#include <algorithm>
#include <bit>

#include "sinter/runtime/cuda/kernel_abi.hpp"

namespace sinter::cuda {
namespace {

using kernel::Opcode;

constexpr int most_zero_bits = std::countr_zero(unsigned{buffer_alignment});

}  // namespace

Alignment::Alignment(const kernel::Kernel& kernel) : kernel_(kernel) {
  zero_bits_.reserve(kernel.instructions.size());
  for (const kernel::Instruction& instruction : kernel.instructions)
    zero_bits_.push_back(
        is_integer(instruction.type.dtype) ? std::min(zero_bits_of(instruction), most_zero_bits) : 0);
}

int Alignment::zero_bits_of(const kernel::Instruction& instruction) const {
  const auto of = [&](std::size_t operand) { return zero_bits_.at(instruction.operands[operand]); };
  switch (instruction.opcode) {
    case Opcode::constant: return std::countr_zero(static_cast<std::uint64_t>(instruction.immediate));
    case Opcode::neg: return of(0);
    case Opcode::add:
    case Opcode::sub: return std::min(of(0), of(1));
    case Opcode::mul: return of(0) + of(1);
    case Opcode::select: return std::min(of(1), of(2));
    default: return 0;
  }
}

bool Alignment::allows_wide_access(const kernel::Instruction& access, kernel::Type type) const {
  if (kernel_.buffers[access.immediate].argument == kernel::BufferInfo::in_shared) return true;
  const int bytes = size_of(type.dtype);
  return std::has_single_bit(static_cast<unsigned>(type.lanes)) &&
         bytes << zero_bits_[access.operands.front()] >= std::min(bytes * type.lanes, buffer_alignment);
}

}  // namespace sinter::cuda
