// Values for the symbolic sizes that no given input decides.
#pragma once

#include "sinter/graph/types/signature.hpp"

namespace sinter {

// A value for every symbol: from `sizes` or the shapes of `given` where it appears there, and otherwise a
// modest one that meets its bounds and the requirements. Throws if it finds none. Faults of `given` itself
// are left for Signature::bind to report.
Bindings choose_sizes(const Signature& signature, const NamedTensors& given, Bindings sizes = {});

}  // namespace sinter
