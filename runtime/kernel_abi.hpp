// The contract between generated code and the runtime. A kernel refers to no symbol: all that it needs comes
// through its arguments.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sinter {

// The functions of the C library that kernels may call, on doubles.
enum class LibraryFunction {
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  tanh,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  pow,
  atan2,
  fmod
};

// Replaces each of `values` by the function of it, and of the same entry of `second` if it takes two.
using LibraryRoutine = void (*)(double* values, const double* second, std::int64_t count);

// Indexed by LibraryFunction.
const LibraryRoutine* library_routines();

// One thread's private memory for one launch.
struct Workspace {
  static constexpr std::int64_t no_fault = -1;

  std::byte* scratch = nullptr;
  const LibraryRoutine* library = nullptr;
  // A kernel that meets an index out of range records which check failed, reads element 0 instead, and goes
  // on.
  std::int64_t failed_check = no_fault;
  std::int64_t failed_index = 0;
};

// Runs the tasks from `begin` to below `end`. Tasks write disjoint elements, and their results do not depend
// on how they are shared out.
using KernelFunction = void (*)(void* const* buffers, const std::int64_t* symbols, std::int64_t begin,
                                std::int64_t end, Workspace* workspace);

}  // namespace sinter
