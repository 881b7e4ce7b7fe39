# Each suite runs once for each back end. SINTER_TEST_TARGET tells it which.
foreach(suite convolution edge_cases front_end kernels large lines ops random_graphs unusual)
  if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
    sinter_suite(compiled_${suite} SOURCES ${suite}_test.cpp LINK sinter::test_ways)
  endif()
  if(SINTER_WITH_LLVM)
    sinter_run_suite(compiled_${suite} compiled_${suite})
  else()
    sinter_skipped_test(compiled_${suite} "it needs the CPU back end")
  endif()
endforeach()

sinter_cuda_test(cuda_convolution compiled_convolution)
sinter_cuda_test(cuda_edge_cases compiled_edge_cases)
sinter_cuda_test(cuda_kernels compiled_kernels)
sinter_cuda_test(cuda_large compiled_large)
sinter_cuda_test(cuda_lines compiled_lines)
sinter_cuda_test(cuda_ops compiled_ops)
sinter_cuda_test(cuda_random_graphs compiled_random_graphs "--test-case=generated code*")
sinter_cuda_test(cuda_unusual compiled_unusual)

if(SINTER_WITH_CUDA)
  sinter_suite(cuda_matmul SOURCES cuda_matmul_test.cpp LINK sinter::test_ways)
endif()
sinter_cuda_test(cuda_matmul cuda_matmul)

if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
  target_sources(test_compiled_front_end PRIVATE einsum_test.cpp random_draws_test.cpp)
endif()
sinter_cuda_test(cuda_front_end compiled_front_end)

# Only the kernels for tensor cores differ from one GPU to another.
sinter_cuda_test(cuda_kernels_sm75 compiled_kernels "--test-case=*half precision")
set_property(TEST cuda_kernels_sm75 APPEND PROPERTY ENVIRONMENT SINTER_SIMULATOR_DEVICES=75)

set_property(TEST compiled_large cuda_large APPEND PROPERTY LABELS slow)
