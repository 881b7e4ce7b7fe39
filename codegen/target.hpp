// The machine that a graph is compiled for.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace sinter {

// An instruction set, which picks vector widths and tiles. Code always runs on the host: one that the host
// lacks lends only its schedule, which is then carried out with the host's instructions.
enum class Isa { native, avx512, avx2, sse, neon };

inline constexpr std::array all_isas = {Isa::avx512, Isa::avx2, Isa::sse, Isa::neon};

std::string_view to_string(Isa isa);
std::optional<Isa> parse_isa(std::string_view name);

class Target {
 public:
  static Target cpu(Isa isa = Isa::native) { return Target(isa); }

  Isa isa() const { return isa_; }

 private:
  explicit Target(Isa isa) : isa_(isa) {}

  Isa isa_;
};

}  // namespace sinter
