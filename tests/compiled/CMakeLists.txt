# Each suite runs once for each back end. SINTER_TEST_TARGET tells it which.
set(random_graphs_on_cuda "--test-case=generated code*")
foreach(suite convolution decoding edge_cases front_end gradients host kernels large lines ops optimisation precision
              random_graphs state unusual)
  if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
    sinter_suite(compiled_${suite} SOURCES ${suite}_test.cpp LINK sinter::test_ways)
  endif()
  if(SINTER_WITH_LLVM)
    sinter_run_suite(compiled_${suite} compiled_${suite})
  else()
    sinter_skipped_test(compiled_${suite} "it needs the CPU back end")
  endif()
  sinter_cuda_test(cuda_${suite} compiled_${suite} ${${suite}_on_cuda})
endforeach()
set_property(TEST compiled_large cuda_large APPEND PROPERTY LABELS slow)

if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
  target_sources(test_compiled_front_end PRIVATE einsum_test.cpp random_draws_test.cpp)
  target_link_libraries(test_compiled_decoding PRIVATE sinter::modules)
  target_link_libraries(test_compiled_optimisation PRIVATE sinter::modules)
  target_sources(test_compiled_random_graphs PRIVATE ../support/shrink.cpp)
  target_link_libraries(test_compiled_random_graphs PRIVATE sinter::test_graphs)
endif()

if(SINTER_WITH_LLVM)
  sinter_test(cpu_convolution SOURCES cpu_convolution_test.cpp LINK sinter::test_ways)
  sinter_test(cpu_scale SOURCES scale_test.cpp LINK sinter::test_ways)
else()
  sinter_skipped_test(cpu_convolution "it needs the CPU back end")
  sinter_skipped_test(cpu_scale "it needs the CPU back end")
endif()
set_property(TEST cpu_scale APPEND PROPERTY LABELS slow)

if(SINTER_WITH_CUDA)
  sinter_suite(cuda_matmul SOURCES cuda_matmul_test.cpp LINK sinter::test_ways)
endif()
sinter_cuda_test(cuda_matmul cuda_matmul)

# Only the kernels for tensor cores differ from one GPU to another.
sinter_cuda_test(cuda_kernels_sm75 compiled_kernels "--test-case=*half precision")
set_property(TEST cuda_kernels_sm75 APPEND PROPERTY ENVIRONMENT SINTER_SIMULATOR_DEVICES=75)

# These compile the most kernels. Started first, they do not leave one core working alone at the end.
set_tests_properties(compiled_kernels compiled_ops compiled_random_graphs cuda_kernels cuda_matmul cuda_ops
                     cuda_random_graphs PROPERTIES COST 1000)
