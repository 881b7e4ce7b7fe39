#include "sinter/passes/fuse/grouping.hpp"

#include <map>

#include "sinter/passes/fuse/legality.hpp"

namespace sinter::fusion {
namespace {

// Nodes in one kernel. LLVM's time grows faster than a function's size, and a longer loop body gains nothing.
constexpr std::size_t largest_kernel = 96;

// Updates of up to this many elements share kernels, as a launch would take as long as their work.
constexpr std::int64_t small_update = 4096;

// Visits the roots in order. Each starts as a group of its own, at the end of the launch order, and then
// joins what neighbours it can.
class Grouper {
 public:
  Grouper(const Plan& plan, Decisions* decisions)
      : plan_(plan),
        decisions_(decisions),
        owner_(plan.graph, none),
        readers_(plan.graph),
        overwritten_(plan.graph) {
    for (const ir::Output& update : plan.graph.outputs(ir::Output::Role::update))
      overwritten_[update.value] = plan.graph.find_input(update.name);
  }

  std::vector<Group> run() && {
    for (const ir::Value value : plan_.graph.values()) {
      if (plan_.is_root[value]) add(value);
    }
    std::vector<Group> ordered;
    for (std::optional<Group>& group : groups_) {
      if (group) ordered.push_back(*std::move(group));
    }
    return ordered;
  }

 private:
  // A group is known by its place in the launch order.
  static constexpr int none = -1;

  void add(ir::Value root) {
    int place = static_cast<int>(groups_.size());
    groups_.emplace_back();
    if (plan_.graph[root].is<ir::Truncate>()) last_found_size_ = place;
    settle(group_of(plan_, root), place);
    const std::vector<Read> reads = groups_[place]->reads;

    // Producers first, the latest first, as joining it moves the root the least. Then readers of the same
    // data.
    std::vector<ir::Value> neighbours;
    for (const Read& read : reads) {
      if (plan_.is_root[read.source]) neighbours.push_back(read.source);
    }
    std::ranges::stable_sort(neighbours, std::greater{}, [&](ir::Value value) { return owner_[value]; });
    for (const Read& read : reads) {
      if (read.regular && !readers_[read.source].empty()) neighbours.push_back(readers_[read.source].back());
    }
    for (const Read& read : reads) readers_[read.source].push_back(root);
    const Dim size = element_count(plan_.graph.type(root).shape);
    const bool is_small_update = overwritten_[root] && size.value() <= small_update;
    if (is_small_update && last_small_update_.contains(size.value()))
      neighbours.push_back(last_small_update_[size.value()]);

    std::map<int, std::string> refusals;  // by the group that was tried
    for (const ir::Value neighbour : neighbours) {
      const int other = owner_[neighbour];
      if (other == place) continue;
      const auto [refusal, untried] = refusals.try_emplace(other);
      if (untried) place = try_join(place, other, refusal->second);
      if (!refusal->second.empty()) decisions_->refuse(neighbour, root, refusal->second);
    }
    if (is_small_update && groups_[place]->family == Family::pointwise)
      last_small_update_[size.value()] = root;
  }

  void settle(Group group, int place) {
    for (const Member& member : group.members) owner_[member.value] = place;
    groups_[place] = std::move(group);
  }

  // Returns where the group at `place` then is. Sets `refusal` only if decisions are being noted.
  int try_join(int place, int other, std::string& refusal) {
    const int first = std::min(place, other);
    const int second = std::max(place, other);
    // That no kernel could hold both comes before any other reason, though it is the last to be checked.
    const auto refuse = [&](const char* reason) {
      if (decisions_ != nullptr && merge(plan_, *groups_[first], *groups_[second], &refusal))
        refusal = reason;
      return place;
    };
    if (first < last_found_size_) return refuse("the run stops between them to find a size");
    if (groups_[first]->nodes.size() + groups_[second]->nodes.size() > largest_kernel)
      return refuse("the kernel would have too many nodes");
    const bool rises = can_rise(second, first);
    // Sinking a gradient to its update, at the end of the run, would keep all that it reads alive until then.
    if (!rises && has_update(second))
      return refuse("waiting for the update would keep the first one's operands in memory");
    if (!rises && !can_sink(first, second)) return refuse("another kernel must run between them");
    std::optional<Group> merged = merge(plan_, *groups_[first], *groups_[second]);
    const bool saves_launch =
        groups_[first]->family == Family::pointwise && has_update(first) && has_update(second);
    if (!merged || !(saves_launch || saves_traffic(*merged, first)))
      return refuse("joining them would save no pass over memory");
    if (const int scattered = count_scattered_reads(*merged);
        scattered > 0 &&
        scattered > count_scattered_reads(*groups_[first]) + count_scattered_reads(*groups_[second]))
      return refuse("in one loop nest, a read would lose its stride and go lane by lane");
    groups_[first].reset();
    groups_[second].reset();
    settle(*std::move(merged), rises ? first : second);
    return rises ? first : second;
  }

  bool has_update(int place) const {
    return std::ranges::any_of(groups_[place]->members,
                               [&](const Member& member) { return overwritten_[member.value].has_value(); });
  }

  // Whether the group at `from` needs nothing from those between `to` and itself, and overwrites no state
  // that they read.
  bool can_rise(int from, int to) const {
    const auto stays_before = [&](ir::Value value) { return owner_[value] <= to || owner_[value] == from; };
    return std::ranges::all_of(groups_[from]->reads, stays_before, &Read::source) &&
           std::ranges::all_of(groups_[from]->members, [&](const Member& member) {
             const std::optional<ir::Value>& state = overwritten_[member.value];
             return !state || std::ranges::all_of(readers_[*state], stays_before);
           });
  }

  // Whether nothing between `from` and `to` needs the group at `from`.
  bool can_sink(int from, int to) const {
    return std::ranges::all_of(groups_[from]->members, [&](const Member& member) {
      return std::ranges::all_of(readers_[member.value], [&](ir::Value reader) {
        return owner_[reader] >= to || owner_[reader] == from;
      });
    });
  }

  // Whether one half reads what the other makes, or both read a tensor as large as the kernel in the same
  // order.
  bool saves_traffic(const Group& merged, int first) const {
    const auto in_first = [&](ir::Value value) { return owner_[value] == first; };
    return std::ranges::any_of(merged.reads, [&](const Read& read) {
      if (merged.find(read.source) != nullptr) return in_first(read.source) != in_first(read.reader);
      if (!read.regular || element_count(plan_.graph.type(read.source).shape) != element_count(merged.space))
        return false;
      return std::ranges::any_of(merged.reads, [&](const Read& twin) {
        return twin.source == read.source && twin.regular && twin.offset == read.offset &&
               in_first(twin.reader) != in_first(read.reader);
      });
    });
  }

  const Plan& plan_;
  Decisions* decisions_;
  std::vector<std::optional<Group>> groups_;
  int last_found_size_ = none;  // no group crosses it, as a later one may use the size
  ir::ValueMap<int> owner_;
  ir::ValueMap<std::vector<ir::Value>> readers_;
  ir::ValueMap<std::optional<ir::Value>> overwritten_;   // the state, for an update
  std::map<std::int64_t, ir::Value> last_small_update_;  // by its size
};

void mark_stored(Plan& plan) {
  ir::ValueMap<bool> needed(plan.graph);
  for (const ir::Output& output : plan.graph.outputs()) needed[output.value] = true;
  for (const Group& group : plan.groups) {
    for (const Read& read : group.reads) {
      if (group.find(read.source) == nullptr) needed[read.source] = true;
    }
  }
  for (Group& group : plan.groups) {
    for (Member& member : group.members) member.stored = needed[member.value];
  }
}

}  // namespace

void group_roots(Plan& plan, Decisions* decisions) {
  plan.groups = Grouper(plan, decisions).run();
  mark_stored(plan);
}

void keep_roots_apart(Plan& plan) {
  for (const ir::Value value : plan.graph.values()) {
    if (plan.is_root[value]) plan.groups.push_back(group_of(plan, value));
  }
  mark_stored(plan);
}

}  // namespace sinter::fusion
