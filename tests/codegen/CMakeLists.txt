if(SINTER_WITH_LLVM)
  sinter_test(math SOURCES math_test.cpp LINK sinter::codegen)
  # It checks millions of values.
  target_compile_options(test_math PRIVATE -O2)
endif()
