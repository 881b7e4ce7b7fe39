#include "sinter/codegen/cpu/llvm/object.hpp"

#include <mutex>

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/llvm/emit.hpp"
#include "sinter/graph/types/error.hpp"

namespace sinter::cpu {
namespace {

struct Processor {
  std::string name;
  std::string features;
};

Processor find_host() {
  llvm::SubtargetFeatures features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    features.AddFeature(feature.first(), feature.second);
  return {llvm::sys::getHostCPUName().str(), features.getString()};
}

// Asking the processor is slow in a virtual machine, and its answer never changes.
const Processor& host() {
  static const Processor processor = find_host();
  return processor;
}

bool is_hosts_best(const Machine& machine) { return machine.isa == describe_machine(Isa::native).isa; }

// An instruction set below the host's best keeps to its own instructions.
Processor processor_for(const Machine& machine, Portability portability) {
  if (portability == Portability::host && (is_hosts_best(machine) || !host_runs(machine.isa))) return host();
  return {std::string(machine.isa == Isa::neon ? "generic" : level_name(machine.isa)), ""};
}

std::unique_ptr<llvm::TargetMachine> make_target(const Machine& machine, Portability portability) {
  initialize_llvm();
  const std::string triple = llvm::sys::getProcessTriple();
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr)
    throw Error(ErrorCode::unsupported, "LLVM cannot compile for this machine: " + problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;  // only kernel IR forms an FMA
  options.ForceDwarfFrameSection = true;  // so that gdb finds a kernel's callers; it is never loaded
  const Processor processor = processor_for(machine, portability);
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, processor.name, processor.features, options, llvm::Reloc::PIC_,
                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

// LLVM's passes for machine code, without loop strength reduction. That took two thirds of the time, and the
// emitter already forms addresses as it would.
class CodePasses final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (pass->getPassName() != "Loop Strength Reduction") PassManager::add(owned.release());
  }
};

class KernelModule {
 public:
  KernelModule(const kernel::Kernel& kernel, std::size_t number, const Machine& machine,
               Portability portability = Portability::host)
      : target_(make_target(machine, portability)), module_(kernel_symbol(number), context_) {
    module_.setDataLayout(target_->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module_.setTargetTriple(target_->getTargetTriple());
#else
    module_.setTargetTriple(target_->getTargetTriple().str());
#endif
    const bool is_lent = portability == Portability::host && !host_runs(machine.isa);
    const Machine processor = is_lent ? describe_machine(Isa::native) : machine;
    llvm::Function* function = emit_function(kernel, kernel_symbol(number), processor, module_);
    // Left to itself, LLVM splits 512-bit vectors in two for Intel processors.
    function->addFnAttr("prefer-vector-width", "512");
    function->addFnAttr("min-legal-vector-width", "512");
    // Tuning orders the level's instructions and adds none, and a processor like this one is the likeliest.
    if (portability == Portability::level && is_hosts_best(machine))
      function->addFnAttr("tune-cpu", host().name);
    std::string problem;
    llvm::raw_string_ostream stream(problem);
    if (llvm::verifyFunction(*function, &stream))
      throw Error(ErrorCode::internal, "a kernel's LLVM IR is invalid: " + problem);
  }

  std::string text() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module_.print(stream, nullptr);
    return text;
  }

  std::string generate(llvm::CodeGenFileType kind) {
    llvm::SmallString<0> bytes;
    {
      llvm::raw_svector_ostream stream(bytes);
      CodePasses passes;
      if (target_->addPassesToEmitFile(passes, stream, nullptr, kind)) {
        throw Error(ErrorCode::unsupported, "this LLVM cannot write machine code for the host");
      }
      passes.run(module_);
    }
    return bytes.str().str();
  }

 private:
  std::unique_ptr<llvm::TargetMachine> target_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

std::string kernel_symbol(std::size_t number) { return "sinter_kernel_" + std::to_string(number); }

std::string compile_object(const kernel::Kernel& kernel, std::size_t number, const Machine& machine,
                           Portability portability) {
  return KernelModule(kernel, number, machine, portability).generate(llvm::CodeGenFileType::ObjectFile);
}

std::string describe_host() { return host().name + ' ' + host().features + " LLVM " LLVM_VERSION_STRING; }

std::string llvm_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine) {
  return KernelModule(kernel, number, machine).text();
}

std::string assembly_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine) {
  return KernelModule(kernel, number, machine).generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace sinter::cpu
