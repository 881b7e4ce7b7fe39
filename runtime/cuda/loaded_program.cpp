#include "sinter/runtime/cuda/loaded_program.hpp"

#include <utility>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::cuda {
namespace {

// Every driver passes 4 KiB of parameters.
constexpr std::size_t most_parameters = 4096 / 8;

void check_parameter_counts(const Program& program) {
  const std::size_t others = all_symbols(program.signature).size() + fixed_parameters;
  for (const Step& step : program.steps) {
    if (step.buffers.size() + others <= most_parameters) continue;
    fail(ErrorCode::unsupported, "kernel '{}' takes {} parameters, but CUDA allows {}", step.name,
         step.buffers.size() + others, most_parameters);
  }
}

[[noreturn]] void refuse_architecture(const Gpu& gpu, const CudaModule& module) {
  fail(ErrorCode::unsupported, "{} cannot run code for sm_{}. Compile for sm_{}", gpu.describe(),
       module.architecture, gpu.architecture());
}

void check_loaded(Result result, const Gpu& gpu, const CudaModule& module) {
  const Driver& driver = gpu.driver();
  if (result == Result::no_binary_for_gpu && module.architecture / 10 != gpu.architecture() / 10)
    refuse_architecture(gpu, module);
  if (result == Result::jit_compiler_not_found) {
    fail(ErrorCode::unsupported,
         "the NVIDIA driver lacks its PTX compiler. Install it, or an NVRTC that knows sm_{}",
         gpu.architecture());
  }
  if (result == Result::no_binary_for_gpu || result == Result::invalid_image ||
      result == Result::invalid_ptx || result == Result::unsupported_ptx_version) {
    int version = 0;
    driver.check(driver.get_version(&version), "tell its version");
    fail(ErrorCode::unsupported,
         "the NVIDIA driver, for CUDA {}.{}, is too old for the code that NVRTC made: {}. Update the driver, "
         "or "
         "name an older NVRTC in SINTER_NVRTC",
         version / 1000, version % 1000 / 10, driver.describe(result));
  }
  driver.check(result, "load the kernels");
}

}  // namespace

LoadedProgram::LoadedProgram(Program& program) : gpu_(std::make_shared<const Gpu>(program.cuda->device)) {
  check_parameter_counts(program);
  if (program.cuda->architecture > gpu_->architecture()) refuse_architecture(*gpu_, *program.cuda);
  load_kernels(*program.cuda);
  program.cuda->images.clear();
  upload(std::exchange(program.constants, {}));
}

void LoadedProgram::load_kernels(const CudaModule& module) {
  if (module.entries.empty()) return;
  const Gpu::Scope scope(*gpu_);
  const Driver& driver = gpu_->driver();
  for (const std::string& image : module.images) {
    ModuleHandle handle = nullptr;
    check_loaded(driver.load_module(&handle, image.c_str()), *gpu_, module);
    modules_.push_back({handle, {gpu_.get(), driver.unload_module}});
  }
  // A driver may put off loading a kernel until it is asked for.
  for (const CudaModule::Entry& entry : module.entries) {
    ModuleHandle handle = modules_.at(entry.image).get();
    check_loaded(driver.get_function(&functions_.emplace_back(), handle, entry.name.c_str()), *gpu_, module);
  }
}

void LoadedProgram::upload(std::vector<SharedBytes> constants) {
  std::int64_t size = 0;
  for (const SharedBytes& constant : constants) {
    constant_offsets_.push_back(round_up(size, device_alignment));
    size = constant_offsets_.back() + std::ssize(constant.bytes());
  }
  constants_.emplace(gpu_, size, "the weights");
  for (std::size_t i = 0; i < constants.size(); ++i)
    constants_->write(constant_offsets_[i], constants[i].bytes().data(), std::ssize(constants[i].bytes()));
}

}  // namespace sinter::cuda
