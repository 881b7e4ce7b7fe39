// What the kernels need of the GPU itself. Apart from this, they use only C++ and the C maths library.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

// Without the 1, ptxas may spill a few registers to fit one more block on a multiprocessor.
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define DEVICE_FUNCTION __device__ __forceinline__
#define SHARED_ARRAY(type, name, count) __shared__ __align__(16) type name[count]
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

DEVICE_FUNCTION u64 block_index() { return blockIdx.x; }
DEVICE_FUNCTION u64 thread_index() { return threadIdx.x; }
DEVICE_FUNCTION void barrier() { __syncthreads(); }

// The value of the thread whose number differs by `mask`. The whole warp takes part.
DEVICE_FUNCTION u32 exchange(u32 value, int mask) { return __shfl_xor_sync(0xFFFFFFFFu, value, mask); }

DEVICE_FUNCTION u64 compare_and_swap(u64* address, u64 expected, u64 desired) {
  return atomicCAS(address, expected, desired);
}

template <typename To, typename From>
DEVICE_FUNCTION To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

// NaN wins, and +0 is above -0.
#if __CUDA_ARCH__ >= 800
#define DEFINE_EXTREMUM(name, op)                                    \
  DEVICE_FUNCTION float name(float a, float b) {                     \
    float result;                                                    \
    asm(#op ".NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    return result;                                                   \
  }
#else
#define DEFINE_EXTREMUM(name, op) \
  DEVICE_FUNCTION float name(float a, float b) { return a != a || b != b ? a + b : f##op##f(a, b); }
#endif
DEFINE_EXTREMUM(maximum, max)
DEFINE_EXTREMUM(minimum, min)

// Up to 16 bytes in one access, at an address that is a multiple of their size.
template <typename T, int N>
struct __align__(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Packet {
  T lanes[N];
};

template <typename T, int N>
DEVICE_FUNCTION void load_aligned(T (&lanes)[N], const T* address) {
  const Packet<T, N> packet = *reinterpret_cast<const Packet<T, N>*>(address);
  UNROLL for (int l = 0; l < N; ++l) lanes[l] = packet.lanes[l];
}

template <typename T, int N>
DEVICE_FUNCTION void store_aligned(T* address, const T (&lanes)[N]) {
  Packet<T, N> packet;
  UNROLL for (int l = 0; l < N; ++l) packet.lanes[l] = lanes[l];
  *reinterpret_cast<Packet<T, N>*>(address) = packet;
}

// Tensor cores: d = a b + c, with the warp's fragments laid out as the PTX manual gives them for mma.sync.
#define MMA_RESULTS "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
#define MMA_SUMS "f"(c[0]), "f"(c[1]), "f"(c[2]), "f"(c[3])
#define DEFINE_MMA(name, shape, type)                                                               \
  DEVICE_FUNCTION void name(float(&d)[4], const u32(&a)[4], const u32(&b)[2], const float(&c)[4]) { \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                            \
                 ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"                   \
                 : MMA_RESULTS                                                                      \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), MMA_SUMS);     \
  }

#if __CUDA_ARCH__ >= 800
DEFINE_MMA(mma_f16, "m16n8k16", "f16")
DEFINE_MMA(mma_bf16, "m16n8k16", "bf16")
DEFINE_MMA(mma_tf32, "m16n8k8", "tf32")
#else
// sm_75 has only m16n8k8, whose fragments are the two halves of m16n8k16's.
DEVICE_FUNCTION void mma_f16_half(float (&d)[4], u32 a0, u32 a1, u32 b0, const float (&c)[4]) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
      : MMA_RESULTS
      : "r"(a0), "r"(a1), "r"(b0), MMA_SUMS);
}

DEVICE_FUNCTION void mma_f16(float (&d)[4], const u32 (&a)[4], const u32 (&b)[2], const float (&c)[4]) {
  float half[4];
  mma_f16_half(half, a[0], a[1], b[0], c);
  mma_f16_half(d, a[2], a[3], b[1], half);
}
#endif
// End of intrinsics.
