// Sentences in, similarities out: the cosines between their embeddings, for a BERT that was trained to embed
// a sentence as the mean of its tokens.
//
//   build/bin/sentence_similarity "$(tools/fetch-model minilm-bert)" "A cat sleeps." "A kitten naps." "Rates
//   rose."
#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/examples/tokenizer/tokenizer.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/modules/zoo/zoo.hpp"

using namespace sinter;

namespace {

// A loaded model is a graph like any other, so the pooling and the cosines are compiled with it.
Graph similarity_graph(const std::filesystem::path& folder) {
  const Graph bert = zoo::load(folder, {.architecture = "BertModel"});
  const GraphTensor is_token = unsqueeze(cast(bert.find("attention_mask"), DType::f32), -1);
  const GraphTensor sums = sum(bert.find("last_hidden_state") * is_token, 1);
  const GraphTensor directions = sums / sqrt(sum(square(sums), -1, true));
  return bert.extract({matmul(directions, transpose(directions))});
}

// One row a sentence, padded to the longest.
NamedTensors make_batch(const examples::Tokenizer& tokenizer, const std::vector<std::string>& sentences) {
  std::vector<examples::Ids> rows(sentences.size());
  std::ranges::transform(sentences, rows.begin(),
                         [&](const std::string& text) { return tokenizer.encode(text); });
  const std::int64_t length = std::ssize(std::ranges::max(rows, {}, &examples::Ids::size));
  const Extents extents{std::ssize(rows), length};
  Tensor ids(DType::i64, extents);
  Tensor mask(DType::i64, extents);
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    std::ranges::copy(rows[row], ids.mutable_data<std::int64_t>().begin() + row * length);
    std::fill_n(mask.mutable_data<std::int64_t>().begin() + row * length, rows[row].size(), 1);
  }
  return {{"input_ids", ids}, {"attention_mask", mask}, {"token_type_ids", Tensor(DType::i64, extents)}};
}

void compare(const std::filesystem::path& folder, const std::vector<std::string>& sentences) {
  const NamedTensors batch = make_batch(examples::Tokenizer(folder / "tokenizer.json"), sentences);
  const Tensor cosines = compile(similarity_graph(folder)).make_context().run(batch).front();
  const std::size_t count = sentences.size();
  for (std::size_t row = 0; row < count; ++row) {
    for (const float cosine : cosines.data().subspan(row * count, count)) fmt::print("{:6.3f} ", cosine);
    fmt::print(" {}\n", sentences[row]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: sentence_similarity FOLDER SENTENCE SENTENCE...\n", stderr);
    return 2;
  }
  try {
    compare(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sentence_similarity: %s\n", error.what());
    return 1;
  }
}
