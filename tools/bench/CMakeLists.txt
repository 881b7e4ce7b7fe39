sinter_program(sinter_limits SOURCES limits.cpp ../../codegen/inspect/diagnose/limits.cpp LINK sinter::types fmt::fmt Threads::Threads)
# The limits are the machine's, so they must not depend on the build type.
sinter_optimised(sinter_limits)

sinter_program(sinter_copy_tensors SOURCES copy_tensors.cpp LINK sinter::modules)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
sinter_program(sinter_train
  SOURCES train/main.cpp train/trainer.cpp
  LINK sinter::codegen sinter::modules CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 takes several times as long to compile when optimised, and nothing in this file is timed but a call.
set_source_files_properties(train/main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS SINTER_VERSION="${PROJECT_VERSION}")

sinter_program(sinter_decode SOURCES decode.cpp LINK sinter::codegen sinter::modules CLI11::CLI11)
sinter_unoptimised(sinter_decode)

sinter_program(sinter_first_result SOURCES first_result.cpp LINK sinter_runtime)

find_path(SINTER_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(SINTER_ONNXRUNTIME_INCLUDE_DIR)
  sinter_program(sinter_requests SOURCES requests.cpp LINK sinter::runtime fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(sinter_requests SYSTEM PRIVATE ${SINTER_ONNXRUNTIME_INCLUDE_DIR})
  sinter_optimised(sinter_requests)
endif()
