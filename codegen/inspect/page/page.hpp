// The inspection page: one HTML file that holds its own data, style and script.
#pragma once

#include <string>
#include <string_view>

namespace sinter::page {

// `json` is an inspection, as `to_json` writes it. Its strings may hold anything.
std::string render(std::string_view json);

}  // namespace sinter::page
