#include "sinter/codegen/cpu/schedule/convolution/convolution.hpp"

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/passes/fuse/depthwise.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Whether each output pixel is one input pixel times a matrix.
bool is_plain_product(const Product& product) {
  const ir::Conv& conv = *product.convolution();
  const auto is_zero = [](const Dim& padding) { return padding == 0; };
  return product.depth() == product.right().shape().end()[-2] && conv.groups == 1 &&
         std::ranges::all_of(conv.before, is_zero) && std::ranges::all_of(conv.after, is_zero) &&
         element_count(product.right().shape()) != 0;
}

}  // namespace

std::string schedule_convolution(Frame& frame, const Machine& machine) {
  const Product product(frame);
  if (fusion::is_small_depthwise(frame.graph(), product.node())) {
    schedule_depthwise(frame, machine);
    return "depthwise";
  }
  if (is_plain_product(product)) {
    schedule_matmul(frame, machine);
    return "pixels";
  }
  if (const std::vector<MinimalFilter> filters = choose_winograd(frame, product, machine); !filters.empty()) {
    schedule_winograd(frame, machine, filters);
    const std::string height = filters.size() == 1 ? "" : std::to_string(filters.front().outputs) + "x";
    return "winograd " + height + std::to_string(filters.back().outputs);
  }
  if (suits_strips(frame, product)) {
    schedule_strips(frame, machine);
    return "strips";
  }
  schedule_implicit_product(frame, machine);
  return "patches";
}

ScratchMemo::ScratchMemo(Builder& k) : k_(k) {
  if (k.scratch_bytes() != 0) throw Error(ErrorCode::internal, "a memo must start its kernel's scratch");
  last_key_ = k.scratch(DType::i64, 1);
}

void ScratchMemo::fill_for(const Dim& key, const Builder::Body& fill) const {
  const Value mark = k_.index(key + 1);
  k_.branch(not_equal(k_.load(last_key_, 0), mark), [&] {
    fill();
    k_.store(last_key_, 0, mark);
  });
}

}  // namespace sinter::cpu
