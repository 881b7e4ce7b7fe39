// Why fusion made the kernels that it did, noted as it decides.
#pragma once

#include <map>
#include <string>

#include "sinter/graph/ir/graph.hpp"

namespace sinter::fusion {

struct Decisions {
  // A join that was weighed and not made. The two roots may still have met in one kernel by another way.
  struct Refusal {
    ir::Value earlier;
    ir::Value later;
    std::string reason;
  };

  std::vector<Refusal> refusals;
  // Why a node is a root, rather than part of its users' expressions.
  std::map<ir::Value, std::string_view> roots;

  void refuse(ir::Value earlier, ir::Value later, std::string_view reason) {
    refusals.emplace_back(Refusal{earlier, later}).reason = reason;
  }
};

}  // namespace sinter::fusion
