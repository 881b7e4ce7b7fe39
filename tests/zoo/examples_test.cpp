// Runs the examples as a user would, and expects what `transformers` gives for the same jobs.
#include <cmath>
#include <cstdio>
#include <sstream>

#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

// Requires status 0. No argument may hold a single quote.
std::string output_of(const std::string& example, const std::vector<std::string>& arguments) {
  std::string command = "'" SINTER_PROGRAMS "/" + example + "'";
  for (const std::string& argument : arguments) command += " '" + argument + "'";
  std::FILE* pipe = popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe))
    output += static_cast<char>(letter);
  REQUIRE(pclose(pipe) == 0);
  return output;
}

std::string rest_of_line(std::istream& stream) {
  std::string line;
  std::getline(stream >> std::ws, line);
  return line;
}

// What tools/zoo_reference.py draws, as a PPM file.
std::string chessboard() {
  std::string file = "P6 500 340 255\n";
  for (int y = 0; y < 340; ++y) {
    for (int x = 0; x < 500; ++x) {
      const bool light = (x / 43 + y / 43) % 2 == 1;
      for (const int level : light ? std::array{240, 220, x / 2} : std::array{y / 3, 40, 20})
        file += static_cast<char>(level);
    }
  }
  return file;
}

TEST_CASE("sentence_similarity") {
  const zoo::Config record = published_case("minilm-bert");
  const std::vector<std::string> sentences = record.texts("sentences");
  std::vector<std::string> arguments = sentences;
  arguments.insert(arguments.begin(), published_folder("minilm-bert"));
  std::istringstream output(output_of("sentence_similarity", arguments));
  const std::vector<double> cosines = record.numbers("cosines");
  REQUIRE(!cosines.empty());
  for (std::size_t i = 0; i < cosines.size(); ++i) {
    double cosine = NAN;
    output >> cosine;
    CHECK(std::abs(cosine - cosines[i]) <= 1e-3);
    if ((i + 1) % sentences.size() == 0) CHECK(rest_of_line(output) == sentences[i / sentences.size()]);
  }
}

TEST_CASE("generate_text") {
  for (const std::string name : {"gpt2", "smollm2"}) {
    const std::string prompt = published_case(name).text("prompt");
    CHECK(output_of("generate_text", {published_folder(name), prompt, "64"}) ==
          prompt + published_case(name).text("greedy_text") + "\n");
  }
}

// Python resizes in fixed point, so a few pixels round the other way.
TEST_CASE("classify_image") {
  const ScratchFolder folder;
  std::istringstream output(
      output_of("classify_image", {published_folder("resnet-50"), folder.write("board.ppm", chessboard())}));
  const zoo::Config record = published_case("resnet-50");
  for (int i = 0; i < 5; ++i) {
    double percent = NAN;
    output >> percent;
    output.ignore();
    CHECK(std::abs(percent - 100 * record.numbers("probabilities").at(i)) <= 0.2);
    CHECK(rest_of_line(output) == record.texts("labels").at(i));
  }
}

}  // namespace
}  // namespace sinter::test
