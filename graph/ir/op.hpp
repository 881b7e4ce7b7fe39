// The op table: every op that a node can be.
#pragma once

#include <any>

#include "sinter/graph/ir/ops/composites.hpp"
#include "sinter/graph/ir/ops/convolution.hpp"
#include "sinter/graph/ir/ops/elementwise.hpp"
#include "sinter/graph/ir/ops/host.hpp"
#include "sinter/graph/ir/ops/lines.hpp"
#include "sinter/graph/ir/ops/movement.hpp"
#include "sinter/graph/ir/ops/reductions.hpp"
#include "sinter/graph/ir/ops/requests.hpp"
#include "sinter/graph/ir/ops/sources.hpp"

namespace sinter::ir {

template <typename... Ops>
struct OpList {
  template <typename T>
  static constexpr bool holds = (std::is_same_v<T, Ops> || ...);

  template <typename T>
  static constexpr int index_of = [] {
    int index = 0;
    static_cast<void>(((!std::is_same_v<T, Ops> && ++index != 0) && ...));
    return index;
  }();
};

using OpTable =
    OpList<Input, Constant, Iota, DimValue, RandomBits, Elementwise, Cast, Reshape, Permute, Broadcast, Slice,
           Windows, Pad, Concat, Gather, GatherElements, Reduce, Scan, ArgSort, Scatter, MatMul, Conv,
           Softmax, LogSoftmax, LayerNorm, RmsNorm, Gelu, Attention, HostCall, Truncate, Detach, Backward,
           Gradient, ReplaceGradient, Upstream, CustomGradient>;

// Any one op of the table. A std::variant of so many would double the time to compile each file that makes
// one.
class Op {
 public:
  Op() : Op(Input{}) {}
  template <typename T>
    requires OpTable::holds<T>
  Op(T op) : index_(OpTable::index_of<T>), value_(std::move(op)) {}

  template <typename T>
  bool is() const {
    return index_ == OpTable::index_of<T>;
  }
  // The op's attributes if it is a `T`, else null.
  template <typename T>
  const T* as() const {
    return is<T>() ? std::any_cast<T>(&value_) : nullptr;
  }
  template <typename T>
  T* as() {
    return is<T>() ? std::any_cast<T>(&value_) : nullptr;
  }

  // Calls `visitor` with the op as its own type.
  template <typename Visitor>
  auto visit(Visitor visitor) const {
    return dispatch(*this, visitor, OpTable{});
  }
  template <typename Visitor>
  auto visit(Visitor visitor) {
    return dispatch(*this, visitor, OpTable{});
  }

  bool operator==(const Op& other) const;

 private:
  template <typename Self, typename Visitor, typename... Ops>
  static auto dispatch(Self& self, Visitor& visitor, OpList<Ops...>) {
    static constexpr std::array cases{
        +[](Self& op, Visitor& visit) { return visit(*op.template as<Ops>()); }...};
    return cases[self.index_](self, visitor);
  }

  int index_;
  std::any value_;
};

// One op of each name, with default attributes.
std::vector<Op> all_ops();

std::string_view name_of(const Op& op);
// Pointers into `op`.
Attributes attributes_of(Op& op);
// Equal ops hash alike. Only a sample of a large constant is read.
std::size_t hash_of(const Op& op);

bool is_composite(const Op& op);
// One of the ops in ops/requests.hpp.
bool is_request(const Op& op);
// Reshape, permute, broadcast, slice or windows: each element is one of the only operand's, at a computed
// index.
bool is_view(const Op& op);

// These apply the op's own definition.
TensorType infer(const Op& op, Inference& in);
// For an op that is neither a composite nor a request.
Tensor evaluate_primitive(const Op& op, const Evaluation& in);
// For a composite. What it builds holds no composite.
Value decompose(const Op& op, Builder& build, std::span<const Value> operands);
Dim flops(const Op& op, const Workload& work);

}  // namespace sinter::ir
