#include "sinter/examples/tokenizer/tokenizer.hpp"

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "sinter/examples/tokenizer/byte_pairs.hpp"
#include "sinter/examples/tokenizer/word_pieces.hpp"

namespace examples {
namespace {

using Json = nlohmann::json;

// Null if there is none.
const Json& member(const Json& object, const char* key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

bool flag(const Json& object, const char* key, bool fallback) {
  return member(object, key).is_null() ? fallback : object.at(key).get<bool>();
}

std::string text(const Json& object, const char* key) {
  return member(object, key).is_null() ? "" : object.at(key).get<std::string>();
}

void require(bool supported, std::string_view feature) {
  if (!supported) throw std::runtime_error(fmt::format("this tokeniser lacks {}", feature));
}

// Whether a stage, such as the normalizer, is there. It must be of this type if so.
bool has_stage(const Json& root, const char* stage, std::string_view type) {
  const Json& found = member(root, stage);
  require(found.is_null() || text(found, "type") == type,
          fmt::format("the {} {}", stage, text(found, "type")));
  return !found.is_null();
}

WordPieces read_word_pieces(const Json& root) {
  require(
      has_stage(root, "normalizer", "BertNormalizer") && has_stage(root, "pre_tokenizer", "BertPreTokenizer"),
      "WordPiece without BERT's normalizer and pre_tokenizer");
  const Json& normalizer = root.at("normalizer");
  const Json& model = root.at("model");
  require(flag(normalizer, "clean_text", true), "a way to keep control characters");
  const bool lowercase = flag(normalizer, "lowercase", true);
  return WordPieces(model.at("vocab").get<Vocabulary>(),
                    {.lowercase = lowercase,
                     .strip_accents = flag(normalizer, "strip_accents", lowercase),
                     .split_chinese = flag(normalizer, "handle_chinese_chars", true),
                     .unknown = text(model, "unk_token"),
                     .continuation = text(model, "continuing_subword_prefix"),
                     .longest_word = model.at("max_input_chars_per_word").get<int>()});
}

// The patterns that cut a text into the words inside which pairs merge.
std::vector<std::string> read_splits(const Json& stage) {
  const bool several = text(stage, "type") == "Sequence";
  std::vector<std::string> patterns;
  bool is_bytes = false;
  for (std::size_t i = 0; i < (several ? stage.at("pretokenizers").size() : 1); ++i) {
    const Json& step = several ? stage.at("pretokenizers").at(i) : stage;
    const std::string type = text(step, "type");
    require(!is_bytes && (type == "Digits" || type == "ByteLevel"), "the pre_tokenizer " + type);
    is_bytes = type == "ByteLevel";
    require(!flag(step, "add_prefix_space", false), "add_prefix_space");
    if (!is_bytes) patterns.emplace_back(flag(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
    if (is_bytes && flag(step, "use_regex", true)) patterns.emplace_back(BytePairs::gpt2_words);
  }
  require(is_bytes, "BPE that is not byte-level");
  return patterns;
}

BytePairs read_byte_pairs(const Json& root) {
  const Json& model = root.at("model");
  has_stage(root, "normalizer", "");
  require(member(model, "dropout").is_null() || model.at("dropout").get<double>() == 0, "dropout");
  require(!flag(model, "ignore_merges", false), "ignore_merges");
  require(text(model, "continuing_subword_prefix").empty() && text(model, "end_of_word_suffix").empty(),
          "marks for the parts of a word");
  std::vector<BytePairs::Pair> merges;
  for (const Json& merge : model.at("merges")) {
    if (merge.is_array()) {
      merges.emplace_back(merge.at(0).get<std::string>(), merge.at(1).get<std::string>());
    } else {
      const auto both = merge.get<std::string>();
      merges.emplace_back(both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1));
    }
  }
  return {model.at("vocab").get<Vocabulary>(), merges, read_splits(member(root, "pre_tokenizer"))};
}

std::map<std::string, std::int64_t> read_added_tokens(const Json& root) {
  std::map<std::string, std::int64_t> added;
  for (const Json& token : member(root, "added_tokens")) {
    const std::string content = text(token, "content");
    const bool normalized = flag(token, "normalized", false) && !member(root, "normalizer").is_null();
    require(!content.empty() && !normalized && !flag(token, "single_word", false) &&
                !flag(token, "lstrip", false) && !flag(token, "rstrip", false),
            "the options of the added token " + content);
    added.emplace(content, token.at("id").get<std::int64_t>());
  }
  return added;
}

void read_template(const Json& root, Ids& before, Ids& after) {
  const Json& stage = member(root, "post_processor");
  if (text(stage, "type") == "ByteLevel" || !has_stage(root, "post_processor", "TemplateProcessing")) return;
  Ids* side = &before;
  for (const Json& piece : stage.at("single")) {
    if (piece.contains("Sequence")) {
      side = &after;
      continue;
    }
    for (const Json& id : stage.at("special_tokens").at(text(piece.at("SpecialToken"), "id")).at("ids"))
      side->push_back(id.get<std::int64_t>());
  }
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& file) try {
  std::ifstream stream(file);
  if (!stream) throw std::runtime_error("it cannot be read");
  const Json root = Json::parse(stream);
  const Json& model = root.at("model");
  // Old files do not name the type.
  const std::string type = model.contains("type")     ? text(model, "type")
                           : model.contains("merges") ? "BPE"
                                                      : "WordPiece";
  require(type == "BPE" || type == "WordPiece", "the model " + type);
  added_ = read_added_tokens(root);
  read_template(root, before_, after_);
  if (type == "WordPiece") {
    encode_plain_ = read_word_pieces(root);
    return;
  }
  encode_plain_ = read_byte_pairs(root);
  for (const auto& [token, id] : added_) bytes_.emplace(id, token);
  for (const auto& [token, id] : model.at("vocab").get<Vocabulary>()) {
    if (!bytes_.contains(id)) bytes_.emplace(id, BytePairs::bytes_of(token));
  }
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("{}: {}", file.string(), error.what()));
}

Ids Tokenizer::encode(std::string_view text) const {
  check_utf8(text);
  Ids ids = before_;
  std::size_t plain_from = 0;
  for (std::size_t at = 0; at < text.size();) {
    // Of two tokens that begin here, the longer sorts later.
    const auto token = std::find_if(added_.rbegin(), added_.rend(), [&](const auto& entry) {
      return text.substr(at).starts_with(entry.first);
    });
    if (token == added_.rend()) {
      ++at;
      continue;
    }
    encode_plain_(text.substr(plain_from, at - plain_from), ids);
    ids.push_back(token->second);
    plain_from = at += token->first.size();
  }
  encode_plain_(text.substr(plain_from), ids);
  ids.insert(ids.end(), after_.begin(), after_.end());
  return ids;
}

const std::string& Tokenizer::bytes_of(std::int64_t id) const {
  const auto found = bytes_.find(id);
  if (found == bytes_.end())
    throw std::runtime_error(fmt::format("the tokeniser has no text for token {}", id));
  return found->second;
}

}  // namespace examples
