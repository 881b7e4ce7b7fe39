#include "sinter/codegen/inspect/views/table.hpp"

#include <algorithm>

#include "sinter/graph/types/printable.hpp"

namespace sinter {
namespace {

std::size_t width_of(std::string_view cell) {
  return std::ranges::count_if(cell, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string format_table(Table rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], width_of(row[i]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += alignment[i] == '<' ? row[i] + padding : padding + row[i];
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace sinter
