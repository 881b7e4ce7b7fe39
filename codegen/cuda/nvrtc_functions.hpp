// The part of NVRTC that Sinter calls, declared here so that no toolkit is needed to build. Where the toolkit
// is at hand, tests/runtime checks each value and function type against its header.
#pragma once

#include <cstddef>

namespace sinter::cuda {

// The results that Sinter tells apart.
enum class NvrtcResult { success = 0, out_of_memory = 1, builtin_operation_failure = 7 };

using NvrtcProgram = struct OpaqueNvrtcProgram*;

// X(member, exported symbol, result type, parameter types). NVRTC exports all of them from version 11.2 on.
// The size of a text counts its closing null.
#define SINTER_NVRTC_FUNCTIONS(X)                                                                  \
  X(get_error_string, nvrtcGetErrorString, const char*, NvrtcResult)                               \
  X(count_architectures, nvrtcGetNumSupportedArchs, NvrtcResult, int*)                             \
  X(get_architectures, nvrtcGetSupportedArchs, NvrtcResult, int*)                                  \
  X(create_program, nvrtcCreateProgram, NvrtcResult, NvrtcProgram*, const char*, const char*, int, \
    const char* const*, const char* const*)                                                        \
  X(destroy_program, nvrtcDestroyProgram, NvrtcResult, NvrtcProgram*)                              \
  X(compile_program, nvrtcCompileProgram, NvrtcResult, NvrtcProgram, int, const char* const*)      \
  X(get_log_size, nvrtcGetProgramLogSize, NvrtcResult, NvrtcProgram, std::size_t*)                 \
  X(get_log, nvrtcGetProgramLog, NvrtcResult, NvrtcProgram, char*)                                 \
  X(get_ptx_size, nvrtcGetPTXSize, NvrtcResult, NvrtcProgram, std::size_t*)                        \
  X(get_ptx, nvrtcGetPTX, NvrtcResult, NvrtcProgram, char*)                                        \
  X(get_cubin_size, nvrtcGetCUBINSize, NvrtcResult, NvrtcProgram, std::size_t*)                    \
  X(get_cubin, nvrtcGetCUBIN, NvrtcResult, NvrtcProgram, char*)

struct Nvrtc {
#define SINTER_DECLARE(member, symbol, Returned, ...) Returned (*member)(__VA_ARGS__) = nullptr;
  SINTER_NVRTC_FUNCTIONS(SINTER_DECLARE)
#undef SINTER_DECLARE
};

}  // namespace sinter::cuda
