find_package(nlohmann_json REQUIRED)

sinter_library(test_workspace SOURCES workspace.cpp LINK sinter::modules sinter::test_main)
sinter_unoptimised(sinter_test_workspace)
string(COMPARE NOTEQUAL "${SINTER_SANITIZE}" "" sanitized)
target_compile_definitions(sinter_test_workspace PRIVATE SINTER_PROGRAM="$<TARGET_FILE:sinter>"
                                                         SINTER_SANITIZED=${sanitized}
                                                         SINTER_WITH_LLVM=$<BOOL:${SINTER_WITH_LLVM}>
                                                         SINTER_WITH_CUDA=$<BOOL:${SINTER_WITH_CUDA}>)

sinter_test(cli SOURCES bad_input_test.cpp commands_test.cpp real_files_test.cpp
            LINK sinter::test_workspace sinter::test_onnx)
target_compile_definitions(test_cli PRIVATE SINTER_VERSION="${PROJECT_VERSION}")
add_dependencies(test_cli sinter)

sinter_suite(cli_limits SOURCES limits_test.cpp LINK sinter::test_workspace sinter::test_onnx)
add_dependencies(test_cli_limits sinter)
sinter_run_suite(cli_limits cli_limits --test-case-exclude=millions*)
sinter_run_suite(cli_node_limits cli_limits --test-case=millions*)
set_tests_properties(cli_node_limits PROPERTIES LABELS slow)

sinter_suite(cli_dump SOURCES dump_test.cpp terminal_test.cpp walk_through_test.cpp
             LINK sinter::test_workspace sinter::test_onnx nlohmann_json::nlohmann_json)
add_dependencies(test_cli_dump sinter)
target_compile_definitions(test_cli_dump PRIVATE SINTER_SKIP_STATUS=${SINTER_SKIP_STATUS}
                                                 SINTER_WITH_LLVM=$<BOOL:${SINTER_WITH_LLVM}>)
sinter_run_suite(cli_dump cli_dump --test-case-exclude=Graphviz*,*walk-through*)
sinter_run_suite(cli_dot cli_dump --test-case=Graphviz*)
sinter_run_suite(cli_walk_through cli_dump --test-case=*walk-through*)

if(SINTER_WITH_LLVM)
  sinter_test(cli_generated_code SOURCES diagnosis_test.cpp generated_code_test.cpp
              LINK sinter::test_workspace nlohmann_json::nlohmann_json)
  add_dependencies(test_cli_generated_code sinter)

  sinter_suite(round_trip SOURCES round_trip_test.cpp LINK sinter::test_workspace sinter::test_onnx sinter::test_support)
  target_compile_definitions(test_round_trip PRIVATE SINTER_SKIP_STATUS=${SINTER_SKIP_STATUS})
  add_dependencies(test_round_trip sinter)
  sinter_run_suite(round_trip round_trip --test-case=small*)
  sinter_run_suite(round_trip_minilm round_trip --test-case=MiniLM)
  sinter_run_suite(round_trip_resnet18 round_trip --test-case=ResNet-18)
  set_tests_properties(round_trip_minilm round_trip_resnet18 PROPERTIES LABELS slow)
else()
  sinter_skipped_test(cli_generated_code "it needs the CPU back end")
  sinter_skipped_test(round_trip "it needs the CPU back end")
endif()

if(SINTER_WITH_CUDA)
  sinter_test(cli_cuda SOURCES cuda_test.cpp LINK sinter::test_workspace nlohmann_json::nlohmann_json)
  add_dependencies(test_cli_cuda sinter)
  sinter_use_simulator(cli_cuda test_cli_cuda)
  sinter_use_simulator(cli test_cli)
else()
  sinter_skipped_test(cli_cuda "SINTER_WITH_CUDA is off")
endif()
