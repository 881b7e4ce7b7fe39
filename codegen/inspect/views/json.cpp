// An inspection, or some scenes of one, as JSON. docs/cli.md gives the keys.
#include <nlohmann/json.hpp>

#include "sinter/codegen/inspect/page/page.hpp"
#include "sinter/codegen/inspect/views/scene.hpp"

namespace sinter {
namespace inspection {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

// In ASCII, with U+FFFD for what is not UTF-8, so that it is safe on a terminal too.
std::string finish(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

Json node_json(const Node& node) {
  Json json = {{"id", node.id}, {"op", node.op}};
  if (!node.attributes.empty()) json["attributes"] = node.attributes;
  json["operands"] = node.operands;
  json["type"] = node.type;
  if (!node.name.empty()) json["name"] = node.name;
  json["origins"] = node.origins;
  return json;
}

Json removals_json(const Scene& scene, std::span<const Inspection::Removal> removals) {
  Json list = Json::array();
  for (const auto& [id, rule, into] : removals) {
    if (!scene.shows(id)) continue;
    Json& json = list.emplace_back(Json{{"id", id}});
    if (!rule.empty()) json["rule"] = rule;
    if (into) json["into"] = *into;
  }
  return list;
}

void add_changes(Json& json, const Scene& scene) {
  constexpr std::array keys = {"", "added", "changed", "relabelled"};
  for (const char* key : std::span(keys).subspan(1)) json[key] = Json::array();
  std::vector<Id> order;
  for (const Node& node : scene.pass.nodes) {
    if (!scene.shows(node.id)) continue;
    order.push_back(node.id);
    const Change change = change_of(node, scene.before);
    if (change != Change::none) json[keys.at(static_cast<std::size_t>(change))].push_back(node_json(node));
  }
  json["removed"] = removals_json(scene, scene.pass.removed);
  json["wrapped"] = removals_json(scene, scene.pass.wrapped);
  json["order"] = order;
}

Json pass_json(const Scene& scene) {
  const Pass& pass = scene.pass;
  Json json = {{"name", pass.name},
               {"label", pass.label},
               {"milliseconds", pass.milliseconds},
               {"nodes_before", pass.nodes_before},
               {"nodes_after", pass.nodes.size()},
               {"rules", pass.rules},
               {"declined", pass.declined},
               {"refusals", Json::array()}};
  for (const auto& [id, rule, reason] : pass.refusals) {
    if (scene.shows(id)) json["refusals"].push_back({{"node", id}, {"rule", rule}, {"reason", reason}});
  }
  if (scene.changes_only) {
    add_changes(json, scene);
  } else {
    Json& nodes = json["nodes"] = Json::array();
    for (const Node& node : pass.nodes) {
      if (scene.shows(node.id)) nodes.push_back(node_json(node));
    }
  }
  Json& outputs = json["outputs"] = Json::array();
  for (const auto& [name, id, role] : pass.outputs) {
    if (scene.shows(id)) outputs.push_back({{"name", name}, {"node", id}, {"role", role}});
  }
  return json;
}

Json kernel_json(const Inspection& inspection, const Inspection::Kernel& kernel) {
  return {{"number", &kernel - inspection.kernels.data()},
          {"name", kernel.name},
          {"family", kernel.family},
          {"space", kernel.space},
          {"group", kernel.group},
          {"main", kernel.main},
          {"nodes", kernel.nodes},
          {"reads", kernel.reads},
          {"writes", kernel.writes},
          {"origins", kernel.origins},
          {"flops", kernel.flops},
          {"bytes", kernel.bytes},
          {"code", kernel.code}};
}

Json ports_json(std::span<const Inspection::Port> ports, bool are_state = false) {
  Json list = Json::array();
  for (const auto& [name, type, updated] : ports) {
    list.push_back({{"name", name}, {"type", type}});
    if (are_state) list.back()["updated"] = updated;
  }
  return list;
}

Json scenes_json(const Inspection& inspection, std::span<const Scene> scenes) {
  Json json = {{"version", schema_version},
               {"name", inspection.name},
               {"target", inspection.target},
               {"sizes", Json::object()},
               {"inputs", ports_json(inspection.inputs)},
               {"outputs", ports_json(inspection.outputs)},
               {"state", ports_json(inspection.state, true)},
               {"passes", Json::array()},
               {"kernels", Json::array()}};
  for (const auto& [name, size] : inspection.sizes) json["sizes"][name] = size;
  for (const Scene& scene : scenes) {
    json["passes"].push_back(pass_json(scene));
    if (!scene.has_kernels) continue;
    for (const Inspection::Kernel& kernel : inspection.kernels) {
      if (std::ranges::any_of(kernel.nodes, [&](Id id) { return scene.shows(id); }))
        json["kernels"].push_back(kernel_json(inspection, kernel));
    }
  }
  return json;
}

Json code_json(const Inspection::Code& code) {
  Json json = {{"kernel_ir", code.kernel_ir}};
  if (!code.llvm.empty()) json["llvm"] = code.llvm;
  if (!code.assembly.empty()) json["asm"] = code.assembly;
  if (!code.cuda.empty()) json["cuda"] = code.cuda;
  return json;
}

Json arena_json(const Inspection::Arena& arena) {
  Json buffers = Json::array();
  for (const auto& [node, offset, bytes, first, last] : arena.buffers)
    buffers.push_back(
        {{"node", node}, {"offset", offset}, {"bytes", bytes}, {"first", first}, {"last", last}});
  return {{"bytes", arena.bytes}, {"buffers", std::move(buffers)}};
}

}  // namespace

std::string as_json(const Inspection& inspection, std::span<const Scene> scenes) {
  return finish(scenes_json(inspection, scenes));
}

}  // namespace inspection

std::string to_json(const Inspection& inspection) {
  using namespace sinter::inspection;
  std::vector<Scene> scenes;
  scenes.reserve(inspection.passes.size());
  for (const Pass& pass : inspection.passes)
    scenes.push_back(
        {inspection, pass, NodeIndex(pass.nodes), true, scenes.empty() ? NodeIndex() : scenes.back().nodes});
  if (is_fused(inspection)) scenes.back().has_kernels = true;
  Json json = scenes_json(inspection, scenes);
  for (const char* key : {"code", "decisions", "roots"}) json[key] = Json::array();
  for (const Inspection::Code& code : inspection.code) json["code"].push_back(code_json(code));
  for (const auto& [first, second, reason] : inspection.decisions)
    json["decisions"].push_back({{"first", first}, {"second", second}, {"reason", reason}});
  for (const auto& [id, reason] : inspection.roots)
    json["roots"].push_back({{"node", id}, {"reason", reason}});
  json["weight_bytes"] = inspection.weight_bytes;
  json["arena"] = arena_json(inspection.arena);
  if (const auto& profile = inspection.profile) {
    json["profile"] = {{"threads", profile->threads},
                       {"run_ms", profile->run_ms},
                       {"peak_gflops", profile->peak_gflops},
                       {"peak_gbs", profile->peak_gbs},
                       {"kernel_ms", profile->kernel_ms}};
  }
  return finish(json);
}

std::string to_html(const Inspection& inspection) { return page::render(to_json(inspection)); }

}  // namespace sinter
