// XXH3, for telling damaged bytes from sound ones. It is no defence against someone who means to deceive.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace sinter::artifact {

std::uint64_t checksum(std::string_view bytes);
// Of the pieces laid end to end.
std::uint64_t checksum(std::span<const std::string_view> pieces);

// 128 bits as 32 hexadecimal digits, which is enough to name the bytes by.
std::string digest(std::string_view bytes);

}  // namespace sinter::artifact
