cmake_minimum_required(VERSION 3.22)
project(sinter VERSION 0.1.0 DESCRIPTION "A lazy tensor graph compiler" LANGUAGES C CXX)

option(SINTER_WITH_LLVM "Build the CPU back end" ON)
option(SINTER_WITH_CUDA "Build the CUDA back end, which needs no toolkit" ON)
option(SINTER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_WERROR "Treat warnings as errors" OFF)
set(SINTER_SANITIZE "" CACHE STRING "Sanitizers to build with, as given to -fsanitize=")

include(tools/cmake/targets.cmake)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(graph)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(codegen)
add_subdirectory(modules)
add_subdirectory(tools/cli)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(tools/bench)
  add_subdirectory(examples)
endif()

if(SINTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(SINTER_SANITIZE AND PROJECT_IS_TOP_LEVEL)
  include(tools/cmake/sanitizers.cmake)
endif()
