// What the tests of inspections share.
#pragma once

#include <doctest/doctest.h>

#include "sinter/codegen/inspect/inspect.hpp"
#include "sinter/graph/text/text.hpp"

namespace sinter::test {

inline Inspection inspect_text(const std::string& graph, InspectOptions options = {}) {
  options.generated_code = false;
  return inspect(Graph(text::parse(graph)), options);
}

inline void check_says(const std::string& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts)
    CHECK_MESSAGE(text.find(part) != std::string::npos, "no '", std::string(part), "' in:\n", text);
}

}  // namespace sinter::test
