sinter_test(modules
  SOURCES fixtures.cpp files_test.cpp onnx_bad_input_test.cpp onnx_cache_test.cpp onnx_functions_test.cpp onnx_images_test.cpp onnx_layers_test.cpp
          onnx_operators_test.cpp onnx_shapes_test.cpp
  LINK sinter::modules sinter::test_onnx)

sinter_test(checkpoints
  SOURCES checkpoint_test.cpp fixtures.cpp safetensors_test.cpp
  LINK sinter::modules sinter::test_onnx)

sinter_library(test_nn_cases SOURCES nn_cases.cpp LINK sinter::modules sinter::test_main)
sinter_unoptimised(sinter_test_nn_cases)
sinter_test(nn SOURCES nn_layers_test.cpp nn_module_test.cpp LINK sinter::test_nn_cases)
if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
  sinter_suite(nn_compiled SOURCES nn_compiled_test.cpp LINK sinter::test_nn_cases sinter::test_ways)
endif()
if(SINTER_WITH_LLVM)
  sinter_run_suite(nn_compiled nn_compiled)
else()
  sinter_skipped_test(nn_compiled "it needs the CPU back end")
endif()
sinter_cuda_test(cuda_nn nn_compiled)

# nn_mismatches.cpp is built as it stands. With the macro, compiling it must give one error, which has the message.
add_library(nn_mismatches OBJECT nn_mismatches.cpp)
sinter_configure(nn_mismatches)
sinter_unoptimised(nn_mismatches)
function(sinter_mismatch_test macro message)
  string(TOLOWER nn_mismatch_${macro} name)
  add_test(NAME ${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${macro} -I${SINTER_INCLUDE_DIR}
                                ${CMAKE_CURRENT_SOURCE_DIR}/nn_mismatches.cpp)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: static assertion failed[^\n]*${message}"
                                          FAIL_REGULAR_EXPRESSION "error: .*error: " ENVIRONMENT LC_ALL=C)
endfunction()
sinter_mismatch_test(MATMUL "matmul: inner sizes differ")
sinter_mismatch_test(BATCHES "matmul: the leading sizes do not broadcast")
sinter_mismatch_test(SEQUENTIAL "Sequential: a layer's input size is not the output size of the layer before it")
sinter_mismatch_test(INPUT "module: the input's last size is not the module's input size")
sinter_mismatch_test(CONVERSION "Shaped: the tensor has another shape")
