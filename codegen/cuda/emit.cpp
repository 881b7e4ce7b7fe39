// Integers are held in unsigned types, where overflow wraps, and are read as signed only where that matters.
#include "sinter/codegen/cuda/emit.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "sinter/codegen/cuda/alignment.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::cuda {
namespace {

using kernel::BufferInfo;
using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

// In the order of LibraryFunction and of MmaKind.
constexpr std::array library_names = {"exp",   "exp2",  "expm1", "log",  "log2",  "log1p", "tanh", "erf",
                                      "sin",   "cos",   "tan",   "asin", "acos",  "atan",  "sinh", "cosh",
                                      "asinh", "acosh", "atanh", "pow",  "atan2", "fmod"};
constexpr std::array mma_names = {"mma_f16", "mma_bf16", "mma_tf32"};

std::string type_name(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f32 ? "float" : "double";
  return dtype == DType::boolean ? "bool" : fmt::format("u{}", 8 * size_of(dtype));
}

// The shortest decimal that reads back as the same float; infinities and NaN go by their bits.
template <typename Float, typename Bits>
std::string float_literal(Float value, std::string_view type, std::string_view suffix) {
  if (!std::isfinite(value))
    return fmt::format("bit_cast<{}>((u{}){:#x})", type, 8 * sizeof value, std::bit_cast<Bits>(value));
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return std::signbit(value) ? fmt::format("({}{})", text, suffix) : fmt::format("{}{}", text, suffix);
}

std::string literal(const Instruction& constant) {
  const DType dtype = constant.type.dtype;
  const auto real = std::bit_cast<double>(constant.immediate);
  if (dtype == DType::f32) return float_literal<float, std::uint32_t>(static_cast<float>(real), "float", "f");
  if (dtype == DType::f64) return float_literal<double, std::uint64_t>(real, "double", "");
  if (dtype == DType::boolean) return (constant.immediate & 1) != 0 ? "true" : "false";
  const int unused_bits = 64 - 8 * size_of(dtype);
  const std::uint64_t bits = static_cast<std::uint64_t>(constant.immediate) << unused_bits >> unused_bits;
  if (unused_bits > 32) return fmt::format("({}){}", type_name(dtype), bits);
  const char* suffix = unused_bits == 0 ? "ull" : "u";
  return unused_bits == 0 && constant.immediate < 0 ? fmt::format("(-{}ull)", -bits)
                                                    : fmt::format("{}{}", bits, suffix);
}

class Emitter {
 public:
  explicit Emitter(const kernel::Kernel& kernel) : kernel_(kernel), alignment_(kernel) {}

  std::string emit(const std::string& name, std::size_t symbols, bool guarded) && {
    text_ =
        fmt::format("KERNEL({}) {}({}) {{\n", kernel_.threads, name, fmt::join(parameters(symbols), ", "));
    for (std::size_t i = 0; i < kernel_.buffers.size(); ++i) {
      const BufferInfo& buffer = kernel_.buffers[i];
      if (buffer.argument == BufferInfo::in_shared)
        line("SHARED_ARRAY({}, b{}, {});", type_name(buffer.dtype), i, buffer.shared_elements);
    }
    // A fault of this very step may reach only some of a block's threads, and all must get to its barriers.
    if (guarded) line("if (fault->step_plus_one != 0 && fault->step_plus_one != step + 1) return;");
    emit(kernel_.body);
    return std::move(text_) + "}\n";
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... args) {
    text_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(text_), pattern, std::forward<Args>(args)...);
    text_ += '\n';
  }

  // No two arguments overlap where one is written, so all are restricted, and reads can take the read-only
  // path.
  std::vector<std::string> parameters(std::size_t symbols) const {
    std::set<std::int64_t> written;
    for (const Instruction& instruction : kernel_.instructions) {
      if (instruction.opcode == Opcode::store) written.insert(instruction.immediate);
    }
    std::vector<std::string> list;
    for (std::int64_t i = 0; i < std::ssize(kernel_.buffers); ++i) {
      if (kernel_.buffers[i].argument < 0) continue;
      list.push_back(fmt::format("{}{}* __restrict__ b{}", written.contains(i) ? "" : "const ",
                                 type_name(kernel_.buffers[i].dtype), i));
    }
    for (std::size_t i = 0; i < symbols; ++i) list.push_back(fmt::format("u64 s{}", i));
    list.insert(list.end(), {"u8* scratch", "Fault* fault", "u64 step"});
    return list;
  }

  const Instruction& at(Id id) const { return kernel_.instructions[id]; }

  // One lane of a value. Constants, symbols, splats and lane numbers have no variable.
  std::string element(Id id, std::string_view lane = "l") const {
    const Instruction& instruction = at(id);
    switch (instruction.opcode) {
      case Opcode::constant: return literal(instruction);
      case Opcode::symbol: return fmt::format("s{}", instruction.immediate);
      case Opcode::splat: return element(instruction.operands[0]);
      case Opcode::lane_index: return fmt::format("(u64){}", lane);
      default: return instruction.type.lanes == 1 ? fmt::format("v{}", id) : fmt::format("v{}[{}]", id, lane);
    }
  }

  std::string signed_element(Id id) const {
    const DType dtype = at(id).type.dtype;
    return is_signed_integer(dtype) ? fmt::format("({}){}", dtype, element(id)) : element(id);
  }

  // The name of an array that holds a vector, for the prelude's functions.
  std::string array(Id id) {
    if (at(id).opcode != Opcode::splat && at(id).opcode != Opcode::lane_index) return fmt::format("v{}", id);
    std::string name = fmt::format("t{}", temporaries_++);
    define(name, at(id).type, element(id));
    return name;
  }

  void define(const std::string& name, kernel::Type type, const std::string& value, bool constant = true) {
    if (type.lanes == 1) {
      line("{}{} {} = {};", constant ? "const " : "", type_name(type.dtype), name, value);
    } else {
      line("{0} {1}[{2}]; LANES({2}) {1}[l] = {3};", type_name(type.dtype), name, type.lanes, value);
    }
  }

  void define(Id id, const std::string& value) { define(fmt::format("v{}", id), at(id).type, value); }

  std::string expression(const Instruction& in) const {
    const auto plain = [&](std::size_t index) { return element(in.operands[index]); };
    const auto infix = [&](std::string_view op) { return fmt::format("{} {} {}", plain(0), op, plain(1)); };
    const auto signed_infix = [&](std::string_view op) {
      return fmt::format("{} {} {}", signed_element(in.operands[0]), op, signed_element(in.operands[1]));
    };
    const char* suffix = in.type.dtype == DType::f32 ? "f" : "";
    const auto function = [&](std::string_view name) {
      return fmt::format("{}{}({})", name, suffix, plain(0));
    };
    // C++ promotes a narrow integer to int, which a product or a shift could overflow.
    const std::string widen = size_of(in.type.dtype) < 4 ? "(u32)" : "";
    switch (in.opcode) {
      case Opcode::task_begin: return "block_index()";
      case Opcode::thread_index: return "thread_index()";
      case Opcode::neg: return "-" + plain(0);
      case Opcode::abs: return function("fabs");
      case Opcode::sqrt: return function("sqrt");
      case Opcode::floor: return function("floor");
      case Opcode::ceil: return function("ceil");
      case Opcode::round: return function("rint");
      case Opcode::add: return infix("+");
      case Opcode::sub: return infix("-");
      case Opcode::mul: return widen + infix("*");
      case Opcode::div: return signed_infix("/");
      case Opcode::rem: return signed_infix("%");
      case Opcode::fma: return fmt::format("fma{}({}, {}, {})", suffix, plain(0), plain(1), plain(2));
      case Opcode::maximum: return fmt::format("maximum({}, {})", plain(0), plain(1));
      case Opcode::minimum: return fmt::format("minimum({}, {})", plain(0), plain(1));
      case Opcode::bit_and: return infix("&");
      case Opcode::bit_or: return infix("|");
      case Opcode::bit_xor: return infix("^");
      case Opcode::shift_left: return widen + infix("<<");
      case Opcode::shift_right: return signed_infix(">>");
      case Opcode::equal: return infix("==");
      case Opcode::not_equal: return infix("!=");
      case Opcode::less: return signed_infix("<");
      case Opcode::less_equal: return signed_infix("<=");
      case Opcode::select: return fmt::format("{} ? {} : {}", plain(0), plain(1), plain(2));
      case Opcode::convert:
        return fmt::format(
            "({}){}",
            is_integer(in.type.dtype) ? std::string(to_string(in.type.dtype)) : type_name(in.type.dtype),
            signed_element(in.operands[0]));
      case Opcode::bitcast: return fmt::format("bit_cast<{}>({})", type_name(in.type.dtype), plain(0));
      case Opcode::call:
        return fmt::format("{}({}{})", library_names.at(in.immediate), plain(0),
                           in.operands.size() > 1 ? ", " + plain(1) : "");
      case Opcode::exchange: return fmt::format("exchange({}, {})", plain(0), in.immediate);
      case Opcode::read: return variable(in.immediate);
      default: fail(ErrorCode::internal, "a CUDA kernel holds an instruction for a CPU");
    }
  }

  std::string variable(std::int64_t number) const {
    return fmt::format(fmt::runtime(kernel_.variables[number].lanes == 1 ? "r{}" : "r{}[l]"), number);
  }

  // The lanes that a shuffle, a join or an `any` picks, each written out.
  void emit_lanes(Id id, const Instruction& in) {
    const int width = at(in.operands[0]).type.lanes;
    std::vector<std::string> lanes;
    lanes.reserve(in.pattern.size());
    for (const int pick : in.pattern)
      lanes.push_back(element(in.operands[pick / width], std::to_string(pick % width)));
    for (int lane = 0; in.opcode == Opcode::any && lane < width; ++lane)
      lanes.push_back(element(in.operands[0], std::to_string(lane)));
    for (int lane = 0; in.opcode == Opcode::join && lane < in.type.lanes; ++lane)
      lanes.push_back(element(in.operands[lane]));
    if (in.type.lanes == 1) {
      define(id, fmt::format("{}", fmt::join(lanes, " || ")));
    } else {
      line("const {} v{}[{}] = {{{}}};", type_name(in.type.dtype), id, in.type.lanes, fmt::join(lanes, ", "));
    }
  }

  std::string base(std::int64_t number) const {
    const BufferInfo& buffer = kernel_.buffers[number];
    if (buffer.argument != BufferInfo::in_scratch) return fmt::format("b{}", number);
    return fmt::format("(({}*)(scratch + {}))", type_name(buffer.dtype), element(buffer.scratch_offset));
  }

  void emit_access(Id id, const Instruction& in) {
    const bool stores = in.opcode == Opcode::store;
    const kernel::Type type = stores ? at(in.operands[1]).type : in.type;
    const std::optional<Id> mask =
        in.operands.size() > (stores ? 2 : 1) ? std::optional(in.operands.back()) : std::nullopt;
    const std::string offset = signed_element(in.operands[0]);
    if (type.lanes > 1 && at(in.operands[0]).type.lanes == 1) {
      const bool aligned = alignment_.allows_wide_access(in, type);
      const std::string wanted = mask ? ", " + array(*mask) : "";
      const char* suffix = !aligned ? "<false>" : mask ? "<true>" : "_aligned";
      if (stores)
        return line("store{}({} + {}, {}{});", suffix, base(in.immediate), offset, array(in.operands[1]),
                    wanted);
      return line("{0} v{1}[{2}]; load{3}(v{1}, {4} + {5}{6});", type_name(type.dtype), id, type.lanes,
                  suffix, base(in.immediate), offset, wanted);
    }
    const std::string place = fmt::format("{}[{}]", base(in.immediate), offset);
    if (!stores) return define(id, mask ? fmt::format("{} ? {} : 0", element(*mask), place) : place);
    line("{}{}{} = {};", each_lane(type), mask ? fmt::format("if ({}) ", element(*mask)) : "", place,
         element(in.operands[1]));
  }

  static std::string each_lane(kernel::Type type) {
    return type.lanes == 1 ? "" : fmt::format("LANES({}) ", type.lanes);
  }

  // A variable's first write is where it comes into being.
  void emit_write(const Instruction& write) {
    const kernel::Type type = kernel_.variables[write.immediate];
    if (declared_.insert(write.immediate).second) {
      define(fmt::format("r{}", write.immediate), type, element(write.operands[0]), false);
    } else {
      line("{}{} = {};", each_lane(type), variable(write.immediate), element(write.operands[0]));
    }
  }

  void emit_mma(Id id, const Instruction& in) {
    const std::array operands{array(in.operands[0]), array(in.operands[1]), array(in.operands[2])};
    line("float v{0}[4]; {1}(v{0}, {2});", id, mma_names.at(in.immediate), fmt::join(operands, ", "));
  }

  void emit_nested(const kernel::Block& block) {
    ++depth_;
    emit(block);
    --depth_;
  }

  void emit_control(Id id, const Instruction& in) {
    if (in.opcode == Opcode::loop) {
      line("{0} for (u64 v{1} = {2}; (i64)v{1} < {3}; ++v{1}) {{", in.immediate != 0 ? "UNROLL" : "NO_UNROLL",
           id, element(in.operands[0]), signed_element(in.operands[1]));
    } else {
      line("if ({}) {{", element(in.operands[0]));
    }
    emit_nested(in.body);
    if (!in.otherwise.empty()) line("}} else {{");
    emit_nested(in.otherwise);
    line("}}");
  }

  void emit(const kernel::Block& block) {
    for (const Id id : block) {
      const Instruction& in = at(id);
      switch (in.opcode) {
        case Opcode::constant:
        case Opcode::symbol:
        case Opcode::splat:
        case Opcode::lane_index: break;
        case Opcode::shuffle:
        case Opcode::join:
        case Opcode::any: emit_lanes(id, in); break;
        case Opcode::load:
        case Opcode::store: emit_access(id, in); break;
        case Opcode::write: emit_write(in); break;
        case Opcode::fault:
          line("report(fault, step, {}, {});", in.immediate, element(in.operands[0]));
          break;
        case Opcode::barrier: line("barrier();"); break;
        case Opcode::mma: emit_mma(id, in); break;
        case Opcode::loop:
        case Opcode::branch: emit_control(id, in); break;
        default: define(id, expression(in));
      }
    }
  }

  const kernel::Kernel& kernel_;
  Alignment alignment_;
  std::string text_;
  std::size_t depth_ = 1;
  int temporaries_ = 0;
  std::set<std::int64_t> declared_;
};

}  // namespace

std::string emit_kernel(const kernel::Kernel& kernel, const std::string& name, std::size_t symbols,
                        bool guarded) {
  return Emitter(kernel).emit(name, symbols, guarded);
}

}  // namespace sinter::cuda
