// A program's signature, steps and memory plan as bytes: all of it but its code and its tensors.
#pragma once

#include "sinter/runtime/program.hpp"

namespace sinter::artifact {

// The program must call no host function. Of its folded state only the names are kept.
std::string encode_program(const Program& program);
// Throws `invalid_file`.
Program decode_program(std::string_view bytes);

// Throws `invalid_file` if a step refers to a kernel, a buffer or another step that the program lacks.
void check_references(const Program& program);

}  // namespace sinter::artifact
