// Recognition of composites that an exporter has spelled out.
#include "sinter/passes/pass.hpp"
#include "sinter/passes/recognize/rules.hpp"

namespace sinter::passes {

Pass recognize() {
  const std::vector<Rule> rules = {
      {"find-softmax", "mul div", find_softmax},        {"find-rms-norm", "mul div", find_rms_norm},
      {"find-layer-norm", "rms_norm", find_layer_norm}, {"find-gelu", "mul div", find_gelu},
      {"find-attention", "matmul", find_attention},
  };
  return {"recognize",
          "finds softmax, layer norm, RMS norm, GELU and attention in decomposed spellings",
          {rules}};
}

}  // namespace sinter::passes
