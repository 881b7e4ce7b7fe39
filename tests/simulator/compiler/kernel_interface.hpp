// What a kernel that was compiled for the host and the simulated device know of each other. This text also
// opens every such source, so it includes nothing.
#pragma once

namespace sinter::simulator {

enum class Operand { f16, bf16, tf32 };

// One thread's registers in a tensor-core product.
struct Fragments {
  unsigned a[4];
  unsigned b[2];
  float sums[4];
};

// The running thread, and what it can ask of the device. A `line` tells the places of a source apart.
struct Hardware {
  unsigned long long block;
  unsigned long long thread;
  void* (*shared_array)(int identity, unsigned long long bytes);
  void (*barrier)(int line);
  unsigned (*exchange)(unsigned value, int mask);
  void (*mma)(Operand operand, Fragments* fragments, int line);
  void (*misaligned)();
};

struct KernelEntry {
  const char* name;  // null in the entry that ends a table
  void (*run)(const unsigned long long* parameters);
  const bool* is_pointer;  // for each parameter
  int parameter_count;
  int thread_limit;
};

// Each shared object has one function of this type, which connects it to the device and returns its kernels.
using Connect = const KernelEntry*(const Hardware* hardware);

}  // namespace sinter::simulator
