#include "sinter/modules/onnx/operators/heads.hpp"

#include <cmath>

#include "sinter/modules/onnx/operators/precision.hpp"

namespace sinter::onnx {
namespace {

// Repeats each head of the keys or values for the heads of `q` that share it.
GraphTensor shared_with(const GraphTensor& q, const GraphTensor& own) {
  if (q.rank() != 4 || own.rank() != 4)
    reject("{} and {} are not both split into heads", q.type(), own.type());
  GraphTensor x = cast(own, q.dtype());
  const Dim heads = q.dim(1);
  if (x.dim(1) == heads || x.dim(1) == 1 || x.dim(1) == 0) return x;
  const Shape grouped{x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)};
  return reshape(broadcast_to(unsqueeze(x, 2), grouped), {x.dim(0), heads, x.dim(2), x.dim(3)});
}

double scale_of(const GraphTensor& q, const Scoring& scoring) {
  if (scoring.scale) return *scoring.scale;
  if (!q.dim(-1).is_static()) refuse("a symbolic head size and no scale");
  return 1 / std::sqrt(std::max<double>(q.dim(-1).value(), 1));
}

}  // namespace

GraphTensor split_heads(const GraphTensor& x, const Dim& heads) {
  if (x.rank() != 3 || provably_at_most(heads, 0)) reject("{} does not split into {} heads", x.type(), heads);
  return permute(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

GraphTensor merge_heads(const GraphTensor& x) {
  return reshape(permute(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

void Scoring::add(const GraphTensor& term) { bias = bias ? *bias + term : term; }

void Scoring::hide_unless(const GraphTensor& visible, DType dtype) {
  bias = where(visible, bias ? *bias : visible.graph().scalar(0, dtype), -HUGE_VAL);
}

GraphTensor attention_scores(const GraphTensor& q, const GraphTensor& k, const Scoring& scoring) {
  const GraphTensor wide = widened(q);
  GraphTensor scores = matmul(wide, transpose(shared_with(wide, k))) * scale_of(q, scoring);
  if (scoring.softcap > 0) scores = tanh(scores / scoring.softcap) * scoring.softcap;
  return scoring.bias ? scores + widened(*scoring.bias) : scores;
}

GraphTensor attend(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v, const Scoring& scoring) {
  if (scoring.softcap > 0) {
    const GraphTensor weights = softmax(attention_scores(q, k, scoring));
    return cast(matmul(weights, shared_with(weights, v)), q.dtype());
  }
  return attention(q, shared_with(q, k), shared_with(q, v),
                   {.mask = scoring.bias, .scale = scale_of(q, scoring)});
}

GraphTensor rotate_pairs(const GraphTensor& x, const GraphTensor& cosines, const GraphTensor& sines,
                         bool interleaved) {
  if (x.rank() != 4 || cosines.rank() != 3 || sines.rank() != 3)
    reject("{} and {} cannot turn {}", cosines.type(), sines.type(), x.type());
  const Dim pairs = cosines.dim(2);
  const std::vector<GraphTensor> parts = split_sizes(widened(x), {2 * pairs, x.dim(3) - 2 * pairs}, 3);
  const GraphTensor first = slice(parts[0], 3, interleaved ? Range{.step = 2} : Range{.stop = pairs});
  const GraphTensor second =
      slice(parts[0], 3, interleaved ? Range{.start = 1, .step = 2} : Range{.start = pairs});
  const GraphTensor cosine = unsqueeze(widened(cosines), 1);
  const GraphTensor sine = unsqueeze(widened(sines), 1);
  const std::vector halves{first * cosine - second * sine, first * sine + second * cosine};
  const GraphTensor turned = interleaved ? flatten(stack(halves, 4), 3) : concat(halves, 3);
  return cast(parts[1].dim(3) == 0 ? turned : concat({turned, parts[1]}, 3), x.dtype());
}

}  // namespace sinter::onnx
