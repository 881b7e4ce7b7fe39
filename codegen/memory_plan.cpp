#include "sinter/codegen/memory_plan.hpp"

#include "sinter/graph/types/run_sizes.hpp"

namespace sinter {
namespace {

// What a symbol is taken to be when sizes are compared.
constexpr std::int64_t typical_size = 32;

class Planner {
 public:
  explicit Planner(const fusion::Plan& plan) : plan_(plan), last_reader_(plan.graph), is_output_(plan.graph) {
    result_.slots = ir::ValueMap<std::optional<std::size_t>>(plan.graph);
    for (const ir::Output& output : plan.graph.outputs())
      is_output_[output.value] = output.role != ir::Output::Role::effect;
    for (const fusion::Group& group : plan.groups) {
      for (const fusion::Read& read : group.reads) last_reader_[read.source] = &group;
    }
    for (const Dim& symbol : all_symbols(plan.graph.signature())) {
      typical_.set(*symbol.symbol_name(),
                   std::clamp(typical_size, symbol.bounds().low, symbol.bounds().high));
    }
  }

  MemoryPlan run(bool in_place) && {
    for (const fusion::Group& group : plan_.groups) {
      std::vector<ir::Value> dying = dying_in(group);
      for (const fusion::Member& member : group.members) {
        if (!member.stored || is_output_[member.value]) continue;
        const auto replaced = std::ranges::find_if(
            dying, [&](ir::Value source) { return in_place && may_overwrite(plan_, group, member, source); });
        if (replaced == dying.end()) {
          occupy(take_slot(member.value), member.value);
        } else {
          occupy(*result_.slots[*replaced], member.value);
          dying.erase(replaced);
        }
      }
      for (const fusion::Member& member : group.members) {
        const bool is_unread = result_.slots[member.value] && last_reader_[member.value] == nullptr;
        if (is_unread) dying.push_back(member.value);  // an effect
      }
      for (const ir::Value value : dying)
        free_.emplace(typical_bytes_[*result_.slots[value]], *result_.slots[value]);
    }
    return std::move(result_);
  }

 private:
  // The arena's tensors that `group` is the last to read.
  std::vector<ir::Value> dying_in(const fusion::Group& group) const {
    std::vector<ir::Value> dying;
    for (const fusion::Read& read : group.reads) {
      const bool dies = result_.slots[read.source] && last_reader_[read.source] == &group;
      if (dies && std::ranges::count(dying, read.source) == 0) dying.push_back(read.source);
    }
    return dying;
  }

  // The smallest free slot that fits, or else the largest, which grows.
  std::size_t take_slot(ir::Value value) {
    if (free_.empty()) {
      result_.slot_bytes.emplace_back();
      typical_bytes_.push_back(0);
      return typical_bytes_.size() - 1;
    }
    auto best = free_.lower_bound(byte_count(plan_.graph.type(value)).evaluate(typical_));
    if (best == free_.end()) --best;
    return free_.extract(best).mapped();
  }

  void occupy(std::size_t slot, ir::Value value) {
    const Dim bytes = byte_count(plan_.graph.type(value));
    std::vector<Dim>& sizes = result_.slot_bytes[slot];
    if (std::ranges::none_of(sizes, [&](const Dim& size) { return provably_at_most(bytes, size); })) {
      std::erase_if(sizes, [&](const Dim& size) { return provably_at_most(size, bytes); });
      sizes.push_back(bytes);
    }
    typical_bytes_[slot] = std::max(typical_bytes_[slot], bytes.evaluate(typical_));
    result_.slots[value] = slot;
  }

  const fusion::Plan& plan_;
  ir::ValueMap<const fusion::Group*> last_reader_;
  ir::ValueMap<bool> is_output_;
  Bindings typical_;
  std::vector<std::int64_t> typical_bytes_;  // of each slot
  std::multimap<std::int64_t, std::size_t> free_;
  MemoryPlan result_;
};

}  // namespace

MemoryPlan plan_memory(const fusion::Plan& plan, bool in_place) { return Planner(plan).run(in_place); }

}  // namespace sinter
