// write_fuzz_seeds FOLDER: makes a folder of seeds there for each parser.
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/tests/fuzz/parsers.hpp"
#include "sinter/tests/fuzz/seeds.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const sinter::test::Parser& parser : sinter::test::all_parsers()) {
    const std::filesystem::path folder = std::filesystem::path(argv[1]) / parser.name;
    create_directories(folder);
    int number = 0;
    for (const std::string& seed : sinter::test::seeds_for(parser.name))
      sinter::write_file(folder / fmt::format("seed-{}", number++), {seed});
  }
}
