
// A vector is an array in registers, with one entry for each lane `l`.
#define LANES(count) UNROLL for (int l = 0; l < count; ++l)

struct Fault {
  u64 step_plus_one, check, index;
};

DEVICE_FUNCTION void report(Fault* fault, u64 step, u64 check, u64 index) {
  if (compare_and_swap(&fault->step_plus_one, 0, step + 1) != 0) return;
  fault->check = check;
  fault->index = index;
}

template <typename T>
DEVICE_FUNCTION T exchange(T value, int mask) {
  return (T)exchange((u32)value, mask);
}
DEVICE_FUNCTION u64 exchange(u64 value, int mask) {
  const u64 low = exchange((u32)value, mask);
  return (u64)exchange((u32)(value >> 32), mask) << 32 | low;
}
DEVICE_FUNCTION float exchange(float value, int mask) {
  return bit_cast<float>(exchange(bit_cast<u32>(value), mask));
}
DEVICE_FUNCTION double exchange(double value, int mask) {
  return bit_cast<double>(exchange(bit_cast<u64>(value), mask));
}

// Consecutive elements of a tensor, whose offset or sizes are not known until the run: one wide access where
// they allow it, and one for each wanted lane elsewhere.
template <bool aligned, int N, typename T>
DEVICE_FUNCTION bool is_whole(const T* address, const bool* wanted) {
  bool whole = aligned || (u64)address % (sizeof(T) * N < 16 ? sizeof(T) * N : 16) == 0;
  LANES(N) whole = whole && (wanted == nullptr || wanted[l]);
  return whole;
}

template <bool aligned, typename T, int N>
DEVICE_FUNCTION void load(T (&lanes)[N], const T* address, const bool* wanted = nullptr) {
  if (is_whole<aligned, N>(address, wanted)) return load_aligned(lanes, address);
  LANES(N) lanes[l] = wanted == nullptr || wanted[l] ? address[l] : T();
}

// Both ways of loading 16-bit elements give pairs of them. So the wide one leaves its registers as they come,
// and nothing waits for it until they are used.
template <bool aligned, int N>
DEVICE_FUNCTION void load(u16 (&lanes)[N], const u16* address, const bool* wanted = nullptr) {
  u32 pairs[N / 2] = {};
  if (is_whole<aligned, N>(address, wanted)) {
    load_aligned(pairs, (const u32*)address);
  } else {
    LANES(N) if (wanted == nullptr || wanted[l]) pairs[l / 2] |= (u32)address[l] << l % 2 * 16;
  }
  LANES(N) lanes[l] = (u16)(pairs[l / 2] >> l % 2 * 16);
}

template <bool aligned, typename T, int N>
DEVICE_FUNCTION void store(T* address, const T (&lanes)[N], const bool* wanted = nullptr) {
  if (is_whole<aligned, N>(address, wanted)) return store_aligned(address, lanes);
  LANES(N) if (wanted == nullptr || wanted[l]) address[l] = lanes[l];
}
