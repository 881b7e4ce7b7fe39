// Lower precision, where the user asks for it: constant matrices in fewer bits, and bf16 factors.
#include "sinter/passes/pass.hpp"
#include "sinter/passes/precision/narrow_matrix.hpp"

namespace sinter::passes {
namespace {

// A smaller matrix stays in cache, so rounding it would cost accuracy and save nothing.
constexpr std::int64_t least_elements = 4096;
// A thinner one would be outweighed by its scales, which are themselves such matrices.
constexpr std::int64_t least_side = 8;

bool is_weight(const Rewriter& rewrite, Value value) {
  const Tensor* tensor = rewrite.tensor(value);
  if (tensor == nullptr || tensor->dtype() != DType::f32 || tensor->size() < least_elements) return false;
  const std::int64_t columns = tensor->extents().back();
  return std::min(columns, tensor->size() / columns) >= least_side;
}

// Whether each output pixel is the same input pixel times a matrix.
bool is_product_of_pixels(const ir::Conv& conv, const Shape& weight) {
  const auto all_are = [](const auto& numbers, int wanted) {
    return std::ranges::all_of(numbers, [&](const auto& number) { return number == wanted; });
  };
  return conv.groups == 1 && all_are(ir::batch_of(weight), 1) && all_are(conv.strides, 1) &&
         all_are(conv.before, 0) && all_are(conv.after, 0);
}

// The users of one weight get constants that share their memory, and `cse` makes those one.
class Narrower {
 public:
  explicit Narrower(const PassOptions& options)
      : rounds_left_(options.precision == ProductPrecision::bf16),
        format_(rounds_left_ ? WeightFormat::bf16 : options.weights) {}

  Value operator()(Rewriter& rewrite, const Node& node) {
    const Value weight = node.input(node.is<ir::Gather>() ? 0 : 1);
    if (format_ == WeightFormat::unchanged || !is_weight(rewrite, weight)) return no_match;
    const Shape& shape = rewrite.shape(weight);
    if (node.is<ir::Conv>() ? !is_product_of_pixels(*node.as<ir::Conv>(), shape) : shape.size() != 2)
      return rewrite.decline("the weight is not one matrix");
    const std::optional<NarrowMatrix>& matrix = narrowed(rewrite, weight);
    if (!matrix) return rewrite.decline("a weight is too large for the format");
    if (const auto* gather = node.as<ir::Gather>()) return look_up(rewrite, *matrix, *gather, node.input(1));
    return multiply(rewrite, node.input(0), *matrix);
  }

 private:
  const std::optional<NarrowMatrix>& narrowed(const Rewriter& rewrite, Value weight) {
    const auto [entry, is_new] = matrices_.try_emplace(weight);
    const Tensor& tensor = *rewrite.tensor(weight);
    const std::int64_t columns = tensor.extents().back();
    if (is_new) entry->second = narrow_matrix(tensor.reshape({tensor.size() / columns, columns}), format_);
    return entry->second;
  }

  // x @ (r Q c) -> ((x * r) @ Q) * c
  Value multiply(Rewriter& rewrite, Value x, const NarrowMatrix& matrix) const {
    const auto& [elements, scales] = matrix;
    if (scales) {
      const Value rows = rewrite.constant(scales->rows.reshape({scales->rows.size()}));
      x = rewrite.mul(rewrite.cast(x, DType::f32), rows);
    }
    if (rounds_left_) x = rewrite.cast(x, DType::bf16);
    const Value product = rewrite.make(ir::MatMul{DType::f32}, {x, rewrite.constant(elements)});
    return scales ? rewrite.mul(product, rewrite.constant(scales->columns)) : product;
  }

  // gather(r Q c) -> gather(Q) * gather(r) * c, or the same with c gathered
  static Value look_up(Rewriter& rewrite, const NarrowMatrix& matrix, const ir::Gather& gather,
                       Value indices) {
    const auto& [elements, scales] = matrix;
    const auto take = [&](const Tensor& table) {
      return rewrite.make(gather, {rewrite.constant(table), indices});
    };
    const Value entries = rewrite.cast(take(elements), DType::f32);
    if (!scales) return entries;
    const Tensor& shared = gather.axis == 0 ? scales->columns : scales->rows;
    Extents extents(rewrite.type(entries).rank(), 1);
    (gather.axis == 0 ? extents.back() : extents.front()) = shared.size();
    return rewrite.mul(rewrite.mul(entries, take(gather.axis == 0 ? scales->rows : scales->columns)),
                       rewrite.constant(shared.reshape(extents)));
  }

  bool rounds_left_;
  WeightFormat format_;
  std::map<Value, std::optional<NarrowMatrix>> matrices_;
};

}  // namespace

Pass lower_precision(const PassOptions& options) {
  const std::vector<Rule> rules = {{"narrow-weights", "matmul conv gather", Narrower(options)}};
  return {"lower-precision", "holds weights in fewer bits, and rounds factors to bf16, if asked to", {rules}};
}

}  // namespace sinter::passes
