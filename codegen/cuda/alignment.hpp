// Which of a kernel's vector accesses are aligned whatever the run's sizes. Those need no test at run time,
// and without that branch the GPU's compiler can start a thread's loads together.
#pragma once

#include <vector>

#include "sinter/codegen/kernel/ir.hpp"

namespace sinter::cuda {

class Alignment {
 public:
  explicit Alignment(const kernel::Kernel& kernel);

  // For a load or a store of consecutive elements of `type`.
  bool allows_wide_access(const kernel::Instruction& access, kernel::Type type) const;

 private:
  int zero_bits_of(const kernel::Instruction& instruction) const;

  const kernel::Kernel& kernel_;
  std::vector<int> zero_bits_;  // for each instruction, how many of an integer's lowest bits are always 0
};

}  // namespace sinter::cuda
