// cuBLAS's strided product, as plain loops on the stream. Matrices are stored by columns.
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "sinter/tests/simulator/device/tensor_core.hpp"
#include "sinter/tests/simulator/driver/state.hpp"

namespace sinter::simulator {

struct Blas {
  Stream* stream = nullptr;
};

namespace {

constexpr int invalid_value = 7;
constexpr int f32 = 0;
constexpr int f16 = 2;
constexpr int bf16 = 14;

int status_of(const std::function<void()>& work) { return call(work) == Status::success ? 0 : invalid_value; }

// The nearest, by bisection, since f16's bits rise with its magnitude. Ties go to the even one.
unsigned to_f16(float value) {
  constexpr unsigned infinity = 0x7C00;
  if (std::isnan(value)) return infinity | 0x200;
  const auto rounds_past = [magnitude = std::abs(value)](unsigned bits) {
    const float middle = (from_f16(bits) + (bits + 1 == infinity ? 0x1p16F : from_f16(bits + 1))) / 2;
    return magnitude > middle || (magnitude == middle && bits % 2 == 1);
  };
  unsigned bits = 0;
  for (unsigned step = 0x4000; step > 0; step /= 2) {
    if (bits + step <= infinity && rounds_past(bits + step - 1)) bits += step;
  }
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

// A batch of matrices, as they are after the transposition that is asked for.
struct Matrices {
  Address address;
  int type;
  bool transposed;
  long rows, columns, pitch, stride;

  void check() const {
    require(type == f32 || type == f16 || type == bf16, Status::not_supported, "the type is not modelled");
    require(pitch >= (transposed ? columns : rows) && stride >= 0, Status::invalid_value,
            "the strides are too small");
  }
  std::size_t element_bytes() const { return type == f32 ? 4 : 2; }
  std::size_t offset(long row, long column) const {
    return (transposed ? row * pitch + column : column * pitch + row) * element_bytes();
  }
  std::byte* bytes(long batch) const {
    return device_bytes(address + batch * stride * element_bytes(),
                        offset(rows - 1, columns - 1) + element_bytes());
  }

  std::vector<float> read(long batch) const {
    const std::byte* first = bytes(batch);
    std::vector<float> values;
    for (long i = 0; i < rows * columns; ++i) {
      unsigned bits = 0;
      std::memcpy(&bits, first + offset(i % rows, i / rows), element_bytes());
      values.push_back(type == f16 ? from_f16(bits) : std::bit_cast<float>(type == f32 ? bits : bits << 16));
    }
    return values;
  }

  void write(std::byte* place, float value) const {
    auto bits = std::bit_cast<std::uint32_t>(value);
    if (type == bf16) bits = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    if (type == f16) bits = to_f16(value);
    std::memcpy(place, &bits, element_bytes());
  }
};

void add_multiple(float* __restrict sums, const float* __restrict terms, float factor, long count) {
  for (long i = 0; i < count; ++i) sums[i] += factor * terms[i];
}

void multiply(const Matrices& a, const Matrices& b, const Matrices& c, long batch) {
  const std::vector<float> left = a.read(batch);
  const std::vector<float> right = b.read(batch);
  std::byte* result = c.bytes(batch);
  for (long column = 0; column < c.columns; ++column) {
    std::vector<float> sums(c.rows);
    for (long step = 0; step < b.rows; ++step)
      add_multiple(sums.data(), &left[step * a.rows], right[column * b.rows + step], c.rows);
    for (long row = 0; row < c.rows; ++row) c.write(result + c.offset(row, column), sums[row]);
  }
}

}  // namespace

const char* cublasGetStatusName(int status) {
  return status == 0 ? "CUBLAS_STATUS_SUCCESS" : "CUBLAS_STATUS_INVALID_VALUE";
}

int cublasCreate_v2(Blas** handle) {
  return status_of([&] {
    current_context();
    *handle = state().libraries.add(std::make_shared<Blas>());
  });
}

int cublasDestroy_v2(Blas* handle) {
  return status_of([&] {
    finish_all(current_context());
    state().libraries.remove(handle);
  });
}

int cublasSetStream_v2(Blas* handle, Stream* stream) {
  return status_of([&] { state().libraries.at(handle)->stream = stream; });
}

int cublasSetMathMode(Blas* handle, int /*mode*/) {
  return status_of([&] { state().libraries.at(handle); });
}

int cublasGemmStridedBatchedEx_64(Blas* handle, int transpose_a, int transpose_b, long m, long n, long k,
                                  const void* alpha, Address a, int a_type, long a_pitch, long long a_stride,
                                  Address b, int b_type, long b_pitch, long long b_stride, const void* beta,
                                  Address c, int c_type, long c_pitch, long long c_stride, long batches,
                                  int /*compute_type*/, int /*algorithm*/) {
  return status_of([&] {
    current_context();
    require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0 && m > 0 &&
                n > 0 && k > 0,
            Status::not_supported, "only a plain product is modelled");
    const Matrices left{a, a_type, transpose_a != 0, m, k, a_pitch, a_stride};
    const Matrices right{b, b_type, transpose_b != 0, k, n, b_pitch, b_stride};
    const Matrices result{c, c_type, false, m, n, c_pitch, c_stride};
    for (const Matrices& matrices : {left, right, result}) matrices.check();
    enqueue(find_stream(state().libraries.at(handle)->stream), [=] {
      for (long batch = 0; batch < batches; ++batch) multiply(left, right, result, batch);
    });
    ++counters().library_products;
  });
}

}  // namespace sinter::simulator
