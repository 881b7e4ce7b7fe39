// Matrix products by cuBLAS, which is loaded when a run first has one that is large enough.
#pragma once

#include <span>

#include "sinter/runtime/cuda/cublas_functions.hpp"
#include "sinter/runtime/cuda/gpu.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::cuda {

// A LibraryProduct with the sizes and addresses of one run.
struct BoundProduct {
  struct Matrices {
    DeviceAddress address = 0;
    DType dtype = DType::f32;
    bool by_columns = false;
    std::int64_t pitch = 0;
    std::int64_t batch_stride = 0;
  };

  bool tf32 = false;
  std::int64_t batches = 0, rows = 0, depth = 0, columns = 0;
  Matrices left, right, result;
};

BoundProduct bind_product(const LibraryProduct& product, const Bindings& bindings,
                          std::span<const std::uint64_t> buffers, DeviceAddress scratch);

// Works on one stream. All but the destructor need a Gpu::Scope.
class Cublas {
 public:
  // Null where the machine has no cuBLAS that its driver can run. Throws if SINTER_CUBLAS names a file that
  // is not one.
  static std::unique_ptr<Cublas> open(const Gpu& gpu, StreamHandle stream);

  Cublas(const Gpu& gpu, const CublasFunctions& functions);
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() { gpu_.clean_up(functions_.destroy, handle_); }

  void multiply(const BoundProduct& product) const;

 private:
  void check(CublasResult result, const char* action) const;

  const Gpu& gpu_;
  CublasFunctions functions_;
  CublasHandle handle_ = nullptr;
};

}  // namespace sinter::cuda
