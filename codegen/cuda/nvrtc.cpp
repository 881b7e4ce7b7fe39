#include "sinter/codegen/cuda/nvrtc.hpp"

#include <algorithm>
#include <array>

#include "sinter/codegen/cuda/nvrtc_functions.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/shared_library.hpp"

namespace sinter::cuda {
namespace {

Nvrtc load_nvrtc() {
  const SharedLibrary library("NVRTC", "SINTER_NVRTC", toolkit_files("libnvrtc.so", {"13", "12", "11.2"}),
                              "Install the CUDA toolkit, or name its libnvrtc.so in SINTER_NVRTC");
  Nvrtc nvrtc;
#define SINTER_FIND(member, symbol, ...) library.find(#symbol, nvrtc.member);
  SINTER_NVRTC_FUNCTIONS(SINTER_FIND)
#undef SINTER_FIND
  return nvrtc;
}

void check(const Nvrtc& nvrtc, NvrtcResult result) {
  if (result == NvrtcResult::success) return;
  fail(result == NvrtcResult::out_of_memory ? ErrorCode::out_of_memory : ErrorCode::internal,
       "NVRTC failed: {}", nvrtc.get_error_string(result));
}

// `architecture` itself or, where that is newer than NVRTC, the newest that it knows. The driver can compile
// PTX for any later GPU.
int nearest_known(const Nvrtc& nvrtc, int architecture) {
  int count = 0;
  check(nvrtc, nvrtc.count_architectures(&count));
  std::vector<int> known(count);
  check(nvrtc, nvrtc.get_architectures(known.data()));
  int nearest = 0;
  for (const int candidate : known) {
    if (candidate <= architecture) nearest = std::max(nearest, candidate);
  }
  if (nearest == 0) {
    fail(ErrorCode::unsupported, "this NVRTC cannot compile for sm_{}. It knows sm_{}", architecture,
         fmt::join(known, ", sm_"));
  }
  return nearest;
}

class Job {
 public:
  Job(const Nvrtc& nvrtc, const std::string& source) : nvrtc_(nvrtc) {
    check(nvrtc, nvrtc.create_program(&program_, source.c_str(), "sinter.cu", 0, nullptr, nullptr));
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { nvrtc_.destroy_program(&program_); }

  NvrtcResult run(const std::string& target) {
    const std::string architecture = "--gpu-architecture=" + target;
    const std::array options = {architecture.c_str(), "--std=c++17", "--fmad=false",      "--prec-div=true",
                                "--prec-sqrt=true",   "--ftz=false", "--ptxas-options=-v"};
    return nvrtc_.compile_program(program_, options.size(), options.data());
  }

  std::string log() const { return as_text(fetch(nvrtc_.get_log_size, nvrtc_.get_log)); }
  std::string ptx() const { return as_text(fetch(nvrtc_.get_ptx_size, nvrtc_.get_ptx)); }
  std::string cubin() const { return fetch(nvrtc_.get_cubin_size, nvrtc_.get_cubin); }

 private:
  std::string fetch(decltype(Nvrtc::get_log_size) get_size, decltype(Nvrtc::get_log) get) const {
    std::size_t size = 0;
    check(nvrtc_, get_size(program_, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(nvrtc_, get(program_, bytes.data()));
    return bytes;
  }

  static std::string as_text(std::string bytes) {
    while (bytes.ends_with('\0')) bytes.pop_back();
    return bytes;
  }

  const Nvrtc& nvrtc_;
  NvrtcProgram program_ = nullptr;
};

}  // namespace

CompiledSource compile_source(const std::string& source, int architecture) {
  const Nvrtc nvrtc = load_nvrtc();
  const int known = nearest_known(nvrtc, architecture);
  const bool binary = known == architecture;
  const std::string target = fmt::format("{}_{}", binary ? "sm" : "compute", known);

  Job job(nvrtc, source);
  const NvrtcResult result = job.run(target);
  if (result == NvrtcResult::out_of_memory) check(nvrtc, result);
  std::string log = job.log();
  if (result == NvrtcResult::builtin_operation_failure)
    fail(ErrorCode::unsupported, "cannot load NVRTC's own libraries. Put its folder on the library path:\n{}",
         log);
  if (result != NvrtcResult::success) {
    fail(ErrorCode::internal, "NVRTC cannot compile for {}: {}\n{}\nThe source, sinter.cu:\n{}", target,
         nvrtc.get_error_string(result), log, source);
  }
  std::string ptx = job.ptx();
  std::string image = binary ? job.cubin() : ptx;
  return {std::move(image), std::move(ptx), std::move(log)};
}

const void* nvrtc_address() { return reinterpret_cast<const void*>(load_nvrtc().compile_program); }

}  // namespace sinter::cuda
