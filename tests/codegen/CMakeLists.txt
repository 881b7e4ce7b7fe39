sinter_test(lowering SOURCES lowering_test.cpp LINK sinter::codegen)
target_compile_definitions(test_lowering PRIVATE SINTER_WITH_LLVM=$<BOOL:${SINTER_WITH_LLVM}>)

sinter_test(inspect SOURCES decisions_test.cpp inspect_test.cpp origins_test.cpp
            LINK sinter::codegen sinter::test_graphs sinter::test_onnx)
target_compile_definitions(test_inspect PRIVATE SINTER_WITH_LLVM=$<BOOL:${SINTER_WITH_LLVM}>)

if(SINTER_WITH_LLVM)
  sinter_test(math SOURCES math_test.cpp LINK sinter::codegen)
  # It checks millions of values.
  sinter_optimised(test_math)
endif()

sinter_test(diagnose SOURCES non_finite_test.cpp wrong_passes_test.cpp LINK sinter::codegen sinter::test_support)
if(SINTER_WITH_LLVM)
  sinter_test(diagnose_kernels SOURCES kernel_names_test.cpp wrong_kernels_test.cpp LINK sinter::codegen sinter::test_support)
else()
  sinter_skipped_test(diagnose_kernels "it needs the CPU back end")
endif()
