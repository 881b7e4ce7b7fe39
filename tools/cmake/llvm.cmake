# Finds LLVM 19 or later, and sets SINTER_LLVM_LIBRARIES to the static libraries that the JIT needs.

# Debian and Ubuntu install each version under its own prefix, and an older one may be the default.
if(NOT LLVM_DIR)
  file(GLOB candidates /usr/lib/llvm-19/lib/cmake/llvm /usr/lib/llvm-[2-9][0-9]/lib/cmake/llvm)
  foreach(candidate IN LISTS candidates)
    if(NOT LLVM_DIR AND EXISTS ${candidate}/LLVMConfig.cmake)
      set(LLVM_DIR ${candidate} CACHE PATH "The folder that holds LLVMConfig.cmake" FORCE)
    endif()
  endforeach()
endif()
find_package(LLVM CONFIG)
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19)
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "The CPU back end needs LLVM 19 or later. Run tools/setup, set LLVM_DIR, "
                      "or configure with -DSINTER_WITH_LLVM=OFF.")
endif()

llvm_map_components_to_libnames(SINTER_LLVM_LIBRARIES orcjit nativecodegen)
