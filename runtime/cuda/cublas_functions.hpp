// The part of cuBLAS that Sinter calls, declared here so that no toolkit is needed to build. Where the
// toolkit is at hand, tests/runtime checks each value and function type against its headers.
#pragma once

#include <cstdint>

#include "sinter/runtime/cuda/driver.hpp"

namespace sinter::cuda {

// The results that Sinter tells apart.
enum class CublasResult { success = 0, allocation_failed = 3 };
enum class CublasOperation { none = 0, transpose = 1 };
enum class CublasType { f32 = 0, f16 = 2, bf16 = 14 };
enum class CublasCompute { f32 = 68, tf32 = 77 };
enum class CublasMath { full_precision_reductions = 16 };
enum class CublasAlgorithm { automatic = -1 };

using CublasHandle = struct OpaqueCublas*;

// X(member, exported symbol, result type, parameter types). cuBLAS exports all of them from version 12 on.
#define SINTER_CUBLAS_FUNCTIONS(X)                                                                           \
  X(get_result_name, cublasGetStatusName, const char*, CublasResult)                                         \
  X(create, cublasCreate_v2, CublasResult, CublasHandle*)                                                    \
  X(destroy, cublasDestroy_v2, CublasResult, CublasHandle)                                                   \
  X(set_stream, cublasSetStream_v2, CublasResult, CublasHandle, StreamHandle)                                \
  X(set_math, cublasSetMathMode, CublasResult, CublasHandle, CublasMath)                                     \
  X(multiply, cublasGemmStridedBatchedEx_64, CublasResult, CublasHandle, CublasOperation, CublasOperation,   \
    std::int64_t, std::int64_t, std::int64_t, const void*, const void*, CublasType, std::int64_t, long long, \
    const void*, CublasType, std::int64_t, long long, const void*, void*, CublasType, std::int64_t,          \
    long long, std::int64_t, CublasCompute, CublasAlgorithm)

struct CublasFunctions {
#define SINTER_DECLARE(member, symbol, Returned, ...) Returned (*member)(__VA_ARGS__) = nullptr;
  SINTER_CUBLAS_FUNCTIONS(SINTER_DECLARE)
#undef SINTER_DECLARE
};

}  // namespace sinter::cuda
