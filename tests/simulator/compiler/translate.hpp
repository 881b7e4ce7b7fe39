// Turns the source that NVRTC gets into one for the host compiler.
#pragma once

#include <string>
#include <string_view>

namespace sinter::simulator {

// The name of the translated source's Connect function.
inline constexpr const char* connect_symbol = "connect_kernels";

// Replaces the intrinsics at the top and appends a trampoline for each kernel. What lies between stays as it
// is, and keeps its line numbers. Throws std::runtime_error if the source has no line that ends its
// intrinsics.
std::string translate(std::string_view source, int architecture);

}  // namespace sinter::simulator
