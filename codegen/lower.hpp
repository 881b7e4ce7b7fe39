// From a fusion plan to a program that lacks only its machine code and its packed constants.
#pragma once

#include "sinter/codegen/constants.hpp"

namespace sinter {

struct LoweredProgram {
  Program program;
  // What the steps' kernel numbers refer to. Groups that lower alike, as a model's layers do, share one.
  std::vector<kernel::Kernel> kernels;
  ConstantPool constants;
};

// A back end's way to give one group its loops.
using Scheduler = std::function<kernel::LoweredGroup(kernel::Frame&&)>;

LoweredProgram lower(const fusion::Plan& plan, const Scheduler& schedule);

}  // namespace sinter
