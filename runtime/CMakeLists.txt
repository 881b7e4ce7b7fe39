sinter_library(runtime
  SOURCES bound_state.cpp
    cpu_runner.cpp executable.cpp kernel_abi.cpp launcher.cpp runner.cpp thread_pool.cpp
  LINK sinter::types Threads::Threads)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(sinter_runtime SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_sources(sinter_runtime PRIVATE c_api.cpp cgroup.cpp context_pool.cpp dlpack.cpp)
include(artifact/artifact.cmake)

if(NOT SINTER_WITH_CUDA)
  target_sources(sinter_runtime PRIVATE cuda/absent.cpp)
  return()
endif()

target_sources(sinter_runtime PRIVATE
  cuda/cublas.cpp
  cuda/device.cpp
  cuda/driver.cpp
  cuda/fault_log.cpp
  cuda/gpu.cpp
  cuda/launches.cpp
  cuda/loaded_program.cpp
  cuda/resident_state.cpp
  cuda/runner.cpp
  cuda/shared_library.cpp)
target_link_libraries(sinter_runtime PRIVATE ${CMAKE_DL_LIBS})
