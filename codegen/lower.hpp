// From a fusion plan to a program that lacks only its machine code and its packed constants.
#pragma once

#include "sinter/codegen/constants.hpp"

namespace sinter {

struct LoweredProgram {
  Program program;
  // What the steps' kernel numbers refer to. Groups that lower alike, as a model's layers do, share one.
  std::vector<kernel::Kernel> kernels;
  // For each kernel, the nodes of the first group that it was made for.
  std::vector<std::vector<std::string>> nodes;
  ConstantPool constants;
  // For each step, its group in the plan. For each node that lies in the arena, its slot.
  std::vector<std::size_t> groups;
  ir::ValueMap<std::optional<std::size_t>> slots;
};

// What lowering needs of a back end.
struct Scheduler {
  // Gives one group its loops, in one launch or several. Several threads call it at once, and of groups that
  // are alike (alike_groups.hpp) it sees only the first.
  std::function<std::vector<kernel::LoweredGroup>(const fusion::Group& group, std::span<const Dim> symbols)>
      schedule;
  // Whether its kernels read each operand only in the stage that needs it, as `may_overwrite` assumes.
  bool works_in_place = false;
};

LoweredProgram lower(const fusion::Plan& plan, const Scheduler& scheduler);

// One line that says what a kernel computes and how often it is launched.
std::string describe_kernel(const LoweredProgram& lowered, std::size_t number);

}  // namespace sinter
