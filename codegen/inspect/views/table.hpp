// Text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace sinter {

using Table = std::vector<std::vector<std::string>>;

// `alignment` has one character a column: '<' for left, '>' for right. A cell may hold any bytes.
std::string format_table(Table rows, std::string_view alignment);

}  // namespace sinter
