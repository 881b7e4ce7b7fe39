// Compiles kernels on every processor, and links them into this process with ORC.
#include "sinter/codegen/cpu/jit.hpp"

#include <atomic>
#include <deque>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include "sinter/codegen/cpu/llvm/object.hpp"
#include "sinter/codegen/cpu/llvm/symbols.hpp"
#include "sinter/graph/types/error.hpp"
#include "sinter/runtime/float_mode.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter::cpu {
namespace {

// Each thread of LLVM holds some megabytes, and beyond this many the longest kernel sets the time anyway.
constexpr int most_compiler_threads = 8;

void check(llvm::Error error) {
  if (error)
    throw Error(ErrorCode::internal, "cannot load the generated code: " + llvm::toString(std::move(error)));
}

template <typename T>
T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

class ObjectBatch {
 public:
  ObjectBatch(std::span<const kernel::Kernel> kernels, const Machine& machine, Portability portability)
      : kernels_(kernels),
        machine_(machine),
        portability_(portability),
        objects_(kernels.size()),
        errors_(kernels.size()) {}

  std::vector<std::string> compile() && {
    const int threads =
        std::min({available_threads(), most_compiler_threads, static_cast<int>(kernels_.size())});
    make_thread_pool(threads)->run(
        threads, [](void* self, int) noexcept { static_cast<ObjectBatch*>(self)->work(); }, this);
    for (const std::exception_ptr& error : errors_) {
      if (error) std::rethrow_exception(error);
    }
    return std::move(objects_);
  }

 private:
  void work() {
    const StandardFloatMode float_mode;
    for (std::size_t i = next_++; i < kernels_.size(); i = next_++) {
      try {
        objects_[i] = compile_object(kernels_[i], i, machine_, portability_);
      } catch (...) {
        errors_[i] = std::current_exception();
      }
    }
  }

  std::span<const kernel::Kernel> kernels_;
  const Machine& machine_;
  Portability portability_;
  std::atomic<std::size_t> next_ = 0;
  std::vector<std::string> objects_;
  std::vector<std::exception_ptr> errors_;
};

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
  return ObjectBatch(kernels, machine, portability).compile();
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
