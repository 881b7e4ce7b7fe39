// What the simulated NVRTC hands to the simulated driver in place of a cubin or PTX.
#pragma once

#include <string>
#include <string_view>

namespace sinter::simulator {

// A line that says what the image stands for, such as "// simulated cubin 80", and then the translated
// source.
inline constexpr std::string_view cubin_heading = "// simulated cubin ";
inline constexpr std::string_view ptx_heading = "// simulated ptx ";

inline std::string make_image(std::string_view heading, int architecture, const std::string& text) {
  return std::string(heading) + std::to_string(architecture) + "\n" + text;
}

}  // namespace sinter::simulator
