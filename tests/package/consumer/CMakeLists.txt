# A project that uses Sinter, installed or fetched from SINTER_URL, beside another LLVM. tools/package/check builds it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)
enable_testing()

if(SINTER_URL)
  include(FetchContent)
  FetchContent_Declare(sinter GIT_REPOSITORY ${SINTER_URL} GIT_TAG ${SINTER_COMMIT})
  FetchContent_MakeAvailable(sinter)
else()
  find_package(sinter 0.1 REQUIRED)
endif()
if(DEFINED LLVM_DIR)
  message(FATAL_ERROR "Sinter has left LLVM_DIR set to ${LLVM_DIR}")
endif()
find_package(LLVM 14.0 REQUIRED CONFIG HINTS /usr/lib/llvm-14/lib/cmake/llvm)

add_executable(two_llvms two_llvms.cpp other_llvm.c)
target_include_directories(two_llvms SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(two_llvms PRIVATE LLVM sinter::sinter)

add_executable(runtime_only runtime_only.cpp)
target_link_libraries(runtime_only PRIVATE sinter::runtime)
