// From an artifact's contents to a program that runs here.
#pragma once

#include "sinter/runtime/artifact.hpp"
#include "sinter/runtime/artifact/contents.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::artifact {

// The variant that runs fastest on this CPU, or on GPU `device`. Throws `unsupported`, with the reason, if
// none runs.
const Variant& choose_variant(const Contents& contents, int device);

// Its code made executable, its constants left where they lie. Whether this machine can run it is not
// checked.
Program load_variant(const Variant& variant, int device);

// Moves the constants of a CPU's program into memory of its own.
void copy_constants(Program& program);

// The best variant as an executable, which can save the contents again. An error calls them `name`.
Executable instantiate(Contents contents, std::string_view name, const LoadOptions& options = {});

}  // namespace sinter::artifact
