// Kernel IR as text.
#include "sinter/codegen/kernel/ir.hpp"

#include <bit>
#include <cmath>

#include "sinter/graph/types/format.hpp"

namespace sinter::kernel {
namespace {

constexpr std::array opcode_names = {
    "constant",  "symbol",  "task_begin", "task_end", "thread_index", "lane_index",  "splat",
    "neg",       "abs",     "sqrt",       "floor",    "ceil",         "round",       "add",
    "sub",       "mul",     "div",        "rem",      "fma",          "dot",         "maximum",
    "minimum",   "and",     "or",         "xor",      "shift_left",   "shift_right", "equal",
    "not_equal", "less",    "less_equal", "select",   "convert",      "from_f16",    "to_f16",
    "bitcast",   "shuffle", "join",       "any",      "load",         "store",       "prefetch",
    "read",      "write",   "call",       "fault",    "barrier",      "exchange",    "mma",
    "loop",      "branch",
};
static_assert(opcode_names.size() == static_cast<int>(Opcode::branch) + 1);

std::string type_text(Type type) {
  return type.lanes == 1 ? std::string(to_string(type.dtype)) : fmt::format("{}x{}", type.dtype, type.lanes);
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  std::string print() && {
    for (std::size_t i = 0; i < kernel_.buffers.size(); ++i) {
      const BufferInfo& buffer = kernel_.buffers[i];
      if (buffer.argument == BufferInfo::in_scratch) {
        line(1, "b{}: {}[] = scratch + {}", i, buffer.dtype, operand(buffer.scratch_offset));
      } else if (buffer.argument == BufferInfo::in_shared) {
        line(1, "b{}: {}[{}] = shared", i, buffer.dtype, buffer.shared_elements);
      } else {
        line(1, "b{}: {}[] = argument {}", i, buffer.dtype, buffer.argument);
      }
    }
    if (kernel_.threads > 1) line(1, "threads: {}", kernel_.threads);
    print(kernel_.body, 1);
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void line(int depth, fmt::format_string<Args...> pattern, Args&&... args) {
    text_.append(2 * static_cast<std::size_t>(depth), ' ');
    fmt::format_to(std::back_inserter(text_), pattern, std::forward<Args>(args)...);
    text_ += '\n';
  }

  // Constants and splats are written where they are used.
  std::string operand(Id id) const {
    const Instruction& instruction = kernel_.instructions[id];
    if (instruction.opcode == Opcode::splat) {
      return fmt::format("<{} x{}>", operand(instruction.operands[0]), instruction.type.lanes);
    }
    if (instruction.opcode != Opcode::constant) return fmt::format("%{}", id);
    const DType dtype = instruction.type.dtype;
    const auto real = std::bit_cast<double>(instruction.immediate);
    if (is_float(dtype) && std::isnan(real))
      return fmt::format("nan({:#x}):{}", std::bit_cast<std::uint64_t>(real), dtype);
    if (dtype == DType::f32) return fmt::format("{}:f32", static_cast<float>(real));
    if (dtype == DType::f64) return fmt::format("{}:f64", real);
    return dtype == DType::i64 ? std::to_string(instruction.immediate)
                               : fmt::format("{}:{}", instruction.immediate, dtype);
  }

  // What follows the opcode.
  std::string arguments(const Instruction& instruction) const {
    std::vector<std::string> parts;
    parts.reserve(instruction.operands.size() + 1);
    for (const Id id : instruction.operands) parts.push_back(operand(id));
    switch (instruction.opcode) {
      case Opcode::load:
      case Opcode::store:
      case Opcode::prefetch: parts[0] = fmt::format("b{}[{}]", instruction.immediate, parts[0]); break;
      case Opcode::read:
      case Opcode::write: parts.insert(parts.begin(), fmt::format("v{}", instruction.immediate)); break;
      case Opcode::symbol:
      case Opcode::call:
      case Opcode::exchange:
      case Opcode::mma:
      case Opcode::fault: parts.insert(parts.begin(), fmt::format("#{}", instruction.immediate)); break;
      case Opcode::shuffle: parts.push_back(fmt::format("[{}]", fmt::join(instruction.pattern, ","))); break;
      default: break;
    }
    return parts.empty() ? "" : fmt::format(" {}", fmt::join(parts, ", "));
  }

  void print(const Block& block, int depth) {
    for (const Id id : block) {
      const Instruction& instruction = kernel_.instructions[id];
      const std::string_view name = opcode_names.at(static_cast<std::size_t>(instruction.opcode));
      switch (instruction.opcode) {
        case Opcode::constant:
        case Opcode::splat: break;
        case Opcode::store:
        case Opcode::prefetch:
        case Opcode::write:
        case Opcode::barrier:
        case Opcode::fault: line(depth, "{}{}", name, arguments(instruction)); break;
        case Opcode::loop:
          line(depth, "for %{} in {}..{}{}:", id, operand(instruction.operands[0]),
               operand(instruction.operands[1]), instruction.immediate != 0 ? " unrolled" : "");
          print(instruction.body, depth + 1);
          break;
        case Opcode::branch:
          line(depth, "if {}:", operand(instruction.operands[0]));
          print(instruction.body, depth + 1);
          if (!instruction.otherwise.empty()) line(depth, "else:");
          print(instruction.otherwise, depth + 1);
          break;
        default: line(depth, "%{}: {} = {}{}", id, type_text(instruction.type), name, arguments(instruction));
      }
    }
  }

  const Kernel& kernel_;
  std::string text_;
};

}  // namespace

std::string to_string(const Kernel& kernel) { return Printer(kernel).print(); }

}  // namespace sinter::kernel
