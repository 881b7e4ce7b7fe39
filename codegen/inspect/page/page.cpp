#include "sinter/codegen/inspect/page/page.hpp"

#include "sinter/codegen/inspect/page/sources.hpp"

namespace sinter::page {

// Inside a script element, all that means something to an HTML parser starts with '<'. JSON has that
// character only in strings, where it can be escaped.
std::string render(std::string_view json) {
  std::string html = html_before_data();
  for (const char character : json) {
    if (character == '<') {
      html += "\\u003c";
    } else {
      html += character;
    }
  }
  return html + html_after_data();
}

}  // namespace sinter::page
