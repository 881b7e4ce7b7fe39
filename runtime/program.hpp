// A compiled graph as plain data: what a back end makes and a Context runs.
#pragma once

#include "sinter/graph/types/signature.hpp"
#include "sinter/graph/types/state.hpp"
#include "sinter/runtime/kernel_abi.hpp"
#include "sinter/runtime/shared_bytes.hpp"

namespace sinter {

namespace artifact {
struct Contents;
}

// Where one of a kernel's buffers lies in a run.
struct BufferRef {
  enum class Space { input, output, state, constant, arena };

  Space space = Space::arena;
  std::size_t index =
      0;  // among the signature's inputs, outputs or state, or the program's constants or slots
  std::int64_t offset = 0;  // in bytes
};

// What to say when a kernel reports that one of its index checks has failed.
struct IndexCheck {
  std::string node;
  Dim extent;
};

// A matrix product that a GPU's step hands to cuBLAS in place of launching its kernel. Sizes count elements.
struct LibraryProduct {
  struct Operand {
    std::size_t buffer = 0;  // among the step's
    bool by_columns = false;
    Dim offset;
    Dim pitch;  // from one row to the next, or one column
    Dim batch_stride;
  };

  DType dtype = DType::f32;
  bool tf32 = false;
  Dim batches, rows, depth, columns;
  Operand left, right;
  // Whether the result goes to the scratch as f32, for the next step to finish, and not to the last buffer.
  bool has_epilogue = false;
  // How many steps after those compute the same, where cuBLAS is absent or the step has no tasks.
  std::size_t alternatives = 0;
};

// One launch of a kernel.
struct Step {
  std::size_t kernel = 0;
  std::vector<BufferRef> buffers;
  Dim tasks;
  Dim work;           // roughly the vector instructions of all tasks, which decides how many threads help
  Dim scratch_bytes;  // for each thread
  std::vector<IndexCheck> checks;
  bool updates_state = false;
  std::shared_ptr<const LibraryProduct> product;

  std::string name;
  std::string origin;
  Dim flops;
};

// A stop between two launches, where the host calls a user's function or learns a size.
struct HostStep {
  std::size_t position = 0;  // how many steps come before it
  // For a call, its operands and then its result. For a size, the i64 scalar that holds it.
  std::vector<BufferRef> buffers;
  std::vector<TensorType> types;
  std::shared_ptr<const HostFunction> function;
  std::optional<std::size_t> found_size;  // among the signature's, unless this is a call
  std::string node;                       // as errors name it
};

// A program's kernels on a GPU. A step's tasks are its blocks. Its scratch is one region that all its threads
// share, and that keeps its contents for the next step. runtime/cuda/kernel_abi.hpp gives the parameters.
struct CudaModule {
  struct Entry {
    std::string name;
    int threads = 0;  // in a block
    std::size_t image = 0;
  };

  int device = 0;
  int architecture = 0;             // that the images were compiled for: 90 for sm_90
  std::vector<std::string> images;  // cubins, or PTX where NVRTC does not know the device
  std::vector<Entry> entries;
};

struct Program {
  Signature signature;
  std::vector<Step> steps;
  std::vector<HostStep> host_steps;
  std::vector<KernelFunction>
      kernels;                       // they receive the values of the inputs' symbols, then the found sizes
  std::shared_ptr<const void> code;  // keeps the kernels in memory
  std::optional<CudaModule> cuda;    // instead of those two
  std::vector<SharedBytes> constants;
  std::vector<Tensor> initial_state;  // for `signature.state`
  std::vector<FoldedState> folded_state;
  // The arena is a row of slots. Tensors take turns in each, and it is as large as the largest of these
  // sizes.
  std::vector<std::vector<Dim>> slot_bytes;
  std::shared_ptr<const artifact::Contents> artifact;  // what `Executable::save` writes, if it was kept
};

}  // namespace sinter
