#include "sinter/graph/ir/op.hpp"

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

template <typename T>
concept Composite = requires { &T::decompose; };

template <typename T>
void append_each_name(std::vector<Op>& ops) {
  if constexpr (std::is_same_v<T, Elementwise>) {
    for (int i = 0; i < function_count; ++i) ops.emplace_back(Elementwise{static_cast<Function>(i)});
  } else if constexpr (std::is_same_v<T, Reduce>) {
    for (int i = 0; i < reduction_count; ++i) ops.emplace_back(Reduce{static_cast<Reduction>(i), {}});
  } else if constexpr (std::is_same_v<T, Scan>) {
    for (int i = 0; i < scan_kind_count; ++i) ops.emplace_back(Scan{static_cast<ScanKind>(i)});
  } else if constexpr (std::is_same_v<T, Scatter>) {
    for (int i = 0; i < combine_count; ++i) ops.emplace_back(Scatter{static_cast<Combine>(i)});
  } else if constexpr (std::is_same_v<T, Input>) {
    ops.insert(ops.end(), {Input{}, Input{.initial = Tensor()}});
  } else {
    ops.emplace_back(T{});
  }
}

struct FieldHash {
  // Enough bytes to tell real weights apart; equality settles the rest.
  static constexpr std::size_t sampled_bytes = 256;

  std::size_t operator()(const Dim& dim) const { return dim.hash(); }
  std::size_t operator()(const TensorType& type) const {
    return mix_hash((*this)(type.dtype), (*this)(type.shape));
  }
  std::size_t operator()(const std::optional<Tensor>& tensor) const { return tensor ? (*this)(*tensor) : 0; }

  std::size_t operator()(const Tensor& tensor) const {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return mix_hash((*this)(tensor.extents()), (*this)(bytes.substr(0, sampled_bytes)));
  }

  template <typename T>
  std::size_t operator()(const std::vector<T>& items) const {
    std::size_t hash = items.size();
    for (const T& item : items) hash = mix_hash(hash, (*this)(item));
    return hash;
  }

  template <typename T>
  std::size_t operator()(const T& value) const {
    return std::hash<T>{}(value);
  }
};

}  // namespace

bool Op::operator==(const Op& other) const {
  return visit([&]<typename T>(const T& op) { return other.is<T>() && op == *other.as<T>(); });
}

std::vector<Op> all_ops() {
  return []<typename... Ops>(OpList<Ops...>) {
    std::vector<Op> ops;
    (append_each_name<Ops>(ops), ...);
    return ops;
  }(OpTable{});
}

std::string_view name_of(const Op& op) {
  return op.visit([](const auto& each) { return each.name(); });
}

Attributes attributes_of(Op& op) {
  return op.visit([](auto& each) { return each.attributes(); });
}

std::size_t hash_of(const Op& op) {
  Op copy = op;
  std::size_t hash = FieldHash{}(name_of(op));
  for (const Attribute& attribute : attributes_of(copy)) {
    hash = mix_hash(hash, std::visit([](const auto* field) { return FieldHash{}(*field); }, attribute.field));
  }
  return hash;
}

bool is_composite(const Op& op) {
  return op.visit([]<typename T>(const T&) { return Composite<T>; });
}

bool is_request(const Op& op) {
  return op.visit([]<typename T>(const T&) { return std::is_base_of_v<Request, T>; });
}

bool is_view(const Op& op) {
  return op.is<Reshape>() || op.is<Permute>() || op.is<Broadcast>() || op.is<Slice>() || op.is<Windows>();
}

TensorType infer(const Op& op, Inference& in) {
  return op.visit([&](const auto& each) { return each.infer(in); });
}

Tensor evaluate_primitive(const Op& op, const Evaluation& in) {
  return op.visit([&]<typename T>(const T& each) -> Tensor {
    if constexpr (Composite<T> || std::is_base_of_v<Request, T>) {
      fail(ErrorCode::internal, "{} is evaluated through its expansion", each.name());
    } else {
      return each.evaluate(in);
    }
  });
}

Value decompose(const Op& op, Builder& build, std::span<const Value> operands) {
  return op.visit([&]<typename T>(const T& each) -> Value {
    if constexpr (Composite<T>) {
      return each.decompose(build, operands);
    } else {
      fail(ErrorCode::internal, "{} has no decomposition", each.name());
    }
  });
}

Dim flops(const Op& op, const Workload& work) {
  return op.visit([&](const auto& each) -> Dim {
    if constexpr (requires { each.flops(work); }) {
      return each.flops(work);
    } else {
      return 0;
    }
  });
}

}  // namespace sinter::ir
