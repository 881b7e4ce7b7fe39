// GPT-2's tokeniser: each word starts as its bytes, and neighbours merge in the order of a list.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "sinter/examples/tokenizer/unicode.hpp"
#include "sinter/examples/tokenizer/vocabulary.hpp"

namespace examples {

// Tokens are given as the files spell them, with a printable character for each byte.
class BytePairs {
 public:
  using Pair = std::pair<std::string, std::string>;

  // A contraction, or a run of one kind of character with the space before it.
  static constexpr std::string_view gpt2_words =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

  // Each of `splits` in turn cuts the text at both ends of its matches.
  BytePairs(const Vocabulary& vocabulary, const std::vector<Pair>& merges,
            const std::vector<std::string>& splits);

  // Appends the text's ids. Throws for a byte that has no token.
  void operator()(std::string_view text, Ids& ids) const;
  static std::string bytes_of(std::string_view token);

 private:
  struct Merge {
    std::size_t rank;
    std::int64_t id;
  };

  void merge_word(std::string_view word, Ids& ids) const;

  std::array<std::optional<std::int64_t>, 256> byte_ids_;
  std::map<std::pair<std::int64_t, std::int64_t>, Merge> merges_;
  std::vector<Pattern> splits_;
};

}  // namespace examples
