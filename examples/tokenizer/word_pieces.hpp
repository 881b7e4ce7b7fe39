// BERT's tokeniser: each word becomes the longest pieces that the vocabulary has, from the left.
#pragma once

#include "sinter/examples/tokenizer/unicode.hpp"
#include "sinter/examples/tokenizer/vocabulary.hpp"

namespace examples {

struct WordPieceOptions {
  bool lowercase;
  bool strip_accents;
  bool split_chinese;        // whether each ideograph is a word
  std::string unknown;       // the token for a word that cannot be spelled
  std::string continuation;  // what marks a piece that does not begin its word
  int longest_word;          // in characters
};

class WordPieces {
 public:
  WordPieces(Vocabulary vocabulary, WordPieceOptions options);

  // Appends the text's ids.
  void operator()(std::string_view text, Ids& ids) const;

 private:
  std::string normalize(std::string_view text) const;
  Ids spell(std::string_view word) const;

  Vocabulary vocabulary_;
  WordPieceOptions options_;
  std::int64_t unknown_;
  Pattern invisible_;
  Pattern words_;
};

}  // namespace examples
