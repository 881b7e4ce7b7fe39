// How fast each kernel of a profile ran, and how near that is to the machine's limits.
#pragma once

#include "sinter/codegen/inspect/inspect.hpp"

namespace sinter::diagnose {

struct KernelRates {
  double ms = 0;
  double gflops = 0;
  double gbs = 0;
  // As shares of the limits, where those are known.
  std::optional<double> flops_share;
  std::optional<double> bandwidth_share;
};

// In launch order. Throws for an inspection without a profile.
std::vector<KernelRates> kernel_rates(const Inspection& inspection);

}  // namespace sinter::diagnose
