// Runs a program's steps on the host's threads.
#pragma once

#include "sinter/runtime/runner.hpp"

namespace sinter {

std::unique_ptr<Runner> make_cpu_runner(std::shared_ptr<const Program> program,
                                        const ContextOptions& options);

}  // namespace sinter
