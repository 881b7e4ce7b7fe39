# The two shared libraries that programs link, sinter::runtime and sinter::sinter. They are made of the static
# libraries' objects, so nothing is compiled twice.

include(${CMAKE_CURRENT_LIST_DIR}/headers.cmake)
set(sinter_package_dir ${PROJECT_BINARY_DIR}/package)

# Distributions ship fmt only as a shared library, which a program would have to bring along. This compiles its
# functions from its headers, into an archive that the libraries hide.
get_target_property(fmt_type fmt::fmt TYPE)
if(fmt_type STREQUAL "SHARED_LIBRARY" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  file(CONFIGURE OUTPUT ${sinter_package_dir}/fmt.cpp CONTENT "#include <fmt/format.h>\n")
  add_library(sinter_fmt STATIC ${sinter_package_dir}/fmt.cpp)
  target_link_libraries(sinter_fmt PRIVATE fmt::fmt-header-only)
  target_compile_features(sinter_fmt PRIVATE cxx_std_20)
  target_compile_options(sinter_fmt PRIVATE -O1 -fno-inline -fkeep-inline-functions -ffunction-sections -fdata-sections)
  set_target_properties(sinter_fmt PROPERTIES POSITION_INDEPENDENT_CODE ON)
else()
  add_library(sinter_fmt INTERFACE)
  target_link_libraries(sinter_fmt INTERFACE fmt::fmt)
endif()

file(GLOB_RECURSE scanned_files graph/*pp passes/*pp codegen/*pp modules/*pp runtime/*.hpp)
add_custom_command(OUTPUT ${sinter_package_dir}/exports.stamp
  BYPRODUCTS ${sinter_package_dir}/sinter.map ${sinter_package_dir}/runtime.map
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DFOLDER=${sinter_package_dir}
          -P ${CMAKE_CURRENT_LIST_DIR}/exports.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${sinter_package_dir}/exports.stamp
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.cmake ${CMAKE_CURRENT_LIST_DIR}/headers.cmake ${scanned_files}
  COMMENT "Listing the exported symbols" VERBATIM)
add_custom_target(sinter_exports DEPENDS ${sinter_package_dir}/exports.stamp)

# sinter_shared_library(name file PARTS static libraries... LINK libraries...) defines sinter::<name>, in lib<file>.so.
function(sinter_shared_library name file)
  cmake_parse_arguments(arg "" "" "PARTS;LINK" ${ARGN})
  set(target ${file}_shared)
  list(TRANSFORM arg_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(${target} SHARED ${arg_PARTS})
  add_library(sinter::${name} ALIAS ${target})
  add_dependencies(${target} sinter_exports)
  sinter_configure(${target})
  target_link_libraries(${target} PRIVATE sinter_fmt ${arg_LINK})
  target_link_options(${target} PRIVATE LINKER:--version-script=${sinter_package_dir}/${name}.map
                      LINKER:--exclude-libs,ALL,--gc-sections,--as-needed)
  if(NOT SINTER_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file} EXPORT_NAME ${name} LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN LINK_DEPENDS ${sinter_package_dir}/${name}.map)
endfunction()

sinter_shared_library(runtime sinter_runtime PARTS sinter_types sinter_runtime LINK Threads::Threads ${CMAKE_DL_LIBS})
sinter_shared_library(sinter sinter PARTS sinter_graph sinter_passes sinter_codegen sinter_modules
                      LINK $<TARGET_NAME_IF_EXISTS:sinter_llvm>)
target_link_libraries(sinter_shared PUBLIC sinter_runtime_shared)
