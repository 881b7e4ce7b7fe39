// The stand-in for NVRTC.
#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>

#include "sinter/tests/simulator/api.hpp"
#include "sinter/tests/simulator/compiler/host_compiler.hpp"
#include "sinter/tests/simulator/compiler/image.hpp"
#include "sinter/tests/simulator/compiler/translate.hpp"

namespace sinter::simulator {

struct Program {
  std::string source;
  std::string log;
  std::string ptx;
  std::string cubin;  // empty for a virtual architecture
};

namespace {

constexpr std::array supported_architectures = {75, 80, 86, 87, 89, 90};

struct Options {
  int architecture = 75;
  bool is_virtual = true;
  bool contracts = true;
};

// The kernels are simulated with IEEE arithmetic, so options that ask for anything else are refused.
Options parse_options(int count, const char* const* words) {
  Options options;
  for (int index = 0; index < count; ++index) {
    std::string word = words[index];
    word.erase(0, word.find_first_not_of('-'));
    if (word.starts_with("arch=") || word.starts_with("gpu-architecture=")) {
      options.architecture = std::stoi(word.substr(word.find('_') + 1));
      options.is_virtual = word.find("=compute_") != std::string::npos;
    }
    if (word == "fmad=false") options.contracts = false;
    if (word == "use_fast_math" || word == "ftz=true" || word == "prec-div=false" ||
        word == "prec-sqrt=false") {
      throw std::invalid_argument("the simulator does not model --" + word);
    }
  }
  if (options.contracts) throw std::invalid_argument("the simulator needs --fmad=false");
  if (std::ranges::count(supported_architectures, options.architecture) == 0) {
    throw std::invalid_argument("invalid value for --gpu-architecture (-arch)");
  }
  return options;
}

NvrtcStatus size_of(const Program* program, std::string Program::* text, std::size_t* size) {
  if (program == nullptr) return NvrtcStatus::invalid_program;
  *size = (program->*text).size() + 1;
  return NvrtcStatus::success;
}

NvrtcStatus copy_of(const Program* program, std::string Program::* text, char* copy) {
  if (program == nullptr) return NvrtcStatus::invalid_program;
  std::memcpy(copy, (program->*text).c_str(), (program->*text).size() + 1);
  return NvrtcStatus::success;
}

}  // namespace

NvrtcStatus nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 0;
  return NvrtcStatus::success;
}

const char* nvrtcGetErrorString(NvrtcStatus status) {
  switch (status) {
    case NvrtcStatus::success: return "NVRTC_SUCCESS";
    case NvrtcStatus::invalid_program: return "NVRTC_ERROR_INVALID_PROGRAM";
    case NvrtcStatus::invalid_option: return "NVRTC_ERROR_INVALID_OPTION";
    case NvrtcStatus::compilation: return "NVRTC_ERROR_COMPILATION";
  }
  return "NVRTC_ERROR unknown";
}

NvrtcStatus nvrtcGetNumSupportedArchs(int* count) {
  *count = supported_architectures.size();
  return NvrtcStatus::success;
}

NvrtcStatus nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(supported_architectures, architectures);
  return NvrtcStatus::success;
}

NvrtcStatus nvrtcCreateProgram(Program** program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  *program = new Program{.source = source};
  return NvrtcStatus::success;
}

NvrtcStatus nvrtcDestroyProgram(Program** program) {
  if (program == nullptr || *program == nullptr) return NvrtcStatus::invalid_program;
  delete *program;
  *program = nullptr;
  return NvrtcStatus::success;
}

NvrtcStatus nvrtcCompileProgram(Program* program, int option_count, const char* const* options) {
  if (program == nullptr) return NvrtcStatus::invalid_program;
  try {
    const Options parsed = parse_options(option_count, options);
    const std::string text = translate(program->source, parsed.architecture);
    compile_for_host(text);
    program->ptx = make_image(ptx_heading, parsed.architecture, text);
    if (!parsed.is_virtual) program->cubin = make_image(cubin_heading, parsed.architecture, text);
    return NvrtcStatus::success;
  } catch (const std::invalid_argument& error) {
    program->log = error.what();
    return NvrtcStatus::invalid_option;
  } catch (const std::exception& error) {
    program->log = error.what();
    return NvrtcStatus::compilation;
  }
}

NvrtcStatus nvrtcGetProgramLogSize(Program* program, std::size_t* size) {
  return size_of(program, &Program::log, size);
}
NvrtcStatus nvrtcGetProgramLog(Program* program, char* log) { return copy_of(program, &Program::log, log); }
NvrtcStatus nvrtcGetPTXSize(Program* program, std::size_t* size) {
  return size_of(program, &Program::ptx, size);
}
NvrtcStatus nvrtcGetPTX(Program* program, char* ptx) { return copy_of(program, &Program::ptx, ptx); }

NvrtcStatus nvrtcGetCUBINSize(Program* program, std::size_t* size) {
  if (program == nullptr || !program->cubin.empty()) return size_of(program, &Program::cubin, size);
  *size = 0;
  return NvrtcStatus::success;
}

NvrtcStatus nvrtcGetCUBIN(Program* program, char* cubin) {
  if (program == nullptr || !program->cubin.empty()) return copy_of(program, &Program::cubin, cubin);
  return NvrtcStatus::success;
}

}  // namespace sinter::simulator
