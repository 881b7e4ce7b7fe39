#include "sinter/codegen/inspect/views/scene.hpp"

#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace inspection {
namespace {

Scene make_scene(const Inspection& inspection, std::size_t number, const GraphView& view,
                 const std::optional<Match>& focus) {
  const Pass& pass = inspection.passes[number];
  Scene scene{inspection, pass, NodeIndex(pass.nodes), view.changes_only};
  scene.has_kernels = !view.changes_only && is_fused(inspection) && &pass == &inspection.passes.back();
  const bool looks_back = view.changes_only && number > 0;
  if (looks_back) scene.before = NodeIndex(inspection.passes[number - 1].nodes);
  if (!focus) return scene;
  scene.centre = follow(inspection, *focus, number);
  scene.focus = neighbourhood(pass, scene.centre, view.radius);
  if (!looks_back) return scene;
  scene.focus->merge(
      neighbourhood(inspection.passes[number - 1], follow(inspection, *focus, number - 1), view.radius));
  // A rewrite is shown whole or not at all.
  for (const Inspection::Removal& removal : pass.removed) {
    if (removal.into && scene.shows(removal.id) && !scene.before.contains(*removal.into))
      scene.focus->insert(*removal.into);
  }
  for (const Inspection::Removal& removal : pass.removed) {
    if (removal.into && scene.shows(*removal.into)) scene.focus->insert(removal.id);
  }
  return scene;
}

std::string as_text(const Scene& scene, bool is_one_of_several) {
  if (scene.changes_only) return changes_as_text(scene);
  return (is_one_of_several ? fmt::format("# after {}\n", scene.pass.label) : "") + graph_as_text(scene);
}

}  // namespace

std::vector<std::size_t> kernels_in(const Scene& scene) {
  std::vector<std::size_t> numbers;
  const std::vector<Inspection::Kernel>& kernels = scene.inspection.kernels;
  for (std::size_t number = 0; scene.has_kernels && number < kernels.size(); ++number) {
    const bool is_first = number == 0 || kernels[number - 1].group != kernels[number].group;
    if (is_first && std::ranges::any_of(kernels[number].nodes, [&](Id id) { return scene.shows(id); }))
      numbers.push_back(number);
  }
  return numbers;
}

}  // namespace inspection

std::string show_graph(const Inspection& inspection, const GraphView& view) {
  using namespace sinter::inspection;
  if (view.radius < 0) fail(ErrorCode::invalid_argument, "a focus cannot have the radius {}", view.radius);
  std::vector<std::size_t> numbers = find_passes(inspection, view.pass);
  if (view.pass != "all" && !view.changes_only) numbers = {numbers.back()};
  if (view.pass == "all" && view.changes_only) numbers.erase(numbers.begin());
  const std::optional<Match> focus =
      view.focus.empty() ? std::nullopt : std::optional(find_nodes(inspection, view.focus));
  std::vector<Scene> scenes;
  scenes.reserve(numbers.size());
  for (const std::size_t number : numbers) scenes.push_back(make_scene(inspection, number, view, focus));
  if (focus && !view.changes_only && view.pass != "all" && scenes.front().centre.empty()) {
    fail(ErrorCode::invalid_argument, "nothing stands for '{}' after {}. It is first seen after {}",
         view.focus, scenes.front().pass.label, inspection.passes[focus->pass].label);
  }
  if (view.format == GraphView::Format::json) return as_json(inspection, scenes);
  std::string text;
  for (const Scene& scene : scenes) {
    if (!text.empty()) text += '\n';
    text += view.format == GraphView::Format::dot ? as_dot(scene) : as_text(scene, view.pass == "all");
  }
  return text;
}

}  // namespace sinter
