#include "sinter/codegen/cpu/schedule/single_query.hpp"

#include <cmath>

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {

using namespace kernel;

namespace {

// Keys between two rescalings of the result, and a multiple of any vector.
constexpr std::int64_t block_keys = 128;
// The code for the values is unrolled over their width.
constexpr std::int64_t widest_values = 256;

const ir::Node& attention_of(const Frame& frame) {
  return frame.graph()[frame.group().members.front().value];
}

}  // namespace

bool SingleQuery::suits(Frame& frame) {
  const MatrixOperand keys(frame, attention_of(frame).input(1));
  const MatrixOperand values(frame, attention_of(frame).input(2));
  return keys.shape().back().is_static() && values.shape().back().is_static() &&
         values.shape().back().value() <= widest_values && keys.is_contiguous_along(-1) &&
         values.is_contiguous_along(-1);
}

SingleQuery::SingleQuery(Frame& frame, const Machine& machine)
    : k_(frame.builder()),
      node_(attention_of(frame)),
      dtype_(arithmetic_dtype(node_.type.dtype)),
      lanes_(machine.lanes(dtype_)),
      sum_vectors_(machine.vector_registers / 2),
      queries_(frame, node_.input(0)),
      keys_(frame, node_.input(1)),
      values_(frame, node_.input(2)),
      key_count_(keys_.shape().end()[-2]),
      depth_(keys_.shape().back().value()),
      width_(values_.shape().back().value()),
      query_(k_.scratch(dtype_, round_up(depth_, lanes_))),
      scores_(k_.scratch(dtype_, block_keys)),
      sums_(k_.scratch(dtype_, round_up(width_, lanes_))) {
  if (node_.operands.size() == 4) bias_.emplace(frame, node_.input(3));
}

Value SingleQuery::splat(double number) const { return k_.splat(k_.constant(dtype_, number), lanes_); }

// With 0 in the lanes past the last feature.
Value SingleQuery::features(const MatrixOperand& operand, const Index& index, const Lanes& lanes) const {
  const Value vector = k_.splat(operand.element(index, lanes), lanes_);
  return lanes.mask ? select(*lanes.mask, vector, 0) : vector;
}

// The same online softmax as for a tile of queries. Its state is held in every lane.
void SingleQuery::attend(const Index& batch, const Dim& query, const ScratchMatrix& result,
                         const Dim& row) const {
  const auto for_sums = [&](const Builder::LoopBody& body) {
    k_.for_each(ceil_div(width_, lanes_),
                [&](const Dim& vector) { body(vector * lanes_ + k_.lane(lanes_)); });
  };
  for_vectors(k_, depth_, lanes_, [&](const Dim& step, const Lanes& lanes) {
    k_.store(query_, step, features(queries_, matrix_index(batch, query, k_.bounded(step, depth_)), lanes),
             {lanes_});
  });
  for_sums([&](const Dim& columns) { k_.store(sums_, columns, splat(0), {lanes_}); });
  const Variable top = k_.variable(splat(-HUGE_VAL));
  const Variable total = k_.variable(splat(0));
  k_.for_each(ceil_div(key_count_, block_keys), [&](const Dim& block) {
    const Stretch stretch{batch, query, block * block_keys, min(key_count_ - block * block_keys, block_keys)};
    const Value old_top = top.get();
    const Value new_top = compute_scores(stretch, old_top);
    const Value shift = select(equal(new_top, -HUGE_VAL), 0, new_top);
    const Value factor = exp_of_non_positive(old_top - shift);
    const Value weights = weigh_scores(stretch, shift);
    top.set(new_top);
    total.set(fma(total.get(), factor, weights));
    add_values(stretch, factor);
  });
  const Value reciprocal = select(k_.index(key_count_) > 0, 1 / total.get(), 0);
  for_sums([&](const Dim& columns) {
    result.store(row, columns, k_.load(sums_, columns, {lanes_}) * reciprocal);
  });
}

// A cache is too large to stay near the core from one token to the next. So this fetches the part of the
// next vector of keys, and of this key's value, that starts at `feature`.
void SingleQuery::prefetch_after(const Index& batch, const Dim& key, const Dim& feature) const {
  keys_.prefetch(matrix_index(batch, key + lanes_, feature));
  values_.prefetch(matrix_index(batch, key, feature));
}

// Of the query with a vector of keys from `first` on, one to a lane. Lanes past the last key repeat it.
Value SingleQuery::dot_products(const Stretch& stretch, const Dim& first) const {
  std::vector<Variable> sums;
  sums.reserve(lanes_);
  for (int i = 0; i < lanes_; ++i) sums.push_back(k_.variable(splat(0)));
  for_vectors(k_, depth_, lanes_, [&](const Dim& step, const Lanes& lanes) {
    for (int i = 0; i < lanes_; ++i)
      prefetch_after(stretch.batch, stretch.first_key + first + i, step - k_.lane(lanes_));
    const Value query = k_.load(query_, step, {lanes_});
    for (int i = 0; i < lanes_; ++i) {
      const Dim key = k_.bounded(min(stretch.first_key + first + i, key_count_ - 1), key_count_);
      const Index index = matrix_index(stretch.batch, key, k_.bounded(step, depth_));
      sums[i].set(fma(query, features(keys_, index, lanes), sums[i].get()));
    }
  });
  std::vector<Value> parts(lanes_);
  std::ranges::transform(sums, parts.begin(), &Variable::get);
  parts = transpose(std::move(parts));
  for (int half = lanes_ / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) parts[i] = parts[i] + parts[i + half];
  }
  return parts.front();
}

// Fills whole vectors of `scores_`, and gives the greatest of them and `top`.
Value SingleQuery::compute_scores(const Stretch& stretch, Value top) const {
  const double scale = node_.as<ir::Attention>()->scale;
  const Variable tops = k_.variable(top);
  const bool ragged = may_leave_remainder(key_count_, lanes_);
  for_masked_vectors(k_, stretch.keys, lanes_, ragged, [&](const Dim& keys, const Lanes& lanes) {
    const Value products = dot_products(stretch, keys - k_.lane(lanes_));
    const Index place =
        matrix_index(stretch.batch, stretch.query, k_.bounded(stretch.first_key + keys, key_count_));
    Value scores = bias_ ? fma(products, scale, bias_->element(place, lanes)) : products * scale;
    if (lanes.mask) scores = select(*lanes.mask, scores, -HUGE_VAL);
    k_.store(scores_, keys, scores, {lanes_});
    tops.set(greater_of(scores, tops.get()));  // a NaN reaches the result through its own weight
  });
  return k_.splat(fold_lanes(tops.get(), 1, greater_of), lanes_);
}

// Turns the scores into weights, and gives their sum.
Value SingleQuery::weigh_scores(const Stretch& stretch, Value shift) const {
  const Variable totals = k_.variable(splat(0));
  for_masked_vectors(k_, stretch.keys, lanes_, false, [&](const Dim& keys, const Lanes& lanes) {
    const Value weights = exp_of_non_positive(k_.load(scores_, keys, lanes) - shift);
    k_.store(scores_, keys, weights, lanes);
    totals.set(totals.get() + weights);
  });
  return k_.splat(fold_lanes(totals.get(), 1, [](Value a, Value b) { return a + b; }), lanes_);
}

// `factor` is what the earlier blocks' sums shrink by.
void SingleQuery::add_values(const Stretch& stretch, Value factor) const {
  const std::int64_t columns_in_registers = std::int64_t{sum_vectors_} * lanes_;
  for (std::int64_t first = 0; first < width_; first += columns_in_registers) {
    std::map<std::int64_t, Variable> sums;  // by their first column
    for (std::int64_t column = first; column < std::min(first + columns_in_registers, width_);
         column += lanes_)
      sums.emplace(column, k_.variable(splat(0)));
    k_.for_each(stretch.keys, [&](const Dim& key) {
      const Value weight = k_.load(scores_, key);
      for (const auto& [column, sum] : sums) {
        const Index index = matrix_index(stretch.batch, k_.bounded(stretch.first_key + key, key_count_),
                                         k_.bounded(column + k_.lane(lanes_), width_));
        sum.set(fma(weight, features(values_, index, first_lanes(k_, width_ - column, lanes_)), sum.get()));
      }
    });
    for (const auto& [column, sum] : sums) {
      const Dim columns = column + k_.lane(lanes_);
      k_.store(sums_, columns, fma(k_.load(sums_, columns, {lanes_}), factor, sum.get()), {lanes_});
    }
  }
}

}  // namespace sinter::cpu
