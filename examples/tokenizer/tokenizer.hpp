// Text to token ids, as a Hugging Face tokenizer.json describes: BERT's WordPiece, or GPT-2's byte-level BPE.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "sinter/examples/tokenizer/vocabulary.hpp"

namespace examples {

class Tokenizer {
 public:
  // Throws std::runtime_error for a bad file, or one that asks for any other way of tokenising.
  explicit Tokenizer(const std::filesystem::path& file);

  // With the tokens that the model expects around a text, such as [CLS] and [SEP]. It neither pads nor
  // truncates. Throws unless `text` is UTF-8.
  Ids encode(std::string_view text) const;
  // What a token adds to a text, for a byte-level tokeniser. It may be a part of a character.
  const std::string& bytes_of(std::int64_t id) const;

 private:
  // Appends the ids of a text that holds no added token.
  std::function<void(std::string_view, Ids&)> encode_plain_;
  std::map<std::string, std::int64_t> added_;  // tokens that are matched whole, before anything else
  std::map<std::int64_t, std::string> bytes_;
  Ids before_, after_;
};

}  // namespace examples
