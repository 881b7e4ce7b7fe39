if(NOT SINTER_WITH_LLVM AND NOT SINTER_WITH_CUDA)
  sinter_skipped_test(artifact "it needs a back end")
  return()
endif()

sinter_suite(artifact SOURCES bad_files_test.cpp cache_test.cpp cli_test.cpp round_trip_test.cpp variants_test.cpp
             LINK sinter::test_workspace sinter::test_ways sinter::test_graphs)
add_dependencies(test_artifact sinter)
if(SINTER_WITH_LLVM)
  sinter_run_suite(artifact artifact --test-case-exclude=CUDA:*)
else()
  sinter_skipped_test(artifact "it needs the CPU back end")
endif()
sinter_cuda_test(artifact_cuda artifact --test-case=CUDA:*,each?target:*)
