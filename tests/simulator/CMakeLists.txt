# One library that stands in for libcuda, libnvrtc and libcublas.

set(prelude_files compiler/kernel_interface.hpp compiler/intrinsics.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude_files})
foreach(file ${prelude_files})
  file(READ ${file} text)
  string(APPEND prelude "${text}")
endforeach()
file(CONFIGURE OUTPUT host_prelude.cpp @ONLY CONTENT [[
namespace sinter::simulator {
extern const char* const host_prelude = R"prelude(@prelude@)prelude";
}
]])

add_library(sinter_simulator SHARED
  compiler/host_compiler.cpp compiler/nvrtc.cpp compiler/translate.cpp ${CMAKE_CURRENT_BINARY_DIR}/host_prelude.cpp
  device/fiber.cpp device/grid.cpp device/region.cpp device/tensor_core.cpp device/trap.cpp
  driver/contexts.cpp driver/cublas.cpp driver/launches.cpp driver/memory.cpp driver/streams.cpp)
sinter_configure(sinter_simulator)
# It multiplies large matrices.
set_source_files_properties(driver/cublas.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_target_properties(sinter_simulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(sinter_simulator SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(sinter_simulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Like the real driver, it has no sanitizers in it: they cannot follow its fibers. It keeps to its own copies of
# the standard library's templates for the same reason, and stays loaded for the sake of its state.
target_compile_options(sinter_simulator PRIVATE -fno-sanitize=all)
target_link_options(sinter_simulator PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
target_compile_definitions(sinter_simulator PRIVATE XXH_INLINE_ALL
  SINTER_HOST_COMPILER="${CMAKE_CXX_COMPILER}" SINTER_HOST_COMPILER_VERSION="${CMAKE_CXX_COMPILER_VERSION}"
  $<$<BOOL:${SINTER_HAS_GOLD}>:SINTER_HOST_LINKER="-fuse-ld=gold">)

sinter_test(simulator SOURCES simulator_test.cpp LINK sinter_simulator)
set_tests_properties(simulator PROPERTIES LABELS cuda)
