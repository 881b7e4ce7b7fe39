// What an op's definition is given to work with. An op is a struct of attributes with these members:
//   name()        its spelling in graph text
//   attributes()  its fields, for printing, parsing and hashing
//   infer()       its type rule
//   evaluate()    its reference semantics; a composite has decompose() instead
//   flops()       its arithmetic, if it does any
#pragma once

#include <variant>

#include "sinter/graph/types/signature.hpp"

namespace sinter::ir {

class Builder;

// A node's result: its position in one Graph.
enum class Value : std::int32_t {};

constexpr std::size_t position(Value value) { return static_cast<std::size_t>(value); }

// One field of an op. Graph text writes it as `key=value`, or as the bare value if the key is empty.
struct Attribute {
  std::string_view key;
  std::variant<bool*, int*, std::int64_t*, double*, DType*, Dim*, std::vector<int>*, Shape*, TensorType*,
               Tensor*, std::optional<Tensor>*, std::optional<DType>*>
      field;
};
using Attributes = std::vector<Attribute>;

// The operand types of a node that is being built, and the checks that a type rule makes on them.
class Inference {
 public:
  Inference(std::string_view op, std::vector<TensorType> operands, std::string place)
      : op_(op), operands_(std::move(operands)), place_(std::move(place)) {}

  const std::vector<TensorType>& operands() const { return operands_; }
  const TensorType& operator[](std::size_t index) const { return operands_[index]; }

  // Throws "op: problem: operand types (place). hint".
  [[noreturn]] void fail(ErrorCode code, std::string_view problem, std::string_view hint = {}) const;

  void expect_operands(std::size_t least, std::size_t most) const;
  void expect_operands(std::size_t count) const { expect_operands(count, count); }
  // The dtype that the operands from `first` on must share.
  DType common_dtype(std::size_t first = 0) const;
  void expect_float() const;
  // That `axis` is one of the first operand's.
  void expect_axis(int axis) const;
  void expect_sizes(const Shape& shape);
  void expect_shape(const Shape& shape, const Shape& wanted, std::string_view problem);

  // These fail now if the relation cannot hold, and otherwise leave it to each run unless it can be proved.
  // `unify` returns the simpler of the two equal sizes.
  Dim unify(const Dim& a, const Dim& b, std::string_view problem, std::string_view hint = {});
  void require_at_most(const Dim& a, const Dim& b, std::string_view problem);

  // NumPy's rule. Only a literal 1 stretches: a symbolic size must equal its partner.
  Shape broadcast(std::span<const Dim> a, std::span<const Dim> b);

  std::vector<Requirement> take_requirements() { return std::move(requirements_); }

 private:
  std::string describe(std::string_view problem) const;

  std::string_view op_;
  std::vector<TensorType> operands_;
  std::string place_;
  std::vector<Requirement> requirements_;
};

// One node's operands in one run, and the type of the result that it must give.
struct Evaluation {
  std::span<const Tensor> operands;
  DType dtype;
  Extents extents;
  const Bindings& bindings;

  const Tensor& operator[](std::size_t index) const { return operands[index]; }
  Tensor zeros() const { return {dtype, extents}; }
};

// The types that an op's arithmetic is counted from.
struct Workload {
  std::span<const TensorType> operands;
  const TensorType& result;
};

}  // namespace sinter::ir
