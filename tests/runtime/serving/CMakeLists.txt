add_compile_definitions(SINTER_SKIP_STATUS=${SINTER_SKIP_STATUS})

if(NOT SINTER_WITH_LLVM)
  # On artifacts from another build, which spares ThreadSanitizer's build the compiler.
  sinter_test(concurrency SOURCES concurrency_test.cpp loaded_model.cpp LINK sinter_runtime)
  sinter_skipped_test(serving "it needs the CPU back end")
  sinter_skipped_test(c_api "it needs the CPU back end")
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

sinter_program(write_served_models SOURCES write_models.cpp LINK sinter_test_served_model)
sinter_unoptimised(write_served_models)
add_test(NAME served_models COMMAND write_served_models ${CMAKE_CURRENT_BINARY_DIR}/models)
set_tests_properties(served_models PROPERTIES FIXTURES_SETUP served_models)

add_executable(test_c_api c_api_test.c)
sinter_configure(test_c_api)
set_target_properties(test_c_api PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(test_c_api SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(test_c_api PRIVATE sinter::runtime)
add_test(NAME c_api COMMAND test_c_api ${CMAKE_CURRENT_BINARY_DIR}/models/lookup.sinter)
set_tests_properties(c_api PROPERTIES FIXTURES_REQUIRED served_models)
