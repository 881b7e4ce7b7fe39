// NVRTC, loaded when it is first needed.
#pragma once

#include <string>

namespace sinter::cuda {

struct CompiledSource {
  std::string image;  // what the driver loads: a cubin, or PTX for an architecture newer than NVRTC knows
  std::string ptx;
  std::string log;  // with each kernel's registers and spills
};

// Compiles for `architecture`, such as 80, with IEEE arithmetic and no contraction. A failure carries the log
// and the source.
CompiledSource compile_source(const std::string& source, int architecture);

// An address within the library that `compile_source` uses, by which its build can be told.
const void* nvrtc_address();

}  // namespace sinter::cuda
