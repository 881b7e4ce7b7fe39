// Stands in for the rest of this folder in a build without the CUDA back end.
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/runtime/cuda/runner.hpp"

namespace sinter {
namespace {

[[noreturn]] void refuse() {
  throw Error(ErrorCode::unsupported,
              "this build of Sinter has no CUDA back end. Configure it with SINTER_WITH_CUDA=ON");
}

}  // namespace

namespace cuda {

class Allocation {};

std::shared_ptr<const LoadedProgram> load_program(Program&) { refuse(); }

std::unique_ptr<Runner> make_runner(const std::shared_ptr<const Program>&,
                                    const std::shared_ptr<const LoadedProgram>&, const ContextOptions&) {
  refuse();
}

}  // namespace cuda

CudaDevice::CudaDevice(int) { refuse(); }
int CudaDevice::ordinal() const { refuse(); }
const std::string& CudaDevice::name() const { refuse(); }
int CudaDevice::architecture() const { refuse(); }
DeviceTensor CudaDevice::upload(const TensorView&) const { refuse(); }

DeviceTensor::DeviceTensor(const CudaDevice&, DType dtype, Extents extents)
    : dtype_(dtype), extents_(std::move(extents)) {
  refuse();
}
DeviceTensor::DeviceTensor(DeviceTensor&&) noexcept = default;
DeviceTensor& DeviceTensor::operator=(DeviceTensor&&) noexcept = default;
DeviceTensor::~DeviceTensor() = default;
void* DeviceTensor::data() const { refuse(); }
Tensor DeviceTensor::to_host() const { refuse(); }

}  // namespace sinter
