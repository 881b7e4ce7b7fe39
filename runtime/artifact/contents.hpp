// What an artifact holds, as plain data. docs/artifacts.md gives its layout in a file.
#pragma once

#include "sinter/runtime/shared_bytes.hpp"

namespace sinter::artifact {

// Of the file's header and of the structs below. A release reads every version up to its own.
inline constexpr std::uint64_t format_version = 1;
// Of all that compiled code and the runtime agree on: the fields of a Program and what they mean, and both
// kernel_abi.hpp files. Raise it with any change to those. Code of another version is never run.
inline constexpr std::uint64_t code_version = 1;

// The model compiled for one kind of processor.
struct Variant {
  std::string processor;  // "x86-64-v3", "armv8-a", "sm_90"
  std::uint64_t version = code_version;
  bool tf32 = false;
  SharedBytes program;                 // as `encode_program` writes it
  std::vector<SharedBytes> images;     // one for a CPU; a GPU's modules
  std::vector<std::uint64_t> entries;  // where each kernel starts in a CPU's image
  std::vector<SharedBytes> constants;
  std::vector<SharedBytes> initial_state;  // as `store_tensor` gives them

  bool is_cuda() const { return processor.starts_with("sm_"); }
};

// A matrix [depth, groups * columns] that lies as
// [groups][ceil(columns / width)][ceil(depth / interleave)][width][interleave].
struct Panels {
  std::uint64_t offset = 0;  // in bytes
  std::uint64_t depth = 0;
  std::uint64_t groups = 0;
  std::uint64_t width = 0;
  std::uint64_t interleave = 1;
  bool widened = true;  // whether 16-bit floats lie as f32
};

// A tensor that the graph's text cites. Most lie within a variant's constants, and so take no room.
struct Weight {
  SharedBytes bytes;  // as `store_tensor` gives them, unless they hold panels
  std::optional<Panels> panels;
};

struct Contents {
  SharedBytes graph;            // its text, after every pass but `fuse`
  std::vector<Weight> weights;  // which the text cites by position
  std::vector<Variant> variants;
};

// A tensor's bytes, or none if they are all zero, as those of a fresh cache are.
SharedBytes store_tensor(const Tensor& tensor);
// A copy of them. Throws `invalid_file` unless they suit the type.
Tensor restore_tensor(const TensorType& type, const SharedBytes& stored);

// "x86-64-v3, x86-64-v4"
std::string list_processors(const Contents& contents);

}  // namespace sinter::artifact
