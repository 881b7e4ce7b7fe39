// Text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace sinter::cli {

using Table = std::vector<std::vector<std::string>>;

// `alignment` has one character a column: '<' for left, '>' for right.
std::string format_table(const Table& rows, std::string_view alignment);

}  // namespace sinter::cli
