// A change to the lists of fields here must raise `code_version`.
#include "sinter/runtime/artifact/program_encoding.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/encoding.hpp"

namespace sinter::artifact {

SINTER_FIELDS(TensorType, dtype, shape);
SINTER_FIELDS(Port, name, type, pinned);
SINTER_FIELDS(StatePort, name, type, updated);
SINTER_FIELDS(Requirement, left, relation, right, reason);
SINTER_FIELDS(FoundSize, symbol, most);
SINTER_FIELDS(Signature, inputs, outputs, requirements, state, found_sizes);
SINTER_FIELDS(BufferRef, space, index, offset);
SINTER_FIELDS(IndexCheck, node, extent);
SINTER_FIELDS(LibraryProduct::Operand, buffer, by_columns, offset, pitch, batch_stride);
SINTER_FIELDS(LibraryProduct, dtype, tf32, batches, rows, depth, columns, left, right, has_epilogue,
              alternatives);
SINTER_FIELDS(Step, kernel, buffers, tasks, work, scratch_bytes, checks, updates_state, product, name, origin,
              flops);
SINTER_FIELDS(CudaModule::Entry, name, threads, image);

// These leave out what means something only in one process, or lies elsewhere in the file.

template <>
struct Fields<HostStep> {
  static auto of(auto& step) {
    auto& [position, buffers, types, function, found_size, node] = step;
    return std::tie(position, buffers, types, found_size, node);
  }
};

template <>
struct Fields<FoldedState> {
  static auto of(auto& folded) {
    auto& [name, stamp] = folded;
    return std::tie(name);
  }
};

template <>
struct Fields<CudaModule> {
  static auto of(auto& module) {
    auto& [device, architecture, images, entries] = module;
    return std::tie(architecture, entries);
  }
};

template <>
struct Fields<Program> {
  static auto of(auto& program) {
    auto& [signature, steps, host_steps, kernels, code, cuda, constants, initial_state, folded_state,
           slot_bytes, saved] = program;
    return std::tie(signature, steps, host_steps, cuda, folded_state, slot_bytes);
  }
};

namespace {

bool exists(const BufferRef& buffer, const Program& program) {
  switch (buffer.space) {
    case BufferRef::Space::input: return buffer.index < program.signature.inputs.size();
    case BufferRef::Space::output: return buffer.index < program.signature.outputs.size();
    case BufferRef::Space::state: return buffer.index < program.signature.state.size();
    case BufferRef::Space::arena: return buffer.index < program.slot_bytes.size();
    case BufferRef::Space::constant:
      return buffer.index < program.constants.size() && buffer.offset >= 0 &&
             buffer.offset <= program.constants[buffer.index].size();
  }
  return false;
}

// Whether a product has its operands, and the steps that finish it or stand in for it.
bool is_complete(const LibraryProduct& product, const Step& step, std::size_t later_steps) {
  return std::max(product.left.buffer, product.right.buffer) < step.buffers.size() &&
         product.alternatives <= later_steps && (!product.has_epilogue || product.alternatives < later_steps);
}

}  // namespace

std::string encode_program(const Program& program) {
  Encoder encoder;
  encoder.put(program);
  return encoder.bytes();
}

Program decode_program(std::string_view bytes) {
  auto program = Decoder(bytes).take<Program>();
  for (const FoundSize& size : program.signature.found_sizes) {
    if (!size.symbol.symbol_name()) fail(ErrorCode::invalid_file, "a size that a run finds has no name");
  }
  for (const Port& input : program.signature.inputs) {
    if (input.pinned && input.pinned->dtype() != input.type.dtype)
      fail(ErrorCode::invalid_file, "an input is pinned to a value of another dtype");
  }
  return program;
}

void check_references(const Program& program) {
  const auto all_exist = [&](const std::vector<BufferRef>& buffers) {
    return std::ranges::all_of(buffers, [&](const BufferRef& buffer) { return exists(buffer, program); });
  };
  const std::size_t kernels = program.cuda ? program.cuda->entries.size() : program.kernels.size();
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    if (step.kernel >= kernels || !all_exist(step.buffers))
      fail(ErrorCode::invalid_file, "a step refers to a kernel or a buffer that is not there");
    if (step.product && !is_complete(*step.product, step, program.steps.size() - i - 1))
      fail(ErrorCode::invalid_file, "a product refers to a buffer or a step that is not there");
  }
  for (std::size_t i = 0; program.cuda && i < kernels; ++i) {
    if (program.cuda->entries[i].image >= program.cuda->images.size())
      fail(ErrorCode::invalid_file, "a kernel lies outside its code");
  }
  if (!std::ranges::is_sorted(program.host_steps, {}, &HostStep::position))
    fail(ErrorCode::invalid_file, "the steps that find sizes are out of order");
  for (const HostStep& step : program.host_steps) {
    if (step.position > program.steps.size() || !step.found_size || step.buffers.size() != 1 ||
        *step.found_size >= program.signature.found_sizes.size() || !all_exist(step.buffers))
      fail(ErrorCode::invalid_file, "a step finds a size that is not there");
    if (step.types.size() != 1 || step.types.front() != TensorType{DType::i64, {}})
      fail(ErrorCode::invalid_file, "a step finds a size that is not an i64 scalar");
  }
}

}  // namespace sinter::artifact
