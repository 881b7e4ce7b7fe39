// Saves and restores the state of modules and optimisers, in safetensors files.
#pragma once

#include "sinter/modules/state_dict.hpp"
#include "sinter/modules/weights/safetensors.hpp"

namespace sinter::checkpoint {

// One StateDict of several, with each tensor named PART.NAME:
// `join({{"model", model.state_dict()}, {"optimizer", optimizer.state_dict()}})`
StateDict join(const std::vector<std::pair<std::string, StateDict>>& parts);

// Writes the values that the tensors have now, as `safetensors::save` does: whole or not at all, and in
// shards if `path` ends in `.index.json`. A tied tensor is stored once, under its first name.
void save(const std::filesystem::path& path, const StateDict& state,
          const safetensors::SaveOptions& options = {});

struct LoadOptions {
  // Whether missing and unexpected keys are errors. Misshapen ones always are.
  bool strict = true;
  // Reads only the keys PART.NAME, as NAME.
  std::string part;
};

// The keys are as the file has them, or would.
struct Loaded {
  std::vector<std::string> missing;     // whose tensors keep their values
  std::vector<std::string> unexpected;  // that only the file has
  safetensors::Metadata metadata;
};

// Sets the tensors from anything that a `safetensors::Reader` opens, converting between float dtypes. If it
// throws, none has changed: `invalid_file` then lists every key that does not fit.
Loaded load(const std::filesystem::path& path, const StateDict& state, const LoadOptions& options = {});

}  // namespace sinter::checkpoint
