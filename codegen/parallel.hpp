// The compiler's own loops over independent pieces of work.
#pragma once

#include <cstddef>
#include <functional>

namespace sinter {

// Runs `work` on each index below `count`, on several threads and in the standard floating-point mode. Of
// several exceptions, it throws the one from the lowest index.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace sinter
