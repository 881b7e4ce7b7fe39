#include "sinter/examples/tokenizer/word_pieces.hpp"

#include <fmt/format.h>

namespace examples {
namespace {

constexpr std::string_view invisible = R"([[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]--[\t\n\r]])";
// BERT counts all of ASCII's symbols as punctuation.
constexpr std::string_view punctuation = R"(\p{P}\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E)";
constexpr std::string_view ideographs =
    R"(\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
    R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F})";

std::string word_pattern(bool split_chinese) {
  const std::string alone = fmt::format("{}{}", punctuation, split_chinese ? ideographs : "");
  return fmt::format(R"([{0}]|[^{0}\p{{White_Space}}]+)", alone);
}

}  // namespace

WordPieces::WordPieces(Vocabulary vocabulary, WordPieceOptions options)
    : vocabulary_(std::move(vocabulary)),
      options_(std::move(options)),
      unknown_(id_of(vocabulary_, options_.unknown)),
      invisible_(invisible),
      words_(word_pattern(options_.split_chinese)) {}

void WordPieces::operator()(std::string_view text, Ids& ids) const {
  const std::string normal = normalize(text);
  for (const Pattern::Piece& piece : words_.split(normal)) {
    if (!piece.matches) continue;
    for (const std::int64_t id : spell(piece.text)) ids.push_back(id);
  }
}

std::string WordPieces::normalize(std::string_view text) const {
  std::string normal;
  for (const Pattern::Piece& piece : invisible_.split(text)) {
    if (!piece.matches) normal += piece.text;
  }
  if (options_.strip_accents) normal = strip_accents(normal);
  return options_.lowercase ? lowercase(normal) : normal;
}

// A cut inside a character matches nothing, since tokens are whole characters.
Ids WordPieces::spell(std::string_view word) const {
  if (std::ssize(code_points(word)) > options_.longest_word) return {unknown_};
  Ids ids;
  while (!word.empty()) {
    std::string piece = (ids.empty() ? "" : options_.continuation) + std::string(word);
    std::size_t length = word.size();
    for (; length > 0 && !vocabulary_.contains(piece); --length) piece.pop_back();
    if (length == 0) return {unknown_};
    ids.push_back(vocabulary_.at(piece));
    word.remove_prefix(length);
  }
  return ids;
}

}  // namespace examples
