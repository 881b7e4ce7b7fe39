// Instructions, scopes and control flow. Indices and addresses are in builder_indices.cpp.
#include "sinter/codegen/kernel/builder.hpp"

#include <bit>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::kernel {

Value Variable::get() const {
  return builder->append({.opcode = Opcode::read, .type = type, .immediate = number});
}

void Variable::set(Value value) const {
  if (value.dtype() != type.dtype)
    fail(ErrorCode::internal, "kernel IR: a {} variable is given {}", type.dtype, value.dtype());
  builder->append(
      {.opcode = Opcode::write, .operands = {builder->splat(value, type.lanes).id}, .immediate = number});
}

Builder::Builder(std::span<const Dim> symbols) : scopes_(1) {
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    index_values_.emplace(*symbols[i].symbol_name(), operation(Opcode::symbol, DType::i64, {}, i));
  }
}

Kernel Builder::finish() && {
  kernel_.body = std::move(scopes_.front().block);
  return std::move(kernel_);
}

Buffer Builder::argument(DType dtype) {
  kernel_.buffers.push_back({.dtype = dtype, .argument = arguments_++});
  return {static_cast<int>(kernel_.buffers.size()) - 1, dtype};
}

Buffer Builder::scratch(DType dtype, const Dim& count) {
  kernel_.buffers.push_back({.dtype = dtype, .scratch_offset = index(scratch_bytes_).id});
  scratch_bytes_ = scratch_bytes_ + ceil_div(count * size_of(dtype), memory_alignment) * memory_alignment;
  return {static_cast<int>(kernel_.buffers.size()) - 1, dtype};
}

Value Builder::place(Instruction instruction, int depth) {
  const Value value{this, static_cast<Id>(kernel_.instructions.size()), instruction.type};
  kernel_.instructions.push_back(std::move(instruction));
  depths_.push_back(depth);
  scopes_[depth].block.push_back(value.id);
  return value;
}

Value Builder::append(Instruction instruction) {
  int depth = static_cast<int>(scopes_.size()) - 1;
  if (!is_pure(instruction.opcode)) return place(std::move(instruction), depth);

  Key key{instruction.opcode,   instruction.type.dtype, instruction.type.lanes,
          instruction.operands, instruction.immediate,  instruction.pattern};
  if (const auto found = known_.find(key); found != known_.end())
    return {this, found->second, instruction.type};

  int needed = 0;
  for (const Id operand : instruction.operands) needed = std::max(needed, depths_[operand]);
  // An enclosing loop joins its parent's block only once it is complete, so this lands before that loop.
  while (depth > needed && !scopes_[depth].conditional) --depth;
  const Value value = place(std::move(instruction), depth);
  known_.emplace(key, value.id);
  scopes_[depth].keys.push_back(std::move(key));
  return value;
}

Value Builder::constant(DType dtype, double value) {
  if (!is_float(dtype)) return integer(dtype, static_cast<std::int64_t>(value));
  const double rounded = dtype == DType::f32 ? static_cast<float>(value) : value;
  return operation(Opcode::constant, dtype, {}, std::bit_cast<std::int64_t>(rounded));
}

Value Builder::integer(DType dtype, std::int64_t value) {
  return operation(Opcode::constant, dtype, {}, value);
}

Value Builder::splat(Value value, int lanes) {
  if (value.lanes() == lanes) return value;
  if (value.lanes() != 1) fail(ErrorCode::internal, "kernel IR: {} lanes meet {}", value.lanes(), lanes);
  return append({.opcode = Opcode::splat, .type = {value.dtype(), lanes}, .operands = {value.id}});
}

Value Builder::operation(Opcode opcode, DType result, std::vector<Value> operands, std::int64_t immediate) {
  Instruction instruction{.opcode = opcode, .type = {result, 1}, .immediate = immediate};
  for (const Value& operand : operands)
    instruction.type.lanes = std::max(instruction.type.lanes, operand.lanes());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_condition = opcode == Opcode::select && i == 0;
    if (const DType wanted = is_condition ? DType::boolean : operands.back().dtype();
        operands[i].dtype() != wanted) {
      fail(ErrorCode::internal, "kernel IR: an operand is {}, not {}", operands[i].dtype(), wanted);
    }
    instruction.operands.push_back(splat(operands[i], instruction.type.lanes).id);
  }
  return append(std::move(instruction));
}

Value Builder::shuffle(Value a, Value b, std::vector<int> pattern) {
  const Type type{a.dtype(), static_cast<int>(pattern.size())};
  return append(
      {.opcode = Opcode::shuffle, .type = type, .operands = {a.id, b.id}, .pattern = std::move(pattern)});
}

Value Builder::join(std::span<const Value> scalars) {
  if (scalars.size() == 1) return scalars.front();
  Instruction instruction{.opcode = Opcode::join,
                          .type = {scalars.front().dtype(), static_cast<int>(scalars.size())}};
  for (const Value& scalar : scalars) instruction.operands.push_back(splat(scalar, 1).id);
  return append(std::move(instruction));
}

Value Builder::any(Value condition) {
  if (condition.lanes() == 1) return condition;
  return append({.opcode = Opcode::any, .type = {DType::boolean, 1}, .operands = {condition.id}});
}

Value Builder::dot(Value a, Value b, Value c) {
  if (a.lanes() * size_of(a.dtype()) != size_of(c.dtype()) || b.lanes() != a.lanes() * c.lanes())
    fail(ErrorCode::internal, "kernel IR: a dot product of {} and {} lanes into {}", a.lanes(), b.lanes(),
         c.lanes());
  return append({.opcode = Opcode::dot, .type = c.type, .operands = {a.id, b.id, c.id}});
}

std::optional<double> Builder::known(Value value) const {
  const Instruction* instruction = &kernel_.instructions[value.id];
  if (instruction->opcode == Opcode::splat) instruction = &kernel_.instructions[instruction->operands[0]];
  if (instruction->opcode != Opcode::constant) return std::nullopt;
  return is_float(value.dtype()) ? std::bit_cast<double>(instruction->immediate)
                                 : static_cast<double>(instruction->immediate);
}

void Builder::fault(int check, Value index) {
  append({.opcode = Opcode::fault, .operands = {index.id}, .immediate = check});
}

Variable Builder::variable(Value initial) {
  const Variable variable{this, static_cast<int>(kernel_.variables.size()), initial.type};
  kernel_.variables.push_back(initial.type);
  variable.set(initial);
  return variable;
}

Block Builder::scoped(bool conditional, const Body& body) {
  scopes_.push_back({.conditional = conditional});
  if (body) body();
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Key& key : scope.keys) known_.erase(key);
  return std::move(scope.block);
}

void Builder::loop(Value begin, Value end, const Dim& extent, const LoopBody& body, bool unrolled) {
  const Value counter{this, static_cast<Id>(kernel_.instructions.size()), {DType::i64, 1}};
  kernel_.instructions.push_back({.opcode = Opcode::loop,
                                  .type = counter.type,
                                  .operands = {begin.id, end.id},
                                  .immediate = unrolled ? 1 : 0});
  depths_.push_back(static_cast<int>(scopes_.size()));
  Block block = scoped(false, [&] { body(as_index(counter, extent)); });
  kernel_.instructions[counter.id].body = std::move(block);
  scopes_.back().block.push_back(counter.id);
}

void Builder::for_tasks(const Dim& count, const LoopBody& body) {
  task_count_ = count;
  if (count == 0) return;
  loop(operation(Opcode::task_begin, DType::i64, {}), operation(Opcode::task_end, DType::i64, {}), count,
       body);
}

void Builder::for_each(const Dim& count, const LoopBody& body) {
  if (count == 1) {
    body(0);
  } else if (count.bounds().high > 0) {
    const Value begin = index(0);
    loop(begin, index(count), count, body);
  }
}

void Builder::branch(Value condition, const Body& body, const Body& otherwise) {
  Instruction instruction{.opcode = Opcode::branch, .operands = {condition.id}};
  instruction.body = scoped(true, body);
  instruction.otherwise = scoped(true, otherwise);
  append(std::move(instruction));
}

void Builder::if_less(const Dim& a, const Dim& b, const Body& body, const Body& otherwise) {
  if (provably_at_most(a + 1, b)) {
    body();
  } else if (!provably_at_most(b, a)) {
    branch(operation(Opcode::less, DType::boolean, {index(a), index(b)}), body, otherwise);
  } else if (otherwise) {
    otherwise();
  }
}

void Builder::for_blocks(const Dim& count, int threads,
                         const std::function<void(const Dim&, const Dim&)>& body) {
  task_count_ = count;
  kernel_.threads = threads;
  if (count == 0) return;
  const Dim block = as_index(operation(Opcode::task_begin, DType::i64, {}), count);
  body(block, as_index(operation(Opcode::thread_index, DType::i64, {}), threads));
}

Buffer Builder::shared(DType dtype, std::int64_t count) {
  kernel_.buffers.push_back({.dtype = dtype, .argument = BufferInfo::in_shared, .shared_elements = count});
  return {static_cast<int>(kernel_.buffers.size()) - 1, dtype};
}

void Builder::barrier() { append({.opcode = Opcode::barrier}); }

Value Builder::exchange(Value value, int mask) {
  return append(
      {.opcode = Opcode::exchange, .type = value.type, .operands = {splat(value, 1).id}, .immediate = mask});
}

Value Builder::mma(MmaKind kind, Value a, Value b, Value c) {
  if (a.type != Type{DType::u32, 4} || b.type != Type{DType::u32, 2} || c.type != Type{DType::f32, 4}) {
    fail(ErrorCode::internal, "kernel IR: an mma takes u32x4, u32x2 and f32x4");
  }
  return append({.opcode = Opcode::mma,
                 .type = c.type,
                 .operands = {a.id, b.id, c.id},
                 .immediate = static_cast<int>(kind)});
}

void Builder::for_each_unrolled(std::int64_t count, const LoopBody& body) {
  if (count <= 1) return for_each(count, body);
  const Value begin = index(0);
  loop(begin, index(count), count, body, true);
}

}  // namespace sinter::kernel
