// The examples' tokenisers, against those of Python's `tokenizers`, and on vocabularies small enough to
// follow.
#include "sinter/examples/tokenizer/tokenizer.hpp"

#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

using examples::Ids;
using examples::Tokenizer;

constexpr std::string_view byte_pairs = R"("pre_tokenizer": {"type": "ByteLevel"},
  "added_tokens": [{"id": 7, "content": "<a>"}, {"id": 8, "content": "<a>>"}],
  "model": {"vocab": {"a": 0, "b": 1, "\u0120": 2, "bb": 3, "ab": 4, "abb": 5, "\u0120a": 6},
            "merges": [["b", "b"], "a b", "a bb", "\u0120 a"]})";

constexpr std::string_view word_pieces = R"("normalizer": {"type": "BertNormalizer"},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "model": {"vocab": {"?": 0, "a": 1, "ab": 2, "##b": 3, "##e": 4, "!": 5}, "unk_token": "?",
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 4})";

// Of two values for one key, JSON's last counts.
Tokenizer make(std::string_view members, const std::string& more = "") {
  const ScratchFolder folder;
  return Tokenizer(folder.write("tokenizer.json", "{" + std::string(members) + more + "}"));
}

void check_refused(const std::string& phrase, const std::function<void()>& action) {
  CHECK_THROWS_WITH_AS(action(), doctest::Contains(phrase.c_str()), std::runtime_error);
}

TEST_CASE("pairs merge by rank, and never across words or added tokens") {
  const Tokenizer tokenizer = make(byte_pairs);
  CHECK(tokenizer.encode("abbb") == Ids{5, 1});
  CHECK(tokenizer.encode("ab aa b") == Ids{4, 6, 0, 2, 1});
  CHECK(tokenizer.encode("a<a>b<a>>") == Ids{0, 7, 1, 8});
  CHECK(tokenizer.encode(std::string(20000, 'b')) == Ids(10000, 3));
  CHECK(tokenizer.bytes_of(6) + tokenizer.bytes_of(7) == " a<a>");
}

TEST_CASE("a word becomes its longest pieces, or else the unknown token") {
  CHECK(make(word_pieces).encode("AB\u00c9! abx\tabbb abbbb") == Ids{2, 4, 5, 0, 2, 3, 3, 0});
}

TEST_CASE("what a tokeniser cannot do is refused") {
  check_refused("not UTF-8 at its byte 2", [] { make(word_pieces).encode("a\xff"); });
  check_refused("lacks the byte 0x63", [] { make(byte_pairs).encode("c"); });
  check_refused("no text for token 9", [] { make(byte_pairs).bytes_of(9); });
  check_refused("Unigram", [] { make(R"("model": {"type": "Unigram"})"); });
  check_refused("NFC", [] { make(byte_pairs, R"(, "normalizer": {"type": "NFC"})"); });
  check_refused("Metaspace", [] { make(byte_pairs, R"(, "pre_tokenizer": {"type": "Metaspace"})"); });
  check_refused("Roberta", [] { make(byte_pairs, R"(, "post_processor": {"type": "RobertaProcessing"})"); });
  check_refused("tokenizer.json", [] { make(R"("model": )"); });
}

TEST_CASE("published vocabularies") {
  for (const std::string name : {"minilm-bert", "gpt2", "smollm2"}) {
    const Tokenizer tokenizer(published_folder(name) / "tokenizer.json");
    const zoo::Config record = published_case(name);
    const std::vector<std::string> texts = record.texts("texts");
    REQUIRE(!texts.empty());
    for (std::size_t i = 0; i < texts.size(); ++i) {
      INFO(name, ", text ", i);
      const Ids ids = tokenizer.encode(texts[i]);
      CHECK(ids == record.section("ids").integers(std::to_string(i)));
      if (!record.has("prompt")) continue;
      std::string decoded;
      for (const std::int64_t id : ids) decoded += tokenizer.bytes_of(id);
      CHECK(decoded == texts[i]);
    }
  }
}

}  // namespace
}  // namespace sinter::test
