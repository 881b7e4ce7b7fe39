// Attention for one query at a time, as in a step of decoding. Vectors run along the features, so no lane is
// idle, and each key and value is read once, where it lies.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"

namespace sinter::cpu {

class SingleQuery {
 public:
  // Whether the attention of this frame has keys and values of a fixed, modest size with contiguous features.
  static bool suits(kernel::Frame& frame);

  SingleQuery(kernel::Frame& frame, const Machine& machine);

  // Leaves the result for `query` of the matrices at `batch` in that `row` of `result`.
  void attend(const kernel::Index& batch, const Dim& query, const ScratchMatrix& result,
              const Dim& row) const;

 private:
  // Some keys of one query.
  struct Stretch {
    const kernel::Index& batch;
    Dim query;
    Dim first_key;
    Dim keys;
  };

  kernel::Value splat(double number) const;
  kernel::Value features(const kernel::MatrixOperand& operand, const kernel::Index& index,
                         const kernel::Lanes& lanes) const;
  void prefetch_after(const kernel::Index& batch, const Dim& key, const Dim& feature) const;
  kernel::Value dot_products(const Stretch& stretch, const Dim& first) const;
  kernel::Value compute_scores(const Stretch& stretch, kernel::Value top) const;
  kernel::Value weigh_scores(const Stretch& stretch, kernel::Value shift) const;
  void add_values(const Stretch& stretch, kernel::Value factor) const;

  kernel::Builder& k_;
  const ir::Node& node_;
  DType dtype_;
  int lanes_;
  int sum_vectors_;
  kernel::MatrixOperand queries_;
  kernel::MatrixOperand keys_;
  kernel::MatrixOperand values_;
  std::optional<kernel::MatrixOperand> bias_;
  Dim key_count_;
  std::int64_t depth_;
  std::int64_t width_;

  // One row each.
  kernel::Buffer query_;
  kernel::Buffer scores_;
  kernel::Buffer sums_;
};

}  // namespace sinter::cpu
