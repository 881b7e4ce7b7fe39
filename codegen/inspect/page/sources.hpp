// The page's HTML, with its style and script inside, as the build embeds it.
#pragma once

#include <string>

namespace sinter::page {

// What comes before and after the inspection's JSON.
std::string html_before_data();
std::string html_after_data();

}  // namespace sinter::page
