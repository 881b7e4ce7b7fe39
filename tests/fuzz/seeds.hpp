// Small valid files, for a fuzzer to start from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sinter::test {

// For the parser of that name in parsers.hpp.
std::vector<std::string> seeds_for(std::string_view parser);

}  // namespace sinter::test
