# Finds LLVM 19 or later, and defines sinter_llvm: the static libraries that the JIT needs.

# A project that builds Sinter within itself may use another LLVM, so LLVM_DIR is then neither read nor cached.
set(SINTER_LLVM_DIR "" CACHE PATH "The folder that holds the LLVMConfig.cmake of the LLVM for Sinter")
if(SINTER_LLVM_DIR)
  set(LLVM_DIR ${SINTER_LLVM_DIR})
elseif(NOT LLVM_DIR OR NOT PROJECT_IS_TOP_LEVEL)
  # Debian and Ubuntu install each version under its own prefix, and an older one may be the default.
  file(GLOB candidates /usr/lib/llvm-19/lib/cmake/llvm/LLVMConfig.cmake
       /usr/lib/llvm-[2-9][0-9]/lib/cmake/llvm/LLVMConfig.cmake)
  if(candidates)
    list(GET candidates 0 oldest)
    cmake_path(GET oldest PARENT_PATH LLVM_DIR)
  endif()
endif()
find_package(LLVM CONFIG)
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19)
  if(PROJECT_IS_TOP_LEVEL)
    unset(LLVM_DIR CACHE)
  endif()
  message(FATAL_ERROR "The CPU back end needs LLVM 19 or later. Run tools/setup, set SINTER_LLVM_DIR, "
                      "or configure with -DSINTER_WITH_LLVM=OFF.")
endif()

llvm_map_components_to_libnames(llvm_libraries orcjit nativecodegen)
add_library(sinter_llvm INTERFACE)
target_link_libraries(sinter_llvm INTERFACE ${llvm_libraries})
