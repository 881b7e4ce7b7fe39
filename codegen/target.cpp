#include "sinter/codegen/target.hpp"

namespace sinter {
namespace {

constexpr std::array<std::string_view, all_isas.size() + 1> names = {"native", "avx512", "avx2", "sse",
                                                                     "neon"};

}  // namespace

std::string_view to_string(Isa isa) { return names.at(static_cast<std::size_t>(isa)); }

std::optional<Isa> parse_isa(std::string_view name) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Isa>(i);
  }
  return std::nullopt;
}

}  // namespace sinter
