// What to say of a name that may be mistyped.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sinter {

// " Did you mean 'NAME'?" for the known name that is nearest, or nothing if none is near.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

}  // namespace sinter
