sinter_test(thread_pool SOURCES thread_pool_test.cpp LINK sinter::runtime)
if(SINTER_WITH_LLVM)
  sinter_test(context SOURCES context_test.cpp LINK sinter::codegen)
endif()
