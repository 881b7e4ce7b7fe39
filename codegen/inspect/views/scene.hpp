// What one picture of the graph holds, whatever its format.
#pragma once

#include "sinter/codegen/inspect/nodes.hpp"

namespace sinter::inspection {

struct Scene {
  const Inspection& inspection;
  const Pass& pass;
  NodeIndex nodes;
  bool changes_only = false;
  NodeIndex before;          // the nodes of the pass before, if only changes are shown
  std::optional<Ids> focus;  // among both
  Ids centre;                // of the focus
  bool has_kernels = false;

  bool shows(Id id) const { return !focus || focus->contains(id); }
};

// The first launch of each group that has a node in the scene.
std::vector<std::size_t> kernels_in(const Scene& scene);

std::string graph_as_text(const Scene& scene);
std::string changes_as_text(const Scene& scene);
std::string as_dot(const Scene& scene);
std::string as_json(const Inspection& inspection, std::span<const Scene> scenes);

}  // namespace sinter::inspection
