// This file is compiled with -mavx2, so it must use no inline function that another file could share.
#include "sinter/runtime/artifact/checksum_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sinter::artifact {

std::uint64_t checksum_avx2(const void* bytes, std::size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace sinter::artifact
