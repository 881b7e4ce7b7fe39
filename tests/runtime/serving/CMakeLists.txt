if(NOT SINTER_WITH_LLVM)
  sinter_skipped_test(serving "it needs the CPU back end")
  return()
endif()

sinter_library(test_served_model SOURCES compiled_model.cpp LINK sinter_test_support sinter_codegen)
sinter_unoptimised(sinter_test_served_model)
sinter_test(concurrency SOURCES concurrency_test.cpp LINK sinter_test_served_model)

sinter_suite(serving SOURCES limits_test.cpp memory_test.cpp process_test.cpp
             LINK sinter_test_served_model sinter_modules)
sinter_run_suite(serving serving --test-suite-exclude=slow)
sinter_run_suite(serving_first_use serving "--test-case=the signal handlers*")
sinter_run_suite(serving_recompiles serving --test-suite=slow)
set_tests_properties(serving_recompiles PROPERTIES LABELS slow)
