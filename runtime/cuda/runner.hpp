// Runs a program's steps on a GPU.
#pragma once

#include "sinter/runtime/runner.hpp"

namespace sinter::cuda {

// Moves the program's image and constants onto its device.
std::shared_ptr<const LoadedProgram> load_program(Program& program);

std::unique_ptr<Runner> make_runner(const std::shared_ptr<const Program>& program,
                                    const std::shared_ptr<const LoadedProgram>& loaded,
                                    const ContextOptions& options);

}  // namespace sinter::cuda
