// Dead code elimination.
#include "sinter/passes/pass.hpp"

namespace sinter::passes {

// The engine keeps only live nodes, so running it with no rules is the whole job.
Pass dce() { return {"dce", "drops the nodes that no output needs", {std::vector<Rule>{}}}; }

}  // namespace sinter::passes
