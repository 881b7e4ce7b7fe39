// Sinter's own declarations of the CUDA driver, NVRTC and cuBLAS, against the toolkit's headers.
#include <string>
#include <type_traits>

#include <cublas_v2.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <doctest/doctest.h>
#include <nvrtc.h>

#include "sinter/codegen/cuda/nvrtc_functions.hpp"
#include "sinter/runtime/cuda/cublas_functions.hpp"
#include "sinter/runtime/cuda/driver.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/changed_variable.hpp"

// The header declares only the latest version of a function, under its exported name. These first versions
// take their types from the toolkit's table of all versions.
#undef cuGraphAddKernelNode
#undef cuEventElapsedTime
// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" std::remove_pointer_t<PFN_cuGraphAddKernelNode_v10000> cuGraphAddKernelNode;
extern "C" std::remove_pointer_t<PFN_cuEventElapsedTime_v2000> cuEventElapsedTime;
// NOLINTEND(readability-identifier-naming)

namespace sinter::cuda {
namespace {

// The toolkit's spelling of one of Sinter's types.
template <typename T>
struct Toolkit : std::type_identity<T> {};
template <typename T>
using InToolkit = typename Toolkit<T>::type;

template <typename T>
struct Toolkit<T*> : std::type_identity<InToolkit<T>*> {};
template <typename T>
struct Toolkit<const T> : std::type_identity<const InToolkit<T>> {};
template <typename Returned, typename... Parameters>
struct Toolkit<Returned(Parameters...)> : std::type_identity<InToolkit<Returned>(InToolkit<Parameters>...)> {
};

#define STANDS_FOR(Ours, Theirs)                        \
  template <>                                           \
  struct Toolkit<Ours> : std::type_identity<Theirs> {}; \
  static_assert(sizeof(Ours) == sizeof(Theirs))

STANDS_FOR(Result, CUresult);
STANDS_FOR(DeviceAttribute, CUdevice_attribute);
STANDS_FOR(PointerAttribute, CUpointer_attribute);
STANDS_FOR(ContextHandle, CUcontext);
STANDS_FOR(ModuleHandle, CUmodule);
STANDS_FOR(FunctionHandle, CUfunction);
STANDS_FOR(StreamHandle, CUstream);
STANDS_FOR(EventHandle, CUevent);
STANDS_FOR(GraphHandle, CUgraph);
STANDS_FOR(GraphNodeHandle, CUgraphNode);
STANDS_FOR(GraphExecHandle, CUgraphExec);
STANDS_FOR(KernelNode, CUDA_KERNEL_NODE_PARAMS_v1);
STANDS_FOR(NvrtcResult, nvrtcResult);
STANDS_FOR(NvrtcProgram, nvrtcProgram);
STANDS_FOR(CublasResult, cublasStatus_t);
STANDS_FOR(CublasOperation, cublasOperation_t);
STANDS_FOR(CublasType, cudaDataType);
STANDS_FOR(CublasCompute, cublasComputeType_t);
STANDS_FOR(CublasMath, cublasMath_t);
STANDS_FOR(CublasAlgorithm, cublasGemmAlgo_t);
STANDS_FOR(CublasHandle, cublasHandle_t);

#define SAME_DRIVER_TYPE(member, symbol, ...) \
  static_assert(std::is_same_v<InToolkit<decltype(Driver::member)>, decltype(&::symbol)>);
SINTER_CUDA_DRIVER_FUNCTIONS(SAME_DRIVER_TYPE)

#define SAME_NVRTC_TYPE(member, symbol, ...) \
  static_assert(std::is_same_v<InToolkit<decltype(Nvrtc::member)>, decltype(&::symbol)>);
SINTER_NVRTC_FUNCTIONS(SAME_NVRTC_TYPE)

#define SAME_CUBLAS_TYPE(member, symbol, ...) \
  static_assert(std::is_same_v<InToolkit<decltype(CublasFunctions::member)>, decltype(&::symbol)>);
SINTER_CUBLAS_FUNCTIONS(SAME_CUBLAS_TYPE)

template <typename Ours>
constexpr bool same(Ours ours, InToolkit<Ours> theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(same(Result::success, CUDA_SUCCESS));
static_assert(same(Result::invalid_value, CUDA_ERROR_INVALID_VALUE));
static_assert(same(Result::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(same(Result::stub_library, CUDA_ERROR_STUB_LIBRARY));
static_assert(same(Result::no_device, CUDA_ERROR_NO_DEVICE));
static_assert(same(Result::invalid_image, CUDA_ERROR_INVALID_IMAGE));
static_assert(same(Result::no_binary_for_gpu, CUDA_ERROR_NO_BINARY_FOR_GPU));
static_assert(same(Result::invalid_ptx, CUDA_ERROR_INVALID_PTX));
static_assert(same(Result::jit_compiler_not_found, CUDA_ERROR_JIT_COMPILER_NOT_FOUND));
static_assert(same(Result::unsupported_ptx_version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION));
static_assert(same(Result::invalid_handle, CUDA_ERROR_INVALID_HANDLE));
static_assert(same(DeviceAttribute::capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(same(DeviceAttribute::capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(same(PointerAttribute::device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(NvrtcResult::success, NVRTC_SUCCESS));
static_assert(same(NvrtcResult::out_of_memory, NVRTC_ERROR_OUT_OF_MEMORY));
static_assert(same(NvrtcResult::builtin_operation_failure, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE));
static_assert(same(CublasResult::success, CUBLAS_STATUS_SUCCESS));
static_assert(same(CublasResult::allocation_failed, CUBLAS_STATUS_ALLOC_FAILED));
static_assert(same(CublasOperation::none, CUBLAS_OP_N));
static_assert(same(CublasOperation::transpose, CUBLAS_OP_T));
static_assert(same(CublasType::f32, CUDA_R_32F));
static_assert(same(CublasType::f16, CUDA_R_16F));
static_assert(same(CublasType::bf16, CUDA_R_16BF));
static_assert(same(CublasCompute::f32, CUBLAS_COMPUTE_32F));
static_assert(same(CublasCompute::tf32, CUBLAS_COMPUTE_32F_FAST_TF32));
static_assert(same(CublasMath::full_precision_reductions, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
static_assert(same(CublasAlgorithm::automatic, CUBLAS_GEMM_DEFAULT));

#define SAME_FIELD(ours, theirs)                                                    \
  static_assert(                                                                    \
      offsetof(KernelNode, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, theirs) && \
      std::is_same_v<InToolkit<decltype(KernelNode::ours)>, decltype(CUDA_KERNEL_NODE_PARAMS_v1::theirs)>)

SAME_FIELD(function, func);
SAME_FIELD(grid_x, gridDimX);
SAME_FIELD(grid_y, gridDimY);
SAME_FIELD(grid_z, gridDimZ);
SAME_FIELD(block_x, blockDimX);
SAME_FIELD(block_y, blockDimY);
SAME_FIELD(block_z, blockDimZ);
SAME_FIELD(shared_bytes, sharedMemBytes);
SAME_FIELD(parameters, kernelParams);
SAME_FIELD(extra, extra);

// An old version may have the same type and another meaning.
TEST_CASE("no symbol is one that the header replaces by a later version"){
#define SPELLING(text) #text
#define IS_LATEST(member, symbol, ...) CHECK(std::string(#symbol) == SPELLING(symbol));
    SINTER_CUDA_DRIVER_FUNCTIONS(IS_LATEST)}

// The toolkit's stub exports what a driver does, and refuses to start.
TEST_CASE("the driver exports every symbol") {
  const test::ChangedVariable stub("SINTER_CUDA_DRIVER", SINTER_CUDA_STUB);
  CHECK_ERROR(load_driver(), unsupported, "the toolkit's stub");
}

}  // namespace
}  // namespace sinter::cuda
