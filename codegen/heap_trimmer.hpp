// A compile frees megabytes of small blocks, which the C library would keep for as long as the process lives.
#pragma once

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace sinter {

// Hands the heap's free pages back to the system when its scope ends.
class HeapTrimmer {
 public:
  HeapTrimmer() = default;
  HeapTrimmer(const HeapTrimmer&) = delete;
  HeapTrimmer& operator=(const HeapTrimmer&) = delete;
  ~HeapTrimmer() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }
};

}  // namespace sinter
