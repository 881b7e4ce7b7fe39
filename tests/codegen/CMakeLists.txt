sinter_test(lowering SOURCES lowering_test.cpp LINK sinter::codegen)
target_compile_definitions(test_lowering PRIVATE SINTER_WITH_LLVM=$<BOOL:${SINTER_WITH_LLVM}>)

if(SINTER_WITH_LLVM)
  sinter_test(math SOURCES math_test.cpp LINK sinter::codegen)
  # It checks millions of values.
  sinter_optimised(test_math)
endif()
