// How the simulated driver fails.
#pragma once

#include <string>

namespace sinter::simulator {

// X(name, CUresult's value, CUresult's name)
#define SINTER_SIMULATOR_STATUSES(X)                          \
  X(success, 0, "CUDA_SUCCESS")                               \
  X(invalid_value, 1, "CUDA_ERROR_INVALID_VALUE")             \
  X(out_of_memory, 2, "CUDA_ERROR_OUT_OF_MEMORY")             \
  X(not_initialized, 3, "CUDA_ERROR_NOT_INITIALIZED")         \
  X(no_device, 100, "CUDA_ERROR_NO_DEVICE")                   \
  X(invalid_device, 101, "CUDA_ERROR_INVALID_DEVICE")         \
  X(invalid_image, 200, "CUDA_ERROR_INVALID_IMAGE")           \
  X(invalid_context, 201, "CUDA_ERROR_INVALID_CONTEXT")       \
  X(no_binary_for_gpu, 209, "CUDA_ERROR_NO_BINARY_FOR_GPU")   \
  X(invalid_ptx, 218, "CUDA_ERROR_INVALID_PTX")               \
  X(invalid_handle, 400, "CUDA_ERROR_INVALID_HANDLE")         \
  X(not_found, 500, "CUDA_ERROR_NOT_FOUND")                   \
  X(not_ready, 600, "CUDA_ERROR_NOT_READY")                   \
  X(illegal_address, 700, "CUDA_ERROR_ILLEGAL_ADDRESS")       \
  X(misaligned_address, 716, "CUDA_ERROR_MISALIGNED_ADDRESS") \
  X(launch_failed, 719, "CUDA_ERROR_LAUNCH_FAILED")           \
  X(not_supported, 801, "CUDA_ERROR_NOT_SUPPORTED")

enum class Status {
#define SINTER_ENUMERATE(name, value, text) name = (value),
  SINTER_SIMULATOR_STATUSES(SINTER_ENUMERATE)
#undef SINTER_ENUMERATE
};

// Thrown inside the simulator. A driver call returns its status, and cuGetErrorString then gives its cause.
struct Failure {
  Status status = Status::success;
  std::string cause;
};

inline void require(bool condition, Status status, const char* cause) {
  if (!condition) throw Failure{status, cause};
}

}  // namespace sinter::simulator
