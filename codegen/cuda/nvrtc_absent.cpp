// Stands in for nvrtc.cpp in a build without the CUDA back end.
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/graph/types/error.hpp"

namespace sinter::cuda {
namespace {

[[noreturn]] void refuse() {
  throw Error(ErrorCode::unsupported,
              "this build of Sinter has no CUDA back end. Configure it with SINTER_WITH_CUDA=ON");
}

}  // namespace

CompiledSource compile_source(const std::string&, int) { refuse(); }

const void* nvrtc_address() { refuse(); }

}  // namespace sinter::cuda
