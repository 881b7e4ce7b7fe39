// The host's version of codegen/cuda/prelude/intrinsics.cuh. It includes no header, since reading one would take
// longer than compiling most kernels.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

#define MATH_1(name) \
  extern "C" float name##f(float); \
  extern "C" double name(double); \
  inline float name(float x) { return name##f(x); }
#define MATH_2(name) \
  extern "C" float name##f(float, float); \
  extern "C" double name(double, double); \
  inline float name(float x, float y) { return name##f(x, y); }
MATH_1(fabs) MATH_1(sqrt) MATH_1(floor) MATH_1(ceil) MATH_1(trunc) MATH_1(rint) MATH_1(nearbyint) MATH_1(round)
MATH_1(exp) MATH_1(exp2) MATH_1(expm1) MATH_1(log) MATH_1(log2) MATH_1(log1p) MATH_1(sin) MATH_1(cos) MATH_1(tan)
MATH_1(asin) MATH_1(acos) MATH_1(atan) MATH_1(sinh) MATH_1(cosh) MATH_1(tanh) MATH_1(asinh) MATH_1(acosh) MATH_1(atanh)
MATH_1(erf) MATH_1(erfc) MATH_2(pow) MATH_2(atan2) MATH_2(fmod) MATH_2(fmin) MATH_2(fmax) MATH_2(copysign)
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }

static const sinter::simulator::Hardware* hardware;

#define KERNEL(threads) static void
#define DEVICE_FUNCTION static inline
#define SHARED_ARRAY(type, name, count) type* const name = (type*)hardware->shared_array(__COUNTER__, sizeof(type[count]))
#define UNROLL
#define NO_UNROLL

DEVICE_FUNCTION u64 block_index() { return hardware->block; }
DEVICE_FUNCTION u64 thread_index() { return hardware->thread; }
DEVICE_FUNCTION void barrier(int line = __builtin_LINE()) { hardware->barrier(line); }
DEVICE_FUNCTION u32 exchange(u32 value, int mask) { return hardware->exchange(value, mask); }

DEVICE_FUNCTION void require_alignment(const void* address, u64 bytes) {
  if ((u64)address % bytes != 0) hardware->misaligned();
}

// Threads take turns only where they wait for each other, so nothing comes between these accesses.
DEVICE_FUNCTION u64 compare_and_swap(u64* address, u64 expected, u64 desired) {
  require_alignment(address, sizeof(u64));
  const u64 old = *address;
  if (old == expected) *address = desired;
  return old;
}

template <typename To, typename From>
DEVICE_FUNCTION To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

DEVICE_FUNCTION float maximum(float a, float b) {
  return a != a || b != b ? a + b : a > b || (a == b && __builtin_signbit(b)) ? a : b;
}
DEVICE_FUNCTION float minimum(float a, float b) { return -maximum(-a, -b); }

template <typename T, int N>
DEVICE_FUNCTION void load_aligned(T (&lanes)[N], const T* address) {
  require_alignment(address, sizeof lanes < 16 ? sizeof lanes : 16);
  __builtin_memcpy(lanes, address, sizeof lanes);
}

template <typename T, int N>
DEVICE_FUNCTION void store_aligned(T* address, const T (&lanes)[N]) {
  require_alignment(address, sizeof lanes < 16 ? sizeof lanes : 16);
  __builtin_memcpy(address, lanes, sizeof lanes);
}

#define DEFINE_MMA(type) \
  __attribute__((noinline)) DEVICE_FUNCTION void mma_##type(float (&d)[4], const u32 (&a)[4], const u32 (&b)[2], \
                                                            const float (&c)[4], int line = __builtin_LINE()) { \
    sinter::simulator::Fragments fragments = {{a[0], a[1], a[2], a[3]}, {b[0], b[1]}, {c[0], c[1], c[2], c[3]}}; \
    hardware->mma(sinter::simulator::Operand::type, &fragments, line); \
    __builtin_memcpy(d, fragments.sums, sizeof d); \
  }

DEFINE_MMA(f16)
#if __CUDA_ARCH__ >= 800
DEFINE_MMA(bf16)
DEFINE_MMA(tf32)
#endif

// The rest serves the trampolines.
template <typename T>
constexpr bool is_pointer = false;
template <typename T>
constexpr bool is_pointer<T*> = true;

struct Parameter {
  u64 bits;

  template <typename T>
  __attribute__((always_inline)) operator T() const {
    static_assert(sizeof(T) == 8, "each parameter of a kernel has 8 bytes");
    return __builtin_bit_cast(T, bits);
  }
};

template <typename Kernel>
struct Signature;
template <typename... Parameters>
struct Signature<void(Parameters...)> {
  static constexpr bool pointers[] = {is_pointer<Parameters>..., false};
};
