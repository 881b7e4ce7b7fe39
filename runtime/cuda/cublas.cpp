#include "sinter/runtime/cuda/cublas.hpp"

#include <bit>

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/shared_library.hpp"

namespace sinter::cuda {
namespace {

constexpr const char* variable = "SINTER_CUBLAS";

// A cuBLAS of a later major version than the driver's would load, and then fail to start.
std::vector<std::string> usable_files(const Driver& driver) {
  int version = 0;
  driver.check(driver.get_version(&version), "tell its version");
  const int major = version / 1000;
  if (major < 12) return {};
  return major == 12 ? toolkit_files("libcublas.so", {"12"}) : toolkit_files("libcublas.so", {"13", "12"});
}

CublasFunctions load_functions(const Driver& driver) {
  const SharedLibrary library("cuBLAS", variable, usable_files(driver), "");
  CublasFunctions functions;
#define SINTER_FIND(member, symbol, ...) library.find(#symbol, functions.member);
  SINTER_CUBLAS_FUNCTIONS(SINTER_FIND)
#undef SINTER_FIND
  return functions;
}

CublasType type_of(const BoundProduct::Matrices& matrices) {
  if (matrices.dtype == DType::f32) return CublasType::f32;
  return matrices.dtype == DType::f16 ? CublasType::f16 : CublasType::bf16;
}

CublasOperation operation_of(const BoundProduct::Matrices& matrices) {
  return matrices.by_columns ? CublasOperation::transpose : CublasOperation::none;
}

void* pointer_to(const BoundProduct::Matrices& matrices) { return std::bit_cast<void*>(matrices.address); }

}  // namespace

BoundProduct bind_product(const LibraryProduct& product, const Bindings& bindings,
                          std::span<const std::uint64_t> buffers, DeviceAddress scratch) {
  const auto place = [&](const LibraryProduct::Operand& operand) {
    return BoundProduct::Matrices{
        buffers[operand.buffer] + operand.offset.evaluate(bindings) * size_of(product.dtype), product.dtype,
        operand.by_columns, operand.pitch.evaluate(bindings), operand.batch_stride.evaluate(bindings)};
  };
  const std::int64_t rows = product.rows.evaluate(bindings);
  const std::int64_t columns = product.columns.evaluate(bindings);
  return {.tf32 = product.tf32,
          .batches = product.batches.evaluate(bindings),
          .rows = rows,
          .depth = product.depth.evaluate(bindings),
          .columns = columns,
          .left = place(product.left),
          .right = place(product.right),
          .result = {.address = product.has_epilogue ? scratch : buffers.back(),
                     .dtype = product.has_epilogue ? DType::f32 : product.dtype,
                     .pitch = columns,
                     .batch_stride = rows * columns}};
}

std::unique_ptr<Cublas> Cublas::open(const Gpu& gpu, StreamHandle stream) {
  CublasFunctions functions;
  try {
    functions = load_functions(gpu.driver());
  } catch (const Error&) {
    if (SharedLibrary::is_chosen(variable)) throw;
    return nullptr;
  }
  auto cublas = std::make_unique<Cublas>(gpu, functions);
  cublas->check(functions.set_stream(cublas->handle_, stream), "take the stream");
  // Or else the parts of a split sum could be rounded to 16 bits.
  cublas->check(functions.set_math(cublas->handle_, CublasMath::full_precision_reductions),
                "set its precision");
  return cublas;
}

Cublas::Cublas(const Gpu& gpu, const CublasFunctions& functions) : gpu_(gpu), functions_(functions) {
  check(functions_.create(&handle_), "start");
}

// cuBLAS stores matrices by columns, so it is asked for the transpose: right' left'.
void Cublas::multiply(const BoundProduct& product) const {
  const float one = 1;
  const float zero = 0;
  const auto& [tf32, batches, rows, depth, columns, left, right, result] = product;
  check(functions_.multiply(handle_, operation_of(right), operation_of(left), columns, rows, depth, &one,
                            pointer_to(right), type_of(right), right.pitch, right.batch_stride,
                            pointer_to(left), type_of(left), left.pitch, left.batch_stride, &zero,
                            pointer_to(result), type_of(result), result.pitch, result.batch_stride, batches,
                            tf32 ? CublasCompute::tf32 : CublasCompute::f32, CublasAlgorithm::automatic),
        "multiply matrices");
}

void Cublas::check(CublasResult result, const char* action) const {
  if (result == CublasResult::success) return;
  fail(result == CublasResult::allocation_failed ? ErrorCode::out_of_memory : ErrorCode::internal,
       "cuBLAS cannot {}: {}. To do without it, clear CudaOptions::cublas", action,
       functions_.get_result_name(result));
}

}  // namespace sinter::cuda
