// Compiles kernels on every processor, and links them into this process with ORC.
#include "sinter/codegen/cpu/jit.hpp"

#include <deque>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include "sinter/codegen/cpu/llvm/object.hpp"
#include "sinter/codegen/cpu/llvm/symbols.hpp"
#include "sinter/codegen/parallel.hpp"
#include "sinter/graph/types/error.hpp"

namespace sinter::cpu {
namespace {

void check(llvm::Error error) {
  if (error)
    throw Error(ErrorCode::internal, "cannot load the generated code: " + llvm::toString(std::move(error)));
}

template <typename T>
T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

// A debugger forgets the kernels before their memory goes.
struct Code {
  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::deque<DebugSymbols> symbols;
};

}  // namespace

std::vector<std::string> compile_objects(std::span<const kernel::Kernel> kernels, const Machine& machine,
                                         Portability portability) {
  if (kernels.empty()) return {};
  initialize_llvm();
  std::vector<std::string> objects(kernels.size());
  for_each_in_parallel(kernels.size(), [&](std::size_t i) {
    objects[i] = compile_object(kernels[i], i, machine, portability);
  });
  return objects;
}

LoadedKernels load_kernels(std::span<const kernel::Kernel> kernels, const Machine& machine,
                           const KernelLabel& label) {
  if (kernels.empty()) return {};
  std::vector<std::string> objects = compile_objects(kernels, machine, Portability::host);

  // The process's symbols stay out of reach, so a kernel that came to need one would fail here, in every
  // test.
  const auto code = std::make_shared<Code>();
  code->jit = check(llvm::orc::LLJITBuilder()
                        .setLinkProcessSymbolsByDefault(false)
                        .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                        .create());
  code->jit->getExecutionSession().setErrorReporter(
      llvm::consumeError);  // the lookup reports it too, without printing
  LoadedKernels loaded{.code = code};
  for (std::size_t i = 0; i < objects.size(); ++i) {
    check(code->jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(objects[i])));
    const llvm::orc::ExecutorAddr address = check(code->jit->lookup(kernel_symbol(i)));
    loaded.functions.push_back(address.toPtr<KernelFunction>());
    const DebugSymbols& symbols = code->symbols.emplace_back(std::move(objects[i]), address.getValue());
    if (wants_perf_map())
      add_to_perf_map(address.getValue(), symbols.size(), kernel_symbol(i) + (label ? " " + label(i) : ""));
  }
  return loaded;
}

}  // namespace sinter::cpu
