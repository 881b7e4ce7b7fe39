// A prompt in, generated text out: a decoder continues it with the likeliest token at each step.
//
//   build/bin/generate_text "$(tools/fetch-model gpt2)" "The lighthouse keeper" 40
#include <algorithm>
#include <charconv>
#include <cstdio>

#include <fmt/format.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/examples/tokenizer/tokenizer.hpp"
#include "sinter/modules/zoo/zoo.hpp"

using namespace sinter;

namespace {

constexpr int default_count = 64;

void show(std::string_view text) {
  fmt::print("{}", text);
  std::fflush(stdout);
}

void generate(const std::filesystem::path& folder, std::string_view prompt, int count) {
  const examples::Tokenizer tokenizer(folder / "tokenizer.json");
  const examples::Ids ends = zoo::Config(folder / "config.json").integers("eos_token_id");
  examples::Ids unread = tokenizer.encode(prompt);
  if (unread.empty()) throw std::runtime_error("the prompt is empty");

  // One executable reads the prompt and then each new token. The context's state holds the keys and values of
  // all that it has read, which never includes the last token.
  const std::int64_t capacity = std::ssize(unread) + count - 1;
  Context context = compile(zoo::load(folder, {.cache_capacity = capacity})).make_context();
  show(prompt);
  for (int i = 0; i < count; ++i) {
    const Tensor logits = context.run({{"input_ids", Tensor::of({1, std::ssize(unread)}, unread)}}).front();
    const std::int64_t next = std::ranges::max_element(logits.data()) - logits.data().begin();
    if (std::ranges::count(ends, next) > 0) break;
    show(tokenizer.bytes_of(next));
    unread = {next};
  }
  show("\n");
}

// 0 unless it is a number.
int parse_count(std::string_view text) {
  int count = 0;
  const std::from_chars_result result = std::from_chars(text.data(), text.data() + text.size(), count);
  return result.ptr == text.data() + text.size() ? count : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const int count = argc == 4 ? parse_count(argv[3]) : default_count;
  if (argc < 3 || argc > 4 || count < 1) {
    std::fputs("usage: generate_text FOLDER PROMPT [MOST_NEW_TOKENS]\n", stderr);
    return 2;
  }
  try {
    generate(argv[1], argv[2], count);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "generate_text: %s\n", error.what());
    return 1;
  }
}
