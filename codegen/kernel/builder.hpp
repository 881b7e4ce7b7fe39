// Builds kernel IR, so that an emitter reads like the loop nest that it makes.
#pragma once

#include <map>
#include <tuple>

#include "sinter/codegen/kernel/ir.hpp"
#include "sinter/graph/types/dim.hpp"

namespace sinter::kernel {

class Builder;

// An instruction's result. It may be used in the scope that made it and in those within. Arithmetic on it is
// in arithmetic.hpp.
struct Value {
  Builder* builder = nullptr;
  Id id = 0;
  Type type;

  DType dtype() const { return type.dtype; }
  int lanes() const { return type.lanes; }
};

// A mutable scalar or vector: how a value leaves a loop or a branch.
struct Variable {
  Builder* builder = nullptr;
  int number = 0;
  Type type;

  Value get() const;
  void set(Value value) const;
};

struct Buffer {
  int number = 0;
  DType dtype = DType::f32;
};

// The lanes that code is computing. Code runs only when at least one is active, so an access that is the same
// for all lanes needs no mask.
struct Lanes {
  int count = 1;
  std::optional<Value> mask;
};

// Indices are Dims, over the run's symbols and the kernel's own counters, so they simplify before any code is
// made for them. A pure instruction is made once, in the outermost loop that has its operands.
class Builder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Dim&)>;

  // `symbols` are in the order in which the kernel receives them.
  explicit Builder(std::span<const Dim> symbols);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Kernel finish() &&;

  // Whether kernels may use `from_f16` and `to_f16`.
  bool converts_f16() const { return converts_f16_; }
  void set_converts_f16(bool converts) { converts_f16_ = converts; }

  Buffer argument(DType dtype);
  // `count` elements of scratch, aligned for any vector: the thread's own on a CPU, and the whole launch's on
  // a GPU. `count` may mention only the run's symbols.
  Buffer scratch(DType dtype, const Dim& count);
  const Dim& scratch_bytes() const { return scratch_bytes_; }

  // A scalar of any dtype. An integer one must hold `value`.
  Value constant(DType dtype, double value);
  Value integer(DType dtype, std::int64_t value);
  Value splat(Value value, int lanes);
  // Scalar operands are splatted to the lanes of the others.
  Value operation(Opcode opcode, DType result, std::vector<Value> operands, std::int64_t immediate = 0);
  Value shuffle(Value a, Value b, std::vector<int> pattern);
  Value join(std::span<const Value> scalars);
  Value any(Value condition);
  Value dot(Value a, Value b, Value c);
  // The number that `value` is known to hold in every lane.
  std::optional<double> known(Value value) const;

  // The i64 value of an index.
  Value index(const Dim& expression);
  // An index for an i64 that is known to lie in `0 <= value < extent` in every active lane.
  Dim as_index(Value value, const Dim& extent);
  // The same for an expression. Its parts stay hidden from the simplifier until an address is formed.
  Dim bounded(const Dim& expression, const Dim& extent);
  // The index that is 0, 1, ... across `lanes` lanes.
  Dim lane(int lanes);

  // An offset that is the same in all lanes loads a scalar.
  Value load(Buffer buffer, const Dim& offset, const Lanes& lanes = {});
  void store(Buffer buffer, const Dim& offset, Value value, const Lanes& lanes = {});
  void prefetch(Buffer buffer, const Dim& offset);
  void fault(int check, Value index);
  Variable variable(Value initial);

  // The kernel's outermost loop, over its share of `count` tasks.
  void for_tasks(const Dim& count, const LoopBody& body);
  const Dim& task_count() const { return task_count_; }
  void for_each(const Dim& count, const LoopBody& body);
  void branch(Value condition, const Body& body, const Body& otherwise = {});
  // Branches on `a < b`, unless the answer is already known.
  void if_less(const Dim& a, const Dim& b, const Body& body, const Body& otherwise = {});

  // For a GPU. These stand in for `for_tasks`: one block of `threads` threads runs each task. Every thread of
  // a block must reach each barrier, and every thread of a warp each exchange and mma.
  void for_blocks(const Dim& count, int threads,
                  const std::function<void(const Dim& block, const Dim& thread)>& body);
  bool is_for_gpu() const { return kernel_.threads > 1; }
  // A vector access to it must be aligned to its own size.
  Buffer shared(DType dtype, std::int64_t count);
  void barrier();
  Value exchange(Value value, int mask);
  Value mma(MmaKind kind, Value a, Value b, Value c);
  // A loop that the GPU's compiler unrolls, where all others are kept as loops.
  void for_each_unrolled(std::int64_t count, const LoopBody& body);

 private:
  friend struct Variable;
  using Key = std::tuple<Opcode, DType, int, std::vector<Id>, std::int64_t, std::vector<int>>;

  struct Scope {
    Block block;
    std::vector<Key> keys;     // of the pure instructions in `block`
    bool conditional = false;  // work is not moved out of it
  };

  struct Address {
    Value offset;  // of the first of consecutive elements, or of each lane's
    int lanes;     // 1 where all lanes agree
  };

  Value append(Instruction instruction);
  Value place(Instruction instruction, int depth);
  Block scoped(bool conditional, const Body& body);
  void loop(Value begin, Value end, const Dim& extent, const LoopBody& body, bool unrolled = false);
  int depth_of(Value value) const { return depths_[value.id]; }

  Dim fresh_counter(const Dim& extent);
  Value evaluate(const Dim::Atom& atom);
  Address address(const Dim& offset, int lanes);

  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::vector<int> depths_;  // of each instruction's scope
  std::map<Key, Id> known_;
  std::map<std::string, Value, std::less<>> index_values_;
  std::map<std::string, Dim, std::less<>> definitions_;
  std::map<int, Dim> lanes_;
  bool converts_f16_ = false;
  int arguments_ = 0;
  int counters_ = 0;
  Dim scratch_bytes_;
  Dim task_count_;
};

}  // namespace sinter::kernel
