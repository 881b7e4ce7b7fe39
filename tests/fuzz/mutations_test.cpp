// What the fuzzers do, briefly and with no guidance, so that every change is tested.
#include <doctest/doctest.h>

#include "sinter/tests/fuzz/parsers.hpp"
#include "sinter/tests/fuzz/seeds.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

constexpr int mutations = 3000;

std::string mutated(std::string bytes, Random& random) {
  for (int changes = random.between(1, 3); changes > 0; --changes) {
    char& byte = bytes[random.below(bytes.size())];
    const char other = bytes[random.below(bytes.size())];
    byte = static_cast<char>(random.pick({0, 1, -1, byte + 1, byte - 1, int{other}}));
  }
  return bytes;
}

TEST_CASE("each parser takes its seeds, and takes or refuses their mutations") {
  for (const Parser& parser : all_parsers()) {
    INFO(std::string(parser.name));
    const std::vector<std::string> seeds = seeds_for(parser.name);
    for (const std::string& seed : seeds) REQUIRE_NOTHROW(parser.parse(seed));
    Random random(0);
    int taken = 0;
    for (int i = 0; i < mutations; ++i) taken += accepts(parser, mutated(random.pick(seeds), random)) ? 1 : 0;
    CHECK(taken > 0);
    CHECK(taken < mutations);
  }
}

}  // namespace
}  // namespace sinter::test
