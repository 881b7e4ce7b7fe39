// The machine that a graph is compiled for.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace sinter {

// An instruction set, which picks vector widths and tiles. Code always runs on the host: one that the host
// lacks lends only its schedule, which is then carried out with the host's instructions.
enum class Isa { native, avx512, avx2, sse, neon };

inline constexpr std::array all_isas = {Isa::avx512, Isa::avx2, Isa::sse, Isa::neon};

std::string_view to_string(Isa isa);
std::optional<Isa> parse_isa(std::string_view name);

struct CudaOptions {
  int device = 0;
  // The compute capability to compile for, such as 80 for sm_80. 0 stands for the device's own.
  int architecture = 0;
  // Lets f32 matrix products round their operands to TF32 and use tensor cores, on sm_80 and later.
  bool tf32 = false;
  // Hands large matrix products to cuBLAS, if the machine that runs them has it.
  bool cublas = true;
};

class Target {
 public:
  static Target cpu(Isa isa = Isa::native) { return {isa, std::nullopt}; }
  static Target cuda(const CudaOptions& options = {}) { return {Isa::native, options}; }

  Isa isa() const { return isa_; }
  // Empty for the CPU.
  const std::optional<CudaOptions>& cuda_options() const { return cuda_; }

 private:
  Target(Isa isa, std::optional<CudaOptions> cuda) : isa_(isa), cuda_(cuda) {}

  Isa isa_;
  std::optional<CudaOptions> cuda_;
};

}  // namespace sinter
