#include "sinter/codegen/cpu/llvm/dot.hpp"

#include <llvm/IR/IntrinsicsX86.h>

namespace sinter::cpu {
namespace {

namespace id = llvm::Intrinsic;

int lanes_of(const llvm::Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

// Releases of LLVM differ in the element types that these intrinsics take.
llvm::Value* call(llvm::IRBuilder<>& ir, id::ID intrinsic, std::vector<llvm::Value*> operands) {
  const llvm::FunctionType* type = id::getType(ir.getContext(), intrinsic);
  for (unsigned i = 0; i < operands.size(); ++i)
    operands[i] = ir.CreateBitCast(operands[i], type->getParamType(i));
  return ir.CreateIntrinsic(intrinsic, {}, operands);
}

// Null if there is no such instruction.
llvm::Value* by_instruction(llvm::IRBuilder<>& ir, const Machine& processor, llvm::Value* a, llvm::Value* b,
                            llvm::Value* sums) {
  const int lanes = lanes_of(sums);
  if (lanes > processor.lanes()) return nullptr;
  const auto words = [&] { return ir.CreateVectorSplat(lanes, ir.CreateBitCast(a, ir.getInt32Ty())); };
  if (sums->getType()->isFPOrFPVectorTy()) {
    if (!processor.has_bf16_dot || lanes != 16) return nullptr;
    return call(ir, id::x86_avx512bf16_dpbf16ps_512, {sums, words(), b});
  }
  if (lanes_of(a) == 4) {
    if (!processor.has_byte_dot || lanes < 8) return nullptr;
    return call(ir, lanes == 16 ? id::x86_avx512_vpdpbusd_512 : id::x86_avx512_vpdpbusd_256,
                {sums, words(), b});
  }
  if (!processor.has_i16_dot) return nullptr;
  const id::ID narrow = lanes == 8 ? id::x86_avx2_pmadd_wd : id::x86_sse2_pmadd_wd;
  return ir.CreateAdd(sums, call(ir, lanes == 16 ? id::x86_avx512_pmaddw_d_512 : narrow, {words(), b}));
}

llvm::Value* by_parts(llvm::IRBuilder<>& ir, llvm::Value* a, llvm::Value* b, llvm::Value* sums) {
  llvm::Type* type = sums->getType();
  llvm::Type* integers = type->getWithNewType(ir.getInt32Ty());
  const auto from_bf16 = [&](llvm::Value* bits) {
    return ir.CreateBitCast(ir.CreateShl(ir.CreateZExt(bits, integers), 16), type);
  };
  const int parts = lanes_of(a);
  for (int part = 0; part < parts; ++part) {
    std::vector<int> pattern(lanes_of(sums), part);
    llvm::Value* left = ir.CreateShuffleVector(a, pattern);
    for (int lane = 0; lane < lanes_of(sums); ++lane) pattern[lane] += lane * parts;
    llvm::Value* right = ir.CreateShuffleVector(b, pattern);
    if (type->isFPOrFPVectorTy()) {
      sums = ir.CreateFAdd(sums, ir.CreateFMul(from_bf16(left), from_bf16(right)));
    } else {
      sums = ir.CreateAdd(sums,
                          ir.CreateMul(ir.CreateIntCast(left, type, parts == 2), ir.CreateSExt(right, type)));
    }
  }
  return sums;
}

}  // namespace

llvm::Value* emit_dot(llvm::IRBuilder<>& ir, const Machine& processor, llvm::Value* a, llvm::Value* b,
                      llvm::Value* sums) {
  llvm::Value* result = by_instruction(ir, processor, a, b, sums);
  return result != nullptr ? result : by_parts(ir, a, b, sums);
}

}  // namespace sinter::cpu
