// XXH3 built for AVX2, at which it keeps up with memory. Only a processor that has AVX2 may call it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sinter::artifact {

std::uint64_t checksum_avx2(const void* bytes, std::size_t size);

}  // namespace sinter::artifact
