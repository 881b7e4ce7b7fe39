#include "sinter/examples/tokenizer/byte_pairs.hpp"

#include <set>

#include <fmt/format.h>

namespace examples {
namespace {

// A byte that is printable in Latin-1 stands for itself. The others take the characters from 256 on.
std::map<char32_t, char> make_alphabet() {
  std::map<char32_t, char> bytes;
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes.emplace(printable ? byte : spare++, static_cast<char>(byte));
  }
  return bytes;
}

const std::map<char32_t, char>& alphabet() {
  static const std::map<char32_t, char> bytes = make_alphabet();
  return bytes;
}

}  // namespace

BytePairs::BytePairs(const Vocabulary& vocabulary, const std::vector<Pair>& merges,
                     const std::vector<std::string>& splits)
    : splits_(splits.begin(), splits.end()) {
  for (const auto& [token, id] : vocabulary) {
    const std::u32string letters = code_points(token);
    if (letters.size() == 1 && alphabet().contains(letters[0]))
      byte_ids_[static_cast<unsigned char>(alphabet().at(letters[0]))] = id;
  }
  for (std::size_t rank = 0; rank < merges.size(); ++rank) {
    const auto& [left, right] = merges[rank];
    merges_[{id_of(vocabulary, left), id_of(vocabulary, right)}] = {rank, id_of(vocabulary, left + right)};
  }
}

std::string BytePairs::bytes_of(std::string_view token) {
  std::string bytes;
  for (const char32_t letter : code_points(token)) {
    const auto found = alphabet().find(letter);
    if (found == alphabet().end())
      throw std::runtime_error(fmt::format("the token {} spells no bytes", token));
    bytes += found->second;
  }
  return bytes;
}

void BytePairs::operator()(std::string_view text, Ids& ids) const {
  std::vector<std::string_view> words{text};
  for (const Pattern& pattern : splits_) {
    std::vector<std::string_view> finer;
    for (const std::string_view word : words) {
      for (const Pattern::Piece& piece : pattern.split(word)) finer.push_back(piece.text);
    }
    words = std::move(finer);
  }
  for (const std::string_view word : words) merge_word(word, ids);
}

// Always merges the pair of the lowest rank, and of those the leftmost.
void BytePairs::merge_word(std::string_view word, Ids& ids) const {
  std::map<std::size_t, std::int64_t> tokens;  // by their first byte
  for (std::size_t at = 0; at < word.size(); ++at) {
    const auto byte = static_cast<unsigned char>(word[at]);
    if (!byte_ids_[byte])
      throw std::runtime_error(fmt::format("the vocabulary lacks the byte {:#04x}", byte));
    tokens.emplace(at, *byte_ids_[byte]);
  }
  const auto merge_at = [&](auto left) -> const Merge* {
    if (left == tokens.end() || std::next(left) == tokens.end()) return nullptr;
    const auto found = merges_.find({left->second, std::next(left)->second});
    return found == merges_.end() ? nullptr : &found->second;
  };
  std::set<std::pair<std::size_t, std::size_t>> candidates;  // rank and place
  const auto consider = [&](auto left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left->first);
  };
  for (auto token = tokens.begin(); token != tokens.end(); ++token) consider(token);
  while (!candidates.empty()) {
    const auto [rank, at] = candidates.extract(candidates.begin()).value();
    const auto left = tokens.find(at);
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // one of the two has merged since
    tokens.erase(std::next(left));
    left->second = merge->id;
    consider(left);
    if (left != tokens.begin()) consider(std::prev(left));
  }
  for (const auto& [at, id] : tokens) ids.push_back(id);
}

}  // namespace examples
