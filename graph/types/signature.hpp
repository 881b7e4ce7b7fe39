// What a graph takes and gives, and the check of one run's inputs against it.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

// A relation between sizes that could not be proved when the graph was built, so each run checks it.
struct Requirement {
  enum class Relation { equal, at_most };

  Dim left;
  Relation relation = Relation::equal;
  Dim right;
  std::string reason;  // the error that a run gives where it does not hold
};

// `seq <= 512`
std::string to_string(const Requirement& requirement);

struct Port {
  std::string name;
  TensorType type;
  // The value that this input must have, because shapes were worked out from it.
  std::optional<Tensor> pinned;
};

// A tensor of a State that a graph reads.
struct StatePort {
  std::string name;
  TensorType type;
  bool updated = false;
};

// A symbol whose value a run finds out, such as the count of a `nonzero`.
struct FoundSize {
  Dim symbol;
  Dim most;  // in terms of the symbols that are known before it
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Requirement> requirements;
  std::vector<StatePort> state;
  std::vector<FoundSize> found_sizes;  // in the order in which a run finds them

  // The symbols that the inputs' shapes define, in order of first appearance.
  std::vector<Dim> symbols() const;

  // Checks the inputs' count, dtypes, shapes and pinned values, and the requirements, and gives each symbol
  // its value. Allocates nothing once `bindings` has been through here.
  void bind(std::span<const TensorView> given, Bindings& bindings) const;
  // The same for shapes alone.
  Bindings bind(std::span<const Extents> given) const;

  // The tensors in the order of `inputs`. Throws for a missing or unknown name.
  std::vector<Tensor> in_order(const NamedTensors& given) const;
};

}  // namespace sinter
