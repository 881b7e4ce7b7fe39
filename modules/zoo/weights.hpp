// Matches a folder's weights to a model's tensors, however that folder spells their names.
#pragma once

#include "sinter/modules/zoo/zoo.hpp"

namespace sinter::zoo {

class Weights {
 public:
  Weights(std::filesystem::path folder, const Family& family);

  // Without the family's prefix, and with `weight` and `bias` for TensorFlow's `gamma` and `beta`.
  std::set<std::string, std::less<>> names() const;
  // Throws `invalid_file` with the weights that are missing, misshapen or left over.
  void fill(StateDict tensors) const;

 private:
  bool is_spare(const std::string& key) const;

  std::filesystem::path folder_;
  std::string prefix_;
  std::vector<std::string> spare_;
  std::map<std::string, std::string, std::less<>> keys_;  // as the files have them, by name
};

}  // namespace sinter::zoo
