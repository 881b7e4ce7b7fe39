// Tokens and their ids.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace examples {

using Ids = std::vector<std::int64_t>;
using Vocabulary = std::unordered_map<std::string, std::int64_t>;

inline std::int64_t id_of(const Vocabulary& vocabulary, const std::string& token) {
  const auto found = vocabulary.find(token);
  if (found == vocabulary.end()) throw std::runtime_error("the vocabulary lacks the token " + token);
  return found->second;
}

}  // namespace examples
