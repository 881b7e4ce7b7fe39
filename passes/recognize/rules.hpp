// The rules of `recognize`. Each finds one composite by its structure.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes {

// e / sum(e) with e = exp(x - max(x)) -> softmax(x)
Value find_softmax(Rewriter& rewrite, const Node& node);

// x / sqrt(mean(x * x) + epsilon) -> rms_norm(x)
Value find_rms_norm(Rewriter& rewrite, const Node& node);

// rms_norm(x - mean(x)) -> layer_norm(x)
Value find_layer_norm(Rewriter& rewrite, const Node& node);

// x * (1 + erf(x / sqrt(2))) / 2 -> gelu(x), and the same for its approximation by tanh
Value find_gelu(Rewriter& rewrite, const Node& node);

// matmul(softmax(matmul(q, kT) * scale + bias), v) -> attention(q, k, v, bias)
Value find_attention(Rewriter& rewrite, const Node& node);

}  // namespace sinter::passes
