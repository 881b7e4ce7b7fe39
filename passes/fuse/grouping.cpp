#include "sinter/passes/fuse/grouping.hpp"

#include <set>

#include "sinter/passes/fuse/legality.hpp"

namespace sinter::fusion {
namespace {

// Nodes in one kernel. LLVM's time grows faster than a function's size, and a longer loop body gains nothing.
constexpr std::size_t largest_kernel = 96;

// Visits the roots in order. Each starts as a group of its own, at the end of the launch order, and then
// joins what neighbours it can.
class Grouper {
 public:
  explicit Grouper(const Plan& plan) : plan_(plan), owner_(plan.graph, none), readers_(plan.graph) {}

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

    std::set<int> tried;
    for (const ir::Value neighbour : neighbours) {
      const int other = owner_[neighbour];
      if (other != place && tried.insert(other).second) place = try_join(place, other);
    }
  }

  void settle(Group group, int place) {
    for (const Member& member : group.members) owner_[member.value] = place;
    groups_[place] = std::move(group);
  }

  // Returns where the group at `place` then is.
  int try_join(int place, int other) {
    const int first = std::min(place, other);
    const int second = std::max(place, other);
    if (groups_[first]->nodes.size() + groups_[second]->nodes.size() > largest_kernel) return place;
    const bool rises = can_rise(second, first);
    if (!rises && !can_sink(first, second)) return place;
    std::optional<Group> merged = merge(plan_, *groups_[first], *groups_[second]);
    if (!merged || !saves_traffic(*merged, first)) return place;
    if (count_scattered_reads(*merged) >
        count_scattered_reads(*groups_[first]) + count_scattered_reads(*groups_[second]))
      return place;
    groups_[first].reset();
    groups_[second].reset();
    settle(*std::move(merged), rises ? first : second);
    return rises ? first : second;
  }

  // Whether the group at `from` needs nothing from those between `to` and itself.
  bool can_rise(int from, int to) const {
    return std::ranges::all_of(groups_[from]->reads, [&](const Read& read) {
      return owner_[read.source] <= to || owner_[read.source] == from;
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
  std::vector<std::optional<Group>> groups_;
  ir::ValueMap<int> owner_;
  ir::ValueMap<std::vector<ir::Value>> readers_;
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

void group_roots(Plan& plan) {
  plan.groups = Grouper(plan).run();
  mark_stored(plan);
}

void keep_roots_apart(Plan& plan) {
  for (const ir::Value value : plan.graph.values()) {
    if (plan.is_root[value]) plan.groups.push_back(group_of(plan, value));
  }
  mark_stored(plan);
}

}  // namespace sinter::fusion
