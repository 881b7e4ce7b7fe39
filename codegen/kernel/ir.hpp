// Kernel IR: explicit loops over scalars and vectors, which know nothing of tensors or of any one machine.
#pragma once

#include <string>
#include <vector>

#include "sinter/graph/types/dtype.hpp"

namespace sinter::kernel {

// A scalar, or a vector of `lanes` of them. Never a 16-bit float: those are stored as u16 and computed as
// f32.
struct Type {
  DType dtype = DType::i64;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

// Operands have the result's lanes unless stated. Integers wrap. Floats round each step: only `fma` fuses.
enum class Opcode {
  constant,    // a scalar whose bits are `immediate`; a float is held as a double
  symbol,      // the run's symbol number `immediate`
  task_begin,  // the range of tasks to run
  task_end,
  thread_index,  // on a GPU, where a task is a block of threads and `task_begin` is this thread's
  lane_index,    // 0, 1, 2, ...
  splat,         // (scalar)
  neg,
  abs,  // of floats, as are the next four
  sqrt,
  floor,
  ceil,
  round,
  add,
  sub,
  mul,
  div,  // an integer divisor is never 0, nor -1
  rem,  // of integers, likewise
  fma,  // a*b + c, rounded once where the machine can
  dot,  // (a, b, c): each lane of c plus a times as many neighbouring lanes of b. On a CPU, for a of two bf16
        // (as u16) or i16 and b of the same, or for a of four u8 and b of i8
  maximum,  // of f32, on a GPU. NaN wins, and +0 is above -0
  minimum,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,  // keeps the sign of a signed type
  equal,
  not_equal,  // the only comparison that NaN satisfies
  less,
  less_equal,
  select,
  convert,   // a float that its integer type cannot hold gives an arbitrary value
  from_f16,  // u16 to f32 and back, on a CPU that has instructions for them
  to_f16,
  bitcast,
  shuffle,  // (a, b): the lanes `pattern` of the two joined; one lane gives a scalar
  join,     // (scalars...): a vector of them
  any,      // whether any lane of a bool is set

  // The rest depend on where they stand.
  load,   // (offset, [mask]) from buffer `immediate`. A scalar offset is the first of consecutive elements; a
          // vector gives each lane's. Lanes that the mask clears are not touched, and read as 0.
  store,  // (offset, value, [mask]), likewise
  prefetch,  // (offset) into the outer caches; any offset is harmless
  read,      // variable `immediate`
  write,     // (value)
  call,      // (a, [b]) of f64: LibraryFunction `immediate`
  fault,     // (index): index check `immediate` has failed
  barrier,   // waits for the block's threads, and makes their stores visible
  exchange,  // (scalar): its value in the thread of this warp whose number differs by the bits of `immediate`
  mma,       // (a, b, c): the warp's fragments of a*b + c, on tensor cores, for the MmaKind `immediate`
  loop,  // (begin, end): runs `body` with this instruction's value as the counter; `immediate` asks to unroll
         // it
  branch,  // (scalar condition): runs `body`, or else `otherwise`
};

// What the factors of an `mma` hold. Its operands are u32x4, u32x2 and f32x4.
enum class MmaKind { f16, bf16, tf32 };

constexpr bool is_pure(Opcode opcode) { return opcode < Opcode::load; }

// An instruction's position in its kernel, which also names its result.
using Id = int;
using Block = std::vector<Id>;

struct Instruction {
  Opcode opcode = Opcode::constant;
  Type type;
  std::vector<Id> operands;
  std::int64_t immediate = 0;
  std::vector<int> pattern;
  Block body;
  Block otherwise;
};

// Memory that a kernel addresses by element: one of its arguments, a part of its scratch, or the shared
// memory of a GPU's block.
struct BufferInfo {
  static constexpr int in_scratch = -1;
  static constexpr int in_shared = -2;

  DType dtype = DType::f32;
  int argument = in_scratch;
  Id scratch_offset = 0;  // in bytes
  std::int64_t shared_elements = 0;
};

struct Kernel {
  std::vector<Instruction> instructions;
  std::vector<BufferInfo> buffers;
  std::vector<Type> variables;
  Block body;
  int threads = 1;  // in a block
};

// Kernels with the same text do the same thing.
std::string to_string(const Kernel& kernel);

}  // namespace sinter::kernel
