// Loads published models from Hugging Face folders. docs/zoo.md lists the models, their inputs and outputs.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "sinter/modules/state_dict.hpp"
#include "sinter/modules/zoo/config.hpp"

namespace sinter::zoo {

// What a model is built from.
struct Blueprint {
  Config config;
  // The class of `transformers` to build, which is one of its family's.
  std::string architecture;
  // The weights that the folder has, by the names that the family gives them.
  std::set<std::string, std::less<>> weights;
  std::optional<std::int64_t> cache_capacity;
};

// The models that share a `model_type`.
struct Family {
  // Adds the inputs, modules and outputs to the graph, and returns the tensors that the folder must fill.
  // Layers that it makes draw no initial values.
  std::function<StateDict(Graph&, const Blueprint&)> build;
  // The first is for a config that names none.
  std::vector<std::string> architectures;
  // What a file's keys may begin with, such as "bert.". The names from `build` leave it out.
  std::string prefix;
  // Shell patterns for the weights that may be left unused. Any other such weight is an error.
  std::vector<std::string> spare_weights;
  // Whether `build` heeds `cache_capacity`.
  bool has_cache = false;
};

// By `model_type`.
using Registry = std::map<std::string, Family, std::less<>>;

// bert, gpt2, llama and resnet.
Registry builtin_registry();

struct LoadOptions {
  // In place of the config's own, as "BertModel" takes the encoder out of any BERT.
  std::optional<std::string> architecture;
  // Gives a decoder a KV cache for this many tokens. Each run then continues one sequence, and scores only
  // its last token.
  std::optional<std::int64_t> cache_capacity;
  Registry registry = builtin_registry();
};

// The model in `folder`, which holds config.json and safetensors, as an f32 graph for inference. Its weights
// are constants, under their keys without the family's prefix. Nothing refers to the files afterwards.
//
// Throws `io` for a file that cannot be read, `invalid_file` for a bad config or weights that do not fit it,
// `invalid_argument` for options that do not fit the model, and `unsupported` for what Sinter lacks.
Graph load(const std::filesystem::path& folder, const LoadOptions& options = {});

}  // namespace sinter::zoo
