// Compiles translated sources into shared objects, which are kept on disk under the hash of what went into
// them. Any number of threads and processes may share the folder: SINTER_SIMULATOR_CACHE, or else
// sinter/simulator in the user's cache.
#pragma once

#include <string>

namespace sinter::simulator {

// The shared object's path. Throws std::runtime_error with the compiler's messages.
std::string compile_for_host(const std::string& text);

}  // namespace sinter::simulator
