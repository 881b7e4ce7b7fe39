#include "sinter/modules/zoo/zoo.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/zoo/models/families.hpp"
#include "sinter/modules/zoo/weights.hpp"

namespace sinter::zoo {
namespace {

const Family& find_family(const Config& config, const Registry& registry) {
  const auto found = registry.find(config.text("model_type"));
  if (found == registry.end())
    config.refuse("model_type", fmt::format("the zoo has {}", fmt::join(std::views::keys(registry), ", ")));
  return found->second;
}

// Settings that change what a model of any family computes.
void check_common_settings(const Config& config) {
  if (config.has("quantization_config")) config.refuse("quantization_config", "the weights must be floats");
  if (!config.section("pruned_heads").keys().empty())
    config.refuse("pruned_heads", "each layer must have all its heads");
  config.expect("add_cross_attention", false);
}

std::string choose_architecture(const Config& config, const Family& family, const LoadOptions& options) {
  const std::vector<std::string>& known = family.architectures;
  const std::vector<std::string> named =
      options.architecture ? std::vector{*options.architecture} : config.texts("architectures");
  if (named.empty()) return known.empty() ? "" : known.front();
  if (std::ranges::count(known, named.front()) > 0) return named.front();
  const std::string reason = fmt::format("the zoo has {}", fmt::join(known, ", "));
  if (!options.architecture) config.refuse("architectures", reason);
  fail(ErrorCode::invalid_argument, "there is no architecture {} for this model: {}", quote(named.front()),
       reason);
}

// A module's state is named by number. As constants, the weights can have the names that users know.
Graph with_constants(const Graph& graph, const StateDict& weights) {
  std::map<std::string, std::string> names;
  for (const auto& [name, tensor] : weights) names.try_emplace(tensor.name(), name);
  ir::Graph folded =
      GraphState::of(graph).snapshot([&](const std::string& state) { return names.contains(state); }).graph;
  for (const ir::Value value : folded.values()) {
    const auto found = names.find(folded[value].name);
    if (found != names.end() && folded[value].is<ir::Constant>()) folded.set_name(value, found->second);
  }
  return Graph(std::move(folded));
}

}  // namespace

Registry builtin_registry() {
  return {{"bert", bert_family()},
          {"gpt2", gpt2_family()},
          {"llama", llama_family()},
          {"resnet", resnet_family()}};
}

Graph load(const std::filesystem::path& folder, const LoadOptions& options) {
  const Config config(folder / "config.json");
  const Family& family = find_family(config, options.registry);
  check_common_settings(config);
  std::string architecture = choose_architecture(config, family, options);
  if (options.cache_capacity && !family.has_cache)
    fail(ErrorCode::invalid_argument, "a {} model has no KV cache", config.text("model_type"));

  const Weights weights(folder, family);
  Graph graph;
  const nn::init::Skip weights_follow;
  const StateDict tensors =
      family.build(graph, {config, std::move(architecture), weights.names(), options.cache_capacity});
  weights.fill(tensors);
  return with_constants(graph, tensors);
}

}  // namespace sinter::zoo
