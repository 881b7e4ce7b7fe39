#include "sinter/codegen/cpu/llvm/emit.hpp"

#include <bit>
#include <map>

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "sinter/codegen/cpu/llvm/dot.hpp"
#include "sinter/graph/types/error.hpp"
#include "sinter/runtime/kernel_abi.hpp"

namespace sinter::cpu {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using llvm::CmpInst;
using LlvmOp = llvm::Instruction;

// KernelFunction's parameters.
enum Parameter { buffers_parameter, symbols_parameter, begin_parameter, end_parameter, workspace_parameter };

// One of three spellings, by the kind of number.
template <typename T>
T by_kind(DType dtype, T on_floats, T on_signed, T on_unsigned) {
  if (is_float(dtype)) return on_floats;
  return is_signed_integer(dtype) ? on_signed : on_unsigned;
}

Error gpu_only() { return {ErrorCode::internal, "a CPU kernel holds an instruction for a GPU"}; }

class Emitter {
 public:
  Emitter(const kernel::Kernel& kernel, llvm::Function& function, const Machine& processor)
      : kernel_(kernel),
        function_(function),
        processor_(processor),
        ir_(new_block("entry")),
        values_(kernel.instructions.size()),
        depths_(values_.size()) {}

  // Variables start as stack slots and are then promoted to registers. That is the only pass that the IR
  // needs: the kernel builder has already shared and hoisted what it could.
  void emit() {
    for (const kernel::Type type : kernel_.variables) variables_.push_back(ir_.CreateAlloca(type_of(type)));
    for (const kernel::BufferInfo& buffer : kernel_.buffers) {
      const bool in_scratch = buffer.argument == kernel::BufferInfo::in_scratch;
      bases_.push_back(ir_.CreateLoad(
          ir_.getPtrTy(), in_scratch ? workspace_field(offsetof(Workspace, scratch))
                                     : entry_of(function_.getArg(buffers_parameter), buffer.argument)));
    }
    emit(kernel_.body);
    ir_.CreateRetVoid();
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables_, dominators);
  }

 private:
  struct OpenLoop {
    llvm::BasicBlock* before;
    std::map<std::pair<std::int64_t, kernel::Id>, llvm::Value*>
        pointers;  // formed there, by buffer and offset
  };

  llvm::BasicBlock* new_block(const char* name) const {
    return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
  }

  llvm::Type* type_of(kernel::Type type) {
    llvm::Type* element = ir_.getIntNTy(type.dtype == DType::boolean ? 1 : 8 * size_of(type.dtype));
    if (is_float(type.dtype)) element = type.dtype == DType::f32 ? ir_.getFloatTy() : ir_.getDoubleTy();
    return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
  }

  llvm::Type* f16_like(const llvm::Value* value) { return value->getType()->getWithNewType(ir_.getHalfTy()); }

  // In an array of 8-byte entries.
  llvm::Value* entry_of(llvm::Value* array, std::int64_t index) {
    return ir_.CreateConstGEP1_64(ir_.getInt64Ty(), array, index);
  }

  llvm::Value* workspace_field(std::size_t offset) {
    return ir_.CreateConstGEP1_64(ir_.getInt8Ty(), function_.getArg(workspace_parameter), offset);
  }

  llvm::Value* operand(const Instruction& instruction, std::size_t index) const {
    return values_[instruction.operands[index]];
  }
  kernel::Type operand_type(const Instruction& instruction, std::size_t index) const {
    return kernel_.instructions[instruction.operands[index]].type;
  }

  void emit(const kernel::Block& block) {
    for (const kernel::Id id : block) {
      const Instruction& instruction = kernel_.instructions[id];
      depths_[id] = loops_.size() + (instruction.opcode == Opcode::loop ? 1 : 0);
      if (instruction.opcode == Opcode::loop) {
        emit_loop(id, instruction);
      } else {
        values_[id] = is_pure(instruction.opcode) ? emit_pure(instruction) : emit_effect(instruction);
      }
    }
  }

  // Tested at the bottom, so that an iteration takes one branch.
  void emit_loop(kernel::Id id, const Instruction& loop) {
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* body = new_block("loop");
    llvm::BasicBlock* after = new_block("done");
    llvm::Value* runs = ir_.CreateICmpSLT(operand(loop, 0), operand(loop, 1));
    if (runs == ir_.getTrue()) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(runs, body, after);
    }
    ir_.SetInsertPoint(body);
    llvm::PHINode* counter = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    values_[id] = counter;
    loops_.push_back({before});
    emit(loop.body);
    loops_.pop_back();
    llvm::Value* next = ir_.CreateNSWAdd(counter, ir_.getInt64(1));
    counter->addIncoming(operand(loop, 0), before);
    counter->addIncoming(next, ir_.GetInsertBlock());
    ir_.CreateCondBr(ir_.CreateICmpNE(next, operand(loop, 1)), body, after);
    continue_at(after);
  }

  void emit_branch(const Instruction& branch) {
    llvm::BasicBlock* then = new_block("then");
    llvm::BasicBlock* otherwise = new_block("else");
    llvm::BasicBlock* after = new_block("join");
    ir_.CreateCondBr(operand(branch, 0), then, otherwise);
    for (const auto& [start, block] :
         {std::pair(then, &branch.body), std::pair(otherwise, &branch.otherwise)}) {
      continue_at(start);
      emit(*block);
      ir_.CreateBr(after);
    }
    continue_at(after);
  }

  // Keeps the blocks in the order of the source, for whoever reads the listing.
  void continue_at(llvm::BasicBlock* block) {
    block->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(block);
  }

  llvm::Value* emit_constant(const Instruction& constant) {
    llvm::Type* type = type_of(constant.type);
    if (is_float(constant.type.dtype))
      return llvm::ConstantFP::get(type, std::bit_cast<double>(constant.immediate));
    return llvm::ConstantInt::get(
        type, llvm::APInt(64, constant.immediate).zextOrTrunc(type->getIntegerBitWidth()));
  }

  llvm::Value* emit_lane_index(int lanes) {
    std::vector<llvm::Constant*> indices;
    indices.reserve(lanes);
    for (int lane = 0; lane < lanes; ++lane) indices.push_back(ir_.getInt64(lane));
    return llvm::ConstantVector::get(indices);
  }

  llvm::Value* emit_convert(const Instruction& instruction) {
    const DType from = operand_type(instruction, 0).dtype;
    const DType to = instruction.type.dtype;
    llvm::Type* type = type_of(instruction.type);
    llvm::Value* value = operand(instruction, 0);
    llvm::Value* result = ir_.CreateCast(
        llvm::CastInst::getCastOpcode(value, is_signed_integer(from), type, is_signed_integer(to)), value,
        type);
    // LLVM makes poison of a float that the integer cannot hold.
    return is_float(from) && !is_float(to) ? ir_.CreateFreeze(result) : result;
  }

  // LLVM 19 may clear lanes of a quotient by clearing those of its operands, which gives 0 / 0. The fence
  // stops that, and becomes no instruction.
  llvm::Value* fenced(llvm::Value* quotient) {
    llvm::Type* type = quotient->getType();
    return type->isVectorTy() && type->isFPOrFPVectorTy() ? ir_.CreateArithmeticFence(quotient, type)
                                                          : quotient;
  }

  llvm::Value* emit_pure(const Instruction& in) {
    const auto at = [&](std::size_t index) { return operand(in, index); };
    const DType dtype = in.operands.empty() ? in.type.dtype : operand_type(in, 0).dtype;
    const auto intrinsic = [&](llvm::Intrinsic::ID id) { return ir_.CreateUnaryIntrinsic(id, at(0)); };
    const auto binary = [&](LlvmOp::BinaryOps on_floats, LlvmOp::BinaryOps on_signed,
                            LlvmOp::BinaryOps on_unsigned) {
      return ir_.CreateBinOp(by_kind(dtype, on_floats, on_signed, on_unsigned), at(0), at(1));
    };
    const auto compare = [&](CmpInst::Predicate on_floats, CmpInst::Predicate on_signed,
                             CmpInst::Predicate on_unsigned) {
      return ir_.CreateCmp(by_kind(dtype, on_floats, on_signed, on_unsigned), at(0), at(1));
    };
    switch (in.opcode) {
      case Opcode::constant: return emit_constant(in);
      case Opcode::symbol:
        return ir_.CreateLoad(ir_.getInt64Ty(), entry_of(function_.getArg(symbols_parameter), in.immediate));
      case Opcode::task_begin: return function_.getArg(begin_parameter);
      case Opcode::task_end: return function_.getArg(end_parameter);
      case Opcode::lane_index: return emit_lane_index(in.type.lanes);
      case Opcode::splat: return ir_.CreateVectorSplat(in.type.lanes, at(0));
      case Opcode::neg: return is_float(dtype) ? ir_.CreateFNeg(at(0)) : ir_.CreateNeg(at(0));
      case Opcode::abs: return intrinsic(llvm::Intrinsic::fabs);
      case Opcode::sqrt: return intrinsic(llvm::Intrinsic::sqrt);
      case Opcode::floor: return intrinsic(llvm::Intrinsic::floor);
      case Opcode::ceil: return intrinsic(llvm::Intrinsic::ceil);
      case Opcode::round: return intrinsic(llvm::Intrinsic::roundeven);
      case Opcode::add: return binary(LlvmOp::FAdd, LlvmOp::Add, LlvmOp::Add);
      case Opcode::sub: return binary(LlvmOp::FSub, LlvmOp::Sub, LlvmOp::Sub);
      case Opcode::mul: return binary(LlvmOp::FMul, LlvmOp::Mul, LlvmOp::Mul);
      case Opcode::div: return fenced(binary(LlvmOp::FDiv, LlvmOp::SDiv, LlvmOp::UDiv));
      case Opcode::rem: return binary(LlvmOp::FRem, LlvmOp::SRem, LlvmOp::URem);
      case Opcode::fma:
        if (!processor_.has_fma) return ir_.CreateFAdd(ir_.CreateFMul(at(0), at(1)), at(2));
        return ir_.CreateIntrinsic(llvm::Intrinsic::fma, {at(0)->getType()}, {at(0), at(1), at(2)});
      case Opcode::dot: return emit_dot(ir_, processor_, at(0), at(1), at(2));
      case Opcode::bit_and: return ir_.CreateAnd(at(0), at(1));
      case Opcode::bit_or: return ir_.CreateOr(at(0), at(1));
      case Opcode::bit_xor: return ir_.CreateXor(at(0), at(1));
      case Opcode::shift_left: return ir_.CreateShl(at(0), at(1));
      case Opcode::shift_right: return binary(LlvmOp::LShr, LlvmOp::AShr, LlvmOp::LShr);
      case Opcode::equal: return compare(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
      case Opcode::not_equal: return compare(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
      case Opcode::less: return compare(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
      case Opcode::less_equal: return compare(CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
      case Opcode::select: return ir_.CreateSelect(at(0), at(1), at(2));
      case Opcode::convert: return emit_convert(in);
      case Opcode::from_f16:
        return ir_.CreateFPExt(ir_.CreateBitCast(at(0), f16_like(at(0))), type_of(in.type));
      case Opcode::to_f16:
        return ir_.CreateBitCast(ir_.CreateFPTrunc(at(0), f16_like(at(0))), type_of(in.type));
      case Opcode::bitcast: return ir_.CreateBitCast(at(0), type_of(in.type));
      case Opcode::shuffle:
        if (in.pattern.size() > 1) return ir_.CreateShuffleVector(at(0), at(1), in.pattern);
        return ir_.CreateExtractElement(at(in.pattern[0] / operand_type(in, 0).lanes),
                                        in.pattern[0] % operand_type(in, 0).lanes);
      case Opcode::any: return ir_.CreateOrReduce(at(0));
      default: throw gpu_only();
    }
  }

  llvm::Value* element_of(std::int64_t buffer, llvm::Value* start, kernel::Id offset) {
    return ir_.CreateGEP(type_of({kernel_.buffers[buffer].dtype, 1}), start, values_[offset]);
  }

  llvm::Value* start_of(std::int64_t buffer) {
    const kernel::BufferInfo& info = kernel_.buffers[buffer];
    if (info.argument != kernel::BufferInfo::in_scratch) return bases_[buffer];
    return ir_.CreateGEP(ir_.getInt8Ty(), bases_[buffer], values_[info.scratch_offset]);
  }

  bool is_invariant(kernel::Id id) const { return depths_[id] < loops_.size(); }

  // An offset is a sum whose outer terms come first. The pointer that those give is formed ahead of the loop,
  // which leaves a register, an index and a displacement: one instruction's operand.
  llvm::Value* pointer_to(std::int64_t buffer, kernel::Id offset) {
    const Instruction& sum = kernel_.instructions[offset];
    const bool is_sum = sum.opcode == Opcode::add && sum.type.lanes == 1;
    const bool has_displacement = is_sum && kernel_.instructions[sum.operands[1]].opcode == Opcode::constant;
    if (has_displacement || (is_sum && !is_invariant(offset)))
      return element_of(buffer, pointer_to(buffer, sum.operands[0]), sum.operands[1]);
    if (!is_invariant(offset) || !is_invariant(kernel_.buffers[buffer].scratch_offset))
      return element_of(buffer, start_of(buffer), offset);
    llvm::Value*& pointer = loops_.back().pointers[{buffer, offset}];
    if (pointer == nullptr) {
      const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
      ir_.SetInsertPoint(loops_.back().before->getTerminator());
      pointer = element_of(buffer, start_of(buffer), offset);
    }
    return pointer;
  }

  // One pointer, or a vector of them.
  llvm::Value* address(const Instruction& access) { return pointer_to(access.immediate, access.operands[0]); }

  // A caller's buffer may have any alignment.
  llvm::Value* emit_load(const Instruction& load) {
    llvm::Type* type = type_of(load.type);
    llvm::Value* pointer = address(load);
    llvm::Value* mask = load.operands.size() > 1 ? operand(load, 1) : nullptr;
    llvm::Value* zeros = llvm::Constant::getNullValue(type);
    if (pointer->getType()->isVectorTy())
      return ir_.CreateMaskedGather(type, pointer, llvm::Align(1), mask, zeros);
    if (mask != nullptr) return ir_.CreateMaskedLoad(type, pointer, llvm::Align(1), mask, zeros);
    return ir_.CreateAlignedLoad(type, pointer, llvm::Align(1));
  }

  llvm::Value* emit_store(const Instruction& store) {
    llvm::Value* pointer = address(store);
    llvm::Value* mask = store.operands.size() > 2 ? operand(store, 2) : nullptr;
    if (pointer->getType()->isVectorTy())
      return ir_.CreateMaskedScatter(operand(store, 1), pointer, llvm::Align(1), mask);
    if (mask != nullptr) return ir_.CreateMaskedStore(operand(store, 1), pointer, llvm::Align(1), mask);
    return ir_.CreateAlignedStore(operand(store, 1), pointer, llvm::Align(1));
  }

  llvm::Value* emit_call(const Instruction& call) {
    llvm::Type* type = type_of(call.type);
    const llvm::Align align(sizeof(double));
    const auto spill = [&](llvm::Value* value) {
      llvm::AllocaInst* slot = llvm::IRBuilder<>(&function_.getEntryBlock().front()).CreateAlloca(type);
      slot->setAlignment(align);
      ir_.CreateAlignedStore(value, slot, align);
      return slot;
    };
    llvm::Value* first = spill(operand(call, 0));
    llvm::Value* second = call.operands.size() > 1 ? spill(operand(call, 1)) : first;
    llvm::Value* table = ir_.CreateLoad(ir_.getPtrTy(), workspace_field(offsetof(Workspace, library)));
    auto* signature =
        llvm::FunctionType::get(ir_.getVoidTy(), {ir_.getPtrTy(), ir_.getPtrTy(), ir_.getInt64Ty()}, false);
    ir_.CreateCall(signature, ir_.CreateLoad(ir_.getPtrTy(), entry_of(table, call.immediate)),
                   {first, second, ir_.getInt64(call.type.lanes)});
    return ir_.CreateAlignedLoad(type, first, align);
  }

  llvm::Value* emit_effect(const Instruction& in) {
    switch (in.opcode) {
      case Opcode::load: return emit_load(in);
      case Opcode::store: return emit_store(in);
      case Opcode::prefetch:  // for reading, into the second level, of data
        return ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                                   {address(in), ir_.getInt32(0), ir_.getInt32(2), ir_.getInt32(1)});
      case Opcode::read: return ir_.CreateLoad(type_of(in.type), variables_[in.immediate]);
      case Opcode::write: return ir_.CreateStore(operand(in, 0), variables_[in.immediate]);
      case Opcode::call: return emit_call(in);
      case Opcode::fault:
        ir_.CreateStore(ir_.getInt64(in.immediate), workspace_field(offsetof(Workspace, failed_check)));
        return ir_.CreateStore(operand(in, 0), workspace_field(offsetof(Workspace, failed_index)));
      case Opcode::branch: emit_branch(in); return nullptr;
      default: throw gpu_only();
    }
  }

  const kernel::Kernel& kernel_;
  llvm::Function& function_;
  const Machine& processor_;
  llvm::IRBuilder<> ir_;
  std::vector<llvm::Value*> values_;
  std::vector<std::size_t> depths_;  // how many loops each instruction lies in
  std::vector<OpenLoop> loops_;
  std::vector<llvm::AllocaInst*> variables_;
  std::vector<llvm::Value*> bases_;
};

}  // namespace

llvm::Function* emit_function(const kernel::Kernel& kernel, const std::string& name, const Machine& processor,
                              llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  llvm::Type* integer = llvm::Type::getInt64Ty(context);
  auto* signature = llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                                            {pointer, pointer, integer, integer, pointer}, false);
  llvm::Function* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  Emitter(kernel, *function, processor).emit();
  return function;
}

}  // namespace sinter::cpu
