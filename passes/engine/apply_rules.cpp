#include "sinter/passes/engine/apply_rules.hpp"

#include <unordered_map>

#include "sinter/graph/types/format.hpp"
#include "sinter/passes/engine/budget.hpp"
#include "sinter/passes/engine/heirs.hpp"

namespace sinter::passes {
namespace {

// Rules that converge take a few rewrites a node. Two that undo each other would take for ever.
constexpr std::size_t rewrites_per_node = 16;
constexpr std::size_t spare_rewrites = 256;

using RuleIndex = std::unordered_map<std::string_view, std::vector<Rule*>>;

RuleIndex index_by_root(std::vector<Rule>& rules, const PassOptions& options) {
  RuleIndex index;
  for (const ir::Op& op : ir::all_ops()) index[name_of(op)];
  for (Rule& rule : rules) {
    if (options.disabled_rules.contains(std::string(rule.name))) continue;
    if (rule.roots.empty()) {
      for (auto& [op, candidates] : index) candidates.push_back(&rule);
    }
    for (std::string_view rest = rule.roots; !rest.empty();) {
      const std::string_view op = rest.substr(0, rest.find(' '));
      if (!index.contains(op)) fail(ErrorCode::internal, "rule {}: there is no op '{}'", rule.name, op);
      index[op].push_back(&rule);
      rest.remove_prefix(std::min(rest.size(), op.size() + 1));
    }
  }
  return index;
}

void append_origins(ir::Origins& origins, const ir::Origins& more) {
  for (const std::string& origin : more) {
    if (origins.size() >= max_origins) return;
    if (std::ranges::find(origins, origin) == origins.end()) origins.push_back(origin);
  }
}

class Engine {
 public:
  Engine(ir::Graph graph, RuleIndex rules, const PassOptions& options, PassReport& report)
      : graph_(std::move(graph)),
        rules_(std::move(rules)),
        options_(options),
        report_(report),
        budget_(rewrites_per_node * graph_.size() + spare_rewrites),
        queued_(graph_.size()) {
    for (std::size_t i = 0; i < graph_.size(); ++i) enqueue(static_cast<Value>(i));
  }

  ir::Graph run() && {
    while (!worklist_.empty() && !report_.withheld) {
      const Value value = worklist_.front();
      worklist_.pop_front();
      queued_[position(value)] = false;
      if (graph_.is_live(value)) visit(value);
    }
    std::vector<Value> places;
    ir::Graph result = std::move(graph_).finish(places);
    const auto id_of = [&](Value value) {
      const Value place = places[position(value)];
      return place < Value{0} ? Node::no_id : result[place].id;
    };
    for (const auto& [key, reason] : declined_) {
      const std::int64_t id = id_of(key.first);
      if (id == Node::no_id) continue;
      ++report_.declined[fmt::format("{}: {}", key.second, reason)];
      if (options_.after_pass) report_.refusals.push_back({id, std::string(key.second), std::string(reason)});
    }
    if (withheld_root_) report_.withheld->node = id_of(*withheld_root_);
    heirs_.report(id_of, report_);
    return result;
  }

 private:
  void enqueue(Value value) {
    if (value == Use::output || !graph_.is_live(value) || queued_[position(value)]) return;
    queued_[position(value)] = true;
    worklist_.push_back(value);
  }

  void visit(Value root) {
    // Each does more than give a value: one calls the user, and the other defines a size.
    if (graph_[root].is<ir::HostCall>() || graph_[root].is<ir::Truncate>()) return;
    const std::size_t first_draft = graph_.size();
    for (const Rule* rule : rules_.at(name_of(graph_[root].op))) {
      Rewriter rewrite(graph_, root, options_.fast_math);
      const std::vector<Rewriter::Replacement> replacements = attempt(*rule, rewrite);
      if (!replacements.empty() && !may_rewrite(options_, report_)) {
        graph_.truncate(first_draft);
        report_.withheld = {.rule = std::string(rule->name)};
        withheld_root_ = root;
        return;
      }
      if (!replacements.empty()) {
        --budget_;
        ++report_.rewrites[std::string(rule->name)];
        commit(rule->name, replacements, first_draft);
        return;
      }
      graph_.truncate(first_draft);
      if (!rewrite.reason().empty()) declined_[{root, rule->name}] = rewrite.reason();
    }
  }

  // The replacements that the rule asks for, the root's first, each with the type of what it replaces.
  std::vector<Rewriter::Replacement> attempt(const Rule& rule, Rewriter& rewrite) {
    try {
      const Value result = rule.apply(rewrite, graph_[rewrite.root()]);
      if (result == no_match) return {};
      if (budget_ == 0) {
        rewrite.decline("the pass has used up its rewrites");
        return {};
      }
      std::vector<Rewriter::Replacement> replacements = rewrite.replacements();
      replacements.insert(replacements.begin(), {rewrite.root(), result});
      for (auto& [old_value, new_value] : replacements) {
        if (new_value == old_value || rewrite.type(new_value).dtype != rewrite.type(old_value).dtype) {
          fail(ErrorCode::internal, "rule {}: {} cannot stand for {}", rule.name, describe(graph_[new_value]),
               describe(graph_[old_value]));
        }
        new_value = rewrite.broadcast(new_value, rewrite.shape(old_value));
      }
      return replacements;
    } catch (const Error& error) {
      // Bringing two nodes together can show that their requirements conflict, which is the run's to report.
      if (error.code() != ErrorCode::shape_mismatch) throw;
      rewrite.decline("the sizes cannot hold");
      return {};
    }
  }

  void commit(std::string_view rule, const std::vector<Rewriter::Replacement>& replacements,
              std::size_t first_draft) {
    queued_.resize(graph_.size());
    std::vector<Value> drafts;
    for (std::size_t i = first_draft; i < graph_.size(); ++i) drafts.push_back(static_cast<Value>(i));
    for (const Value draft : drafts) graph_.adopt(draft);

    for (const auto& [old_value, new_value] : replacements) {
      for (const Use& use : graph_.uses(old_value)) enqueue(use.user);
      graph_.redirect(old_value, new_value);
    }
    ir::Origins origins;
    Value heir = replacements.front().new_value;
    const auto removed = [&](Value value) {
      const Node& node = graph_[value];
      if (options_.after_pass) heirs_.note(graph_, value, rule, heir, drafts);
      append_origins(origins, node.origins);
      for (const Value operand : node.operands) {
        // A rule may have been waiting for this operand's other users to go.
        if (graph_.uses(operand).size() == 1) enqueue(graph_.uses(operand).front().user);
      }
    };
    for (const auto& [old_value, new_value] : replacements) {
      heir = new_value;
      graph_.remove_unused(old_value, removed);
    }
    for (const Value draft : drafts) graph_.remove_unused(draft, removed);

    const Value result = replacements.front().new_value;
    if (!graph_[result].is<ir::Input>()) append_origins(graph_.origins(result), origins);
    // New nodes go first, so that a user still finds its operands in their final form.
    std::ranges::reverse(drafts);
    for (const Value draft : drafts) {
      if (!graph_.is_live(draft)) continue;
      append_origins(graph_.origins(draft), origins);
      queued_[position(draft)] = true;
      worklist_.push_front(draft);
    }
  }

  EditableGraph graph_;
  RuleIndex rules_;
  const PassOptions& options_;
  PassReport& report_;
  std::size_t budget_;
  Heirs heirs_;
  std::optional<Value> withheld_root_;  // a new node has no id until the graph is finished
  std::deque<Value> worklist_;
  std::vector<bool> queued_;
  std::map<std::pair<Value, std::string_view>, std::string_view> declined_;  // by node and rule
};

}  // namespace

ir::Graph apply_rules(ir::Graph graph, std::vector<Rule> rules, const PassOptions& options,
                      PassReport& report) {
  return Engine(std::move(graph), index_by_root(rules, options), options, report).run();
}

}  // namespace sinter::passes
