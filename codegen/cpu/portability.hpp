// Which processors a kernel's machine code is for.
#pragma once

#include "sinter/codegen/target.hpp"

namespace sinter::cpu {

enum class Portability {
  host,   // this one, with every instruction that it has
  level,  // any that has the instruction set's level, whether or not this one does
};

// As artifacts name it, and on x86-64 LLVM too.
constexpr std::string_view level_name(Isa isa) {
  switch (isa) {
    case Isa::avx512: return "x86-64-v4";
    case Isa::avx2: return "x86-64-v3";
    case Isa::sse: return "x86-64-v2";
    case Isa::neon: return "armv8-a";
    case Isa::native: break;
  }
  return "native";
}

}  // namespace sinter::cpu
