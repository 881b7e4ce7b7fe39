#include "sinter/codegen/alike_groups.hpp"

#include <unordered_map>

#include "sinter/graph/types/dim_terms.hpp"

namespace sinter {
namespace {

// A group, with each node known only by the order in which it was met.
struct Outline {
  std::vector<std::int64_t> numbers;
  std::vector<Dim> dims;
  std::vector<const ir::Op*> ops;

  bool operator==(const Outline& other) const {
    return numbers == other.numbers && dims == other.dims &&
           std::ranges::equal(ops, other.ops, [](const ir::Op* a, const ir::Op* b) { return *a == *b; });
  }
};

struct HashOutline {
  std::size_t operator()(const Outline& outline) const {
    std::size_t hash = 0;
    for (const std::int64_t number : outline.numbers) hash = mix_hash(hash, number);
    for (const Dim& dim : outline.dims) hash = mix_hash(hash, dim.hash());
    for (const ir::Op* op : outline.ops) hash = mix_hash(hash, hash_of(*op));
    return hash;
  }
};

class Outliner {
 public:
  Outliner(const fusion::Plan& plan, const fusion::Group& group) : plan_(plan), group_(group) {
    note(group.family, group.reduced.size(), group.members.size(), group.reads.size());
    note_dims(group.space);
    for (const int axis : group.reduced) note(axis);
    for (const fusion::Member& member : group.members) {
      note(member.per_row, member.stage, member.stored);
      note_dims(member.index);
      note_value(member.value);
    }
    for (const fusion::Read& read : group.reads) {
      note(read.regular);
      outline.dims.push_back(read.offset);
      note_value(read.reader);
      note_value(read.source);
    }
  }

  Outline outline;
  std::vector<ir::Value> values;

 private:
  void note(auto... numbers) { (outline.numbers.push_back(static_cast<std::int64_t>(numbers)), ...); }

  void note_dims(const std::vector<Dim>& dims) {
    note(dims.size());
    outline.dims.insert(outline.dims.end(), dims.begin(), dims.end());
  }

  // Fusion bounds the depth of an expression, and so of this recursion.
  void note_value(ir::Value value) {
    const std::size_t place = std::ranges::find(values, value) - values.begin();
    note(place);
    if (place < values.size()) return;
    values.push_back(value);
    const ir::Node& node = plan_.graph[value];
    const bool is_computed = !plan_.in_memory(value) || group_.find(value) != nullptr;
    note(is_computed, node.is<ir::Constant>(), node.type.dtype);
    note_dims(node.type.shape);
    if (!is_computed) return;
    outline.ops.push_back(&node.op);
    // A product with one user may become part of an FMA.
    note(node.is(ir::Function::mul) && plan_.uses[value] == 1, node.operands.size());
    for (const ir::Value operand : node.operands) note_value(operand);
  }

  const fusion::Plan& plan_;
  const fusion::Group& group_;
};

// The check of an index names its node, and a table may be read from another kernel's panels.
bool takes_indices(const fusion::Plan& plan, const fusion::Group& group) {
  return std::ranges::any_of(group.nodes, [&](ir::Value value) {
    return plan.graph[value].is<ir::Scatter>() || fusion::gather_axis(plan.graph[value]);
  });
}

}  // namespace

std::vector<Likeness> find_alike_groups(const fusion::Plan& plan) {
  ir::ValueMap<bool> is_update(plan.graph);  // which a kernel finds in its state's buffer
  for (const ir::Output& update : plan.graph.outputs(ir::Output::Role::update))
    is_update[update.value] = true;

  std::unordered_map<Outline, std::size_t, HashOutline> originals;
  std::vector<Likeness> likenesses;
  for (const fusion::Group& group : plan.groups) {
    const std::size_t number = likenesses.size();
    Likeness& likeness = likenesses.emplace_back(Likeness{number, {}});
    if (group.family == fusion::Family::host || takes_indices(plan, group)) continue;
    Outliner outliner(plan, group);
    if (std::ranges::any_of(outliner.values, [&](ir::Value value) { return is_update[value]; })) continue;
    likeness = {originals.try_emplace(std::move(outliner.outline), number).first->second,
                std::move(outliner.values)};
  }
  return likenesses;
}

}  // namespace sinter
