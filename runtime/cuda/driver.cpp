#include "sinter/runtime/cuda/driver.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/shared_library.hpp"

namespace sinter::cuda {

std::string Driver::describe(Result result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (get_error_name(result, &name) != Result::success ||
      get_error_string(result, &meaning) != Result::success)
    return fmt::format("error {}", static_cast<int>(result));
  return fmt::format("{} ({})", name, meaning);
}

void Driver::check(Result result, const char* action) const {
  if (result == Result::success) return;
  // Sinter's own handles are sound, so a bad one is the caller's stream.
  const ErrorCode code = result == Result::out_of_memory    ? ErrorCode::out_of_memory
                         : result == Result::invalid_handle ? ErrorCode::invalid_argument
                                                            : ErrorCode::internal;
  fail(code, "CUDA cannot {}: {}", action, describe(result));
}

Driver load_driver() {
  const SharedLibrary library("the NVIDIA driver", "SINTER_CUDA_DRIVER", {"libcuda.so.1"},
                              "Install a driver for CUDA 11.4 or later, or compile for the CPU");
  Driver driver;
#define SINTER_FIND(member, symbol, ...) library.find(#symbol, driver.member);
  SINTER_CUDA_DRIVER_FUNCTIONS(SINTER_FIND)
#undef SINTER_FIND

  int devices = 0;
  Result result = driver.init(0);
  if (result == Result::success) result = driver.get_device_count(&devices);
  if (result == Result::stub_library) {
    fail(ErrorCode::unsupported,
         "cannot load the NVIDIA driver: the library found is the toolkit's stub. Take its folder off the "
         "library path");
  }
  if (result != Result::success && result != Result::no_device)
    fail(ErrorCode::unsupported, "the NVIDIA driver cannot start: {}", driver.describe(result));
  if (devices == 0)
    fail(ErrorCode::unsupported, "there is no CUDA device. Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  return driver;
}

}  // namespace sinter::cuda
