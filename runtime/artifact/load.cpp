#include "sinter/runtime/artifact/load.hpp"

#include <charconv>
#include <cstring>

#include <sys/mman.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/artifact/program_encoding.hpp"
#include "sinter/runtime/cuda/device.hpp"

namespace sinter::artifact {
namespace {

// The levels that this CPU has, best first.
std::vector<std::string_view> cpu_levels() {
  std::vector<std::string_view> levels;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("x86-64-v4")) levels.emplace_back("x86-64-v4");
  if (__builtin_cpu_supports("x86-64-v3")) levels.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("x86-64-v2")) levels.emplace_back("x86-64-v2");
#elif defined(__aarch64__)
  levels.emplace_back("armv8-a");
#endif
  return levels;
}

const Variant& choose_for_cpu(const Contents& contents) {
  const std::vector<std::string_view> levels = cpu_levels();
  for (const std::string_view level : levels) {
    const auto found = std::ranges::find(contents.variants, level, &Variant::processor);
    if (found != contents.variants.end()) return *found;
  }
  fail(ErrorCode::unsupported, "its code is for {}, and this CPU is {}", list_processors(contents),
       levels.empty() ? "none that Sinter supports" : levels.front());
}

CudaDevice open_device(const Contents& contents, int device) {
  try {
    return CudaDevice(device);
  } catch (const Error& error) {
    fail(error.code(), "its code is for {}, but {}", list_processors(contents), error.what());
  }
}

// A GPU runs nothing newer than itself. Whether it runs something older is the driver's to say.
const Variant& choose_for_gpu(const Contents& contents, int device) {
  const CudaDevice gpu = open_device(contents, device);
  const Variant* best = nullptr;
  int newest = 0;
  for (const Variant& variant : contents.variants) {
    if (!variant.is_cuda()) continue;
    const std::string_view digits = std::string_view(variant.processor).substr(3);
    int architecture = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), architecture);
    if (architecture <= newest || architecture > gpu.architecture()) continue;
    best = &variant;
    newest = architecture;
  }
  if (best == nullptr) {
    fail(ErrorCode::unsupported, "its code is for {}, and CUDA device {} ({}) is sm_{}",
         list_processors(contents), device, gpu.name(), gpu.architecture());
  }
  return *best;
}

// The code is copied, since a file may lie where nothing can be executed. No page is ever both writable and
// executable.
std::shared_ptr<void> map_code(const SharedBytes& image) {
  const std::size_t size = image.size();
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes for code", size);
  std::shared_ptr<void> code(pages, [size](void* start) { munmap(start, size); });
  std::memcpy(pages, image.bytes().data(), size);
  if (mprotect(pages, size, PROT_READ | PROT_EXEC) != 0) {
    fail(ErrorCode::unsupported, "this process may not make memory executable: {}",
         std::generic_category().message(errno));
  }
  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + size);
  return code;
}

void load_cpu_kernels(const Variant& variant, Program& program) {
  if (variant.entries.empty()) return;
  if (variant.images.size() != 1 || std::ranges::max(variant.entries) >= variant.images.front().size())
    fail(ErrorCode::invalid_file, "a kernel lies outside its code");
  const std::shared_ptr<void> code = map_code(variant.images.front());
  for (const std::uint64_t entry : variant.entries)
    program.kernels.push_back(reinterpret_cast<KernelFunction>(static_cast<char*>(code.get()) + entry));
  program.code = code;
}

}  // namespace

const Variant& choose_variant(const Contents& contents, int device) {
  for (const Variant& variant : contents.variants) {
    if (variant.version == code_version) continue;
    fail(ErrorCode::unsupported,
         "its code is of version {}, and this release of Sinter runs version {}. 'sinter compile' recompiles "
         "it",
         variant.version, code_version);
  }
  return contents.variants.front().is_cuda() ? choose_for_gpu(contents, device) : choose_for_cpu(contents);
}

Program load_variant(const Variant& variant, int device) {
  Program program = decode_program(variant.program.text());
  const std::vector<StatePort>& state = program.signature.state;
  if (variant.initial_state.size() != state.size() || variant.is_cuda() != program.cuda.has_value())
    fail(ErrorCode::invalid_file, "its program does not match its index");
  for (std::size_t i = 0; i < state.size(); ++i)
    program.initial_state.push_back(restore_tensor(state[i].type, variant.initial_state[i]));
  program.constants = variant.constants;
  if (program.cuda) {
    program.cuda->device = device;
    for (const SharedBytes& image : variant.images) program.cuda->images.emplace_back(image.text());
  } else {
    load_cpu_kernels(variant, program);
  }
  check_references(program);
  return program;
}

void copy_constants(Program& program) {
  if (program.cuda) return;
  for (SharedBytes& constant : program.constants) {
    const std::shared_ptr<std::byte> copy = allocate_bytes(std::ssize(constant.bytes()));
    std::ranges::copy(constant.bytes(), copy.get());
    constant = {{copy.get(), constant.size()}, copy};
  }
}

Executable instantiate(Contents contents, std::string_view name, const LoadOptions& options) {
  try {
    Program program = load_variant(choose_variant(contents, options.device), options.device);
    if (options.share_weights) {
      program.artifact = std::make_shared<const Contents>(std::move(contents));
    } else {
      copy_constants(program);
    }
    return Executable(std::move(program));
  } catch (const Error& error) {
    fail(error.code(), "cannot load {}: {}", name, error.what());
  }
}

}  // namespace sinter::artifact
