// Which node carries on the work of each one that a rule removes.
#pragma once

#include "sinter/passes/engine/editable_graph.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes {

class Heirs {
 public:
  // `rule` is removing `value`. It has built `drafts`, and `result` stands for the value that it matched.
  void note(EditableGraph& graph, ir::Value value, std::string_view rule, ir::Value result,
            std::span<const ir::Value> drafts);

  // Appends a removal for each node that had an id. `id_of` gives a live node's id in the finished graph, and
  // `no_id` for any other.
  void report(const std::function<std::int64_t(ir::Value)>& id_of, PassReport& report) const;

 private:
  struct Removal {
    ir::Value value;
    std::int64_t id;
    std::string_view rule;
    ir::Value heir;
  };

  std::vector<Removal> removals_;  // in the order that they happened
};

}  // namespace sinter::passes
