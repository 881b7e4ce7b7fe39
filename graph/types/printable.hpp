// Any bytes as one line of valid UTF-8 that does nothing but show.
#pragma once

#include <string>
#include <string_view>

namespace sinter {

// The bytes in the character that `text` starts with, or 0 for a control character or a byte that is not
// UTF-8.
std::size_t printable_length(std::string_view text);

// With `\xNN` for each such byte.
std::string printable(std::string_view text);

}  // namespace sinter
