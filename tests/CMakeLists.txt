find_package(doctest REQUIRED)

# A suite that cannot run here prints why and exits with this status, which CTest counts as skipped.
set(SINTER_SKIP_STATUS 77)

# sinter_suite(name SOURCES files... LINK libraries...) builds bin/test_<name>.
function(sinter_suite name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  sinter_program(test_${name} SOURCES ${arg_SOURCES} LINK sinter::test_main ${arg_LINK})
  sinter_unoptimised(test_${name})
endfunction()

# sinter_run_suite(name suite arguments...) is a test that runs bin/test_<suite> from the top of the source tree.
function(sinter_run_suite name suite)
  add_test(NAME ${name} COMMAND test_${suite} ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE ${SINTER_SKIP_STATUS}
                                          REQUIRED_FILES $<TARGET_FILE:test_${suite}>)
endfunction()

# sinter_test(name SOURCES files... LINK libraries...) builds a suite and runs it.
function(sinter_test name)
  sinter_suite(${name} ${ARGN})
  sinter_run_suite(${name} ${name})
endfunction()

# sinter_skipped_test(name reason) stands in for a test that this configuration cannot build.
function(sinter_skipped_test name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${name}: ${reason}' && exit ${SINTER_SKIP_STATUS}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE ${SINTER_SKIP_STATUS})
endfunction()

# sinter_use_simulator(test program) makes a test's driver, NVRTC and cuBLAS the simulator, which building the
# program then builds too.
function(sinter_use_simulator test program)
  add_dependencies(${program} sinter_simulator)
  set(library ${PROJECT_BINARY_DIR}/lib/libsinter_simulator.so)
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT SINTER_CUDA_DRIVER=${library} SINTER_NVRTC=${library}
                                                         SINTER_CUBLAS=${library})
  set_property(TEST ${test} APPEND PROPERTY LABELS cuda)
endfunction()

# sinter_cuda_test(name suite arguments...) runs a suite with CUDA as its target, on the simulator.
function(sinter_cuda_test name suite)
  if(NOT SINTER_WITH_CUDA)
    sinter_skipped_test(${name} "it needs the CUDA back end")
    return()
  endif()
  sinter_run_suite(${name} ${suite} ${ARGN})
  sinter_use_simulator(${name} test_${suite})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT SINTER_TEST_TARGET=cuda)
endfunction()

add_subdirectory(support)
if(SINTER_WITH_CUDA)
  add_subdirectory(simulator)
else()
  sinter_skipped_test(simulator "it needs the CUDA back end")
endif()
add_subdirectory(graph)
add_subdirectory(modules)
add_subdirectory(passes)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(tools)
add_subdirectory(artifact)
add_subdirectory(fuzz)
add_subdirectory(page)
add_subdirectory(conformance)
add_subdirectory(models)
add_subdirectory(zoo)
add_subdirectory(docs)
add_subdirectory(package)
add_subdirectory(compiled)
