/* Multiplies two numbers by code that the host's own LLVM generates. Gives -1 if that fails. */
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>

int other_llvm_version(void) { return LLVM_VERSION_MAJOR; }

int multiply_by_other_llvm(int a, int b) {
  LLVMLinkInMCJIT();
  if (LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter()) return -1;

  LLVMModuleRef module = LLVMModuleCreateWithName("host");
  LLVMTypeRef parameters[] = {LLVMInt32Type(), LLVMInt32Type()};
  LLVMValueRef function =
      LLVMAddFunction(module, "multiply", LLVMFunctionType(LLVMInt32Type(), parameters, 2, 0));
  LLVMBuilderRef builder = LLVMCreateBuilder();
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlock(function, "entry"));
  LLVMBuildRet(builder,
               LLVMBuildMul(builder, LLVMGetParam(function, 0), LLVMGetParam(function, 1), "product"));
  LLVMDisposeBuilder(builder);

  LLVMExecutionEngineRef engine;
  char* error;
  if (LLVMCreateJITCompilerForModule(&engine, module, 2, &error)) return -1;
  const int product = ((int (*)(int, int))LLVMGetFunctionAddress(engine, "multiply"))(a, b);
  LLVMDisposeExecutionEngine(engine);
  return product;
}
