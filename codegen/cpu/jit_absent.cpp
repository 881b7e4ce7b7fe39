// Stands in for llvm/ in a build without the CPU back end.
#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/graph/types/error.hpp"

namespace sinter::cpu {
namespace {

[[noreturn]] void refuse() {
  throw Error(ErrorCode::unsupported,
              "this build of Sinter has no CPU back end. Configure it with SINTER_WITH_LLVM=ON");
}

}  // namespace

LoadedKernels load_kernels(std::span<const kernel::Kernel>, const Machine&, const KernelLabel&) { refuse(); }

std::vector<std::string> compile_objects(std::span<const kernel::Kernel>, const Machine&, Portability) {
  refuse();
}

std::string describe_host() { refuse(); }

std::string llvm_listing(const kernel::Kernel&, std::size_t, const Machine&) { refuse(); }

std::string assembly_listing(const kernel::Kernel&, std::size_t, const Machine&) { refuse(); }

}  // namespace sinter::cpu
