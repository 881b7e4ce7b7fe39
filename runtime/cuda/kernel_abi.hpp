// The contract between generated CUDA kernels and the runtime. A kernel is `extern "C"`, runs on a grid and
// blocks of one dimension, uses only static shared memory, and takes these parameters, each of 8 bytes:
//   a pointer for each of the step's buffers, aligned to 16 bytes
//   the value of each of the inputs' symbols, and then of each found size
//   a pointer to the scratch, aligned to 16 bytes
//   a pointer to the run's DeviceFault
//   a number that tells the runtime which step this is
#pragma once

#include <cstdint>

namespace sinter::cuda {

// The widest access of a kernel, in bytes.
inline constexpr int buffer_alignment = 16;

// Zero until an index fails. The first thread to meet an index out of range fills it in, and all go on with
// element 0, so a bad index never becomes a bad access. In a program that updates state, later steps then do
// nothing.
struct DeviceFault {
  std::uint64_t step_plus_one = 0;
  std::uint64_t check = 0;
  std::int64_t index = 0;
};

}  // namespace sinter::cuda
