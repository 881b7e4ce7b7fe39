#include "sinter/modules/onnx/cache.hpp"

#include <set>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/nn/growing_state.hpp"

namespace sinter::onnx {
namespace {

using Role = ir::Output::Role;
using Sizes = std::map<std::string, Dim, std::less<>>;

// The name of the output that would follow the input `name`, if that is named like a past.
std::optional<std::string> present_of(std::string_view name, const CacheOptions& options) {
  if (!name.starts_with(options.past)) return std::nullopt;
  return options.present + std::string(name.substr(options.past.size()));
}

// The last axis that is not fixed counts the tokens, and one before it can only be the batch.
void note_sizes(std::string_view past, const Shape& shape, const CacheOptions& options, Sizes& sizes) {
  const std::array meanings{nn::GrowingState::length_symbol(options.name, options.capacity),
                            Dim(options.batch)};
  std::size_t found = 0;
  for (auto dim = shape.rbegin(); dim != shape.rend(); ++dim) {
    if (dim->is_static()) continue;
    if (found == meanings.size()) {
      fail(ErrorCode::invalid_argument,
           "input {} is {}, but a cache can vary only in its length. Fix the rest", quote(past),
           to_string(shape));
    }
    if (sizes.try_emplace(std::string(*dim->symbol_name()), meanings[found]).first->second != meanings[found])
      fail(ErrorCode::invalid_argument, "the size {} is both the batch and the length of a past", *dim);
    ++found;
  }
  if (found == 0) {
    fail(ErrorCode::invalid_argument, "input {} is {}, so it has no length that a cache could vary",
         quote(past), to_string(shape));
  }
}

// A reshape to the same shape, which is how the importer names a value twice, or a concat of one piece.
bool is_alias(const ir::Graph& graph, const ir::Node& node) {
  return (node.is<ir::Reshape>() || node.is<ir::Concat>()) && node.operands.size() == 1 &&
         graph.type(node.input(0)) == node.type;
}

ir::Value without_aliases(const ir::Graph& graph, ir::Value value) {
  while (is_alias(graph, graph[value])) value = graph[value].input(0);
  return value;
}

class Binder {
 public:
  Binder(const ir::Graph& decoder, const CacheOptions& options)
      : decoder_(decoder),
        options_(options),
        state_(GraphState::of(graph_)),
        cache_(make_cache()),
        copies_(decoder) {
    const std::span<const ir::Output> results = decoder.outputs(Role::result);
    for (const ir::Value input : decoder.inputs()) {
      const std::optional<std::string> name = present_of(decoder[input].name, options);
      const auto present = std::ranges::find(results, name, &ir::Output::name);
      if (present != results.end()) pair(input, *present);
    }
  }

  Graph run() && {
    for (const ir::Value value : decoder_.values()) copies_[value] = copy(value);
    for (const Requirement& requirement : decoder_.requirements()) state_.graph.require(requirement);
    for (const ir::Output& output : decoder_.outputs()) {
      if (!presents_.contains(output.name))
        state_.graph.add_output(output.name, copies_[output.value], output.role);
    }
    return Graph(ir::prune(graph_.ir()));
  }

 private:
  nn::GrowingState make_cache() {
    state_.origin = options_.name;
    return {graph_, options_.name, options_.capacity, {}};
  }

  void pair(ir::Value past, const ir::Output& present) {
    const ir::Node& input = decoder_[past];
    const int axis = std::ranges::find(input.type.shape, cache_.length()) - input.type.shape.begin();
    const ir::Value joined = without_aliases(decoder_, present.value);
    const ir::Node& node = decoder_[joined];
    if (!node.is<ir::Concat>() || node.as<ir::Concat>()->axis != axis || node.operands.size() != 2 ||
        without_aliases(decoder_, node.input(0)) != past) {
      fail(ErrorCode::unsupported,
           "output {} cannot be a cache: it is not {} with new entries after it on axis {}",
           quote(present.name), quote(input.name), axis);
    }
    Shape shape = input.type.shape;
    shape[axis] = options_.capacity;
    const TensorType type{input.type.dtype, shape};
    if (empty_.type() != type) empty_ = Tensor(type.dtype, evaluate(shape));
    const Buffer buffer{graph_.state(input.name, empty_), axis};
    buffers_.emplace(past, buffer);
    buffers_.emplace(joined, buffer);
    presents_.insert(present.name);
  }

  ir::Value copy(ir::Value value) {
    ir::Node node = decoder_[value];
    for (ir::Value& operand : node.operands) operand = copies_[operand];
    const auto found = buffers_.find(value);
    if (found == buffers_.end()) {
      node.id = ir::Node::no_id;
      return state_.graph.add(std::move(node));
    }
    state_.origin = node.origins.empty() ? options_.name : node.origins.front();
    const auto& [buffer, axis] = found->second;
    if (node.is<ir::Input>())
      return state_.value_of(make_op(ir::Slice{axis, 0, cache_.length()}, {buffer}, {}), {});
    return state_.value_of(cache_.append(buffer, state_.handle(node.input(1)), axis, {}).named(node.name),
                           {});
  }

  struct Buffer {
    GraphTensor state;
    int axis = 0;
  };

  const ir::Graph& decoder_;
  const CacheOptions& options_;
  Graph graph_;
  GraphState& state_;
  nn::GrowingState cache_;
  ir::ValueMap<ir::Value> copies_;
  std::map<ir::Value, Buffer> buffers_;  // by the past input, and by the concat that reads it
  std::set<std::string> presents_;
  Tensor empty_;  // which the buffers of one type share until a run writes to them
};

}  // namespace

void fit_shapes_to_cache(const proto::Graph& model, const std::vector<proto::ValueInfo>& inputs,
                         const CacheOptions& options, std::vector<std::optional<Shape>>& shapes) {
  if (options.capacity < 1 || options.batch < 1) {
    fail(ErrorCode::invalid_argument, "a cache's capacity and batch must be at least 1, not {} and {}",
         options.capacity, options.batch);
  }
  Sizes sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<std::string> present = present_of(inputs[i].name, options);
    if (!present || std::ranges::count(model.outputs, *present, &proto::ValueInfo::name) == 0) continue;
    if (!shapes[i])
      fail(ErrorCode::invalid_argument, "input {} has no shape to make a cache by", quote(inputs[i].name));
    note_sizes(inputs[i].name, *shapes[i], options, sizes);
  }
  if (sizes.empty()) {
    fail(ErrorCode::invalid_argument, "there is nothing to cache: no input {} has an output {}",
         quote(options.past + "*"), quote(options.present + "*"));
  }
  for (std::optional<Shape>& shape : shapes) {
    if (!shape) continue;
    for (Dim& dim : *shape) {
      const auto found = dim.is_static() ? sizes.end() : sizes.find(*dim.symbol_name());
      if (found != sizes.end()) dim = found->second;
    }
  }
}

Graph bind_cache(const ir::Graph& decoder, const CacheOptions& options) {
  return Binder(decoder, options).run();
}

}  // namespace sinter::onnx
