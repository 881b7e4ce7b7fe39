# How every Sinter target is built: language level, warnings, include paths and link options.

# Headers sit beside their sources but are included as "sinter/<folder>/...", so the build tree holds a link
# to each folder under that prefix.
set(SINTER_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${SINTER_INCLUDE_DIR}/sinter)
foreach(folder graph passes codegen runtime modules tools tests examples)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${SINTER_INCLUDE_DIR}/sinter/${folder} SYMBOLIC)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  find_program(SINTER_CCACHE ccache)
  if(SINTER_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # The sloppiness is what ccache needs to cache sources that use precompiled headers.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1 CCACHE_INODECACHE=1
        CCACHE_SLOPPINESS=pch_defines,time_macros ${SINTER_CCACHE})
  endif()
  # GNU ld takes several times as long over LLVM's static libraries.
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=gold SINTER_HAS_GOLD)
  check_linker_flag(CXX -fuse-ld=lld SINTER_HAS_LLD)
  if(SINTER_HAS_LLD)
    add_link_options(-fuse-ld=lld)
  elseif(SINTER_HAS_GOLD)
    add_link_options(-fuse-ld=gold)
  endif()
endif()

function(sinter_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${SINTER_INCLUDE_DIR}>)
  # The reference evaluator defines the numerics, so the host compiler must not form FMAs in it.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wpedantic -Wno-sign-compare
                                           -Wno-missing-field-initializers $<$<BOOL:${SINTER_WERROR}>:-Werror>)
  if(SINTER_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${SINTER_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${SINTER_SANITIZE})
  endif()
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/precompiled.cmake)

# sinter_unoptimised(target) is for code that takes the compiler far longer to optimise than it takes to run.
# With sanitizers that saves little, and its slow copies of templates would replace the libraries' own at link time.
function(sinter_unoptimised target)
  if(SINTER_SANITIZE)
    return()
  endif()
  target_compile_options(${target} PRIVATE -O0)
  sinter_use_precompiled(${target} unoptimised)
endfunction()

# sinter_optimised(target) is for code that is timed or runs long, whatever the build type.
function(sinter_optimised target)
  target_compile_options(${target} PRIVATE -O2)
  set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endfunction()

# sinter_library(name SOURCES files... LINK libraries...) defines sinter_<name> and sinter::<name>.
function(sinter_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_library(sinter_${name} STATIC ${arg_SOURCES})
  # The name sinter::runtime belongs to the shared library, in package/libraries.cmake.
  if(NOT name STREQUAL "runtime")
    add_library(sinter::${name} ALIAS sinter_${name})
  endif()
  target_link_libraries(sinter_${name} PUBLIC ${arg_LINK})
  sinter_configure(sinter_${name})
  sinter_use_precompiled(sinter_${name} optimised)
endfunction()

# sinter_program(name SOURCES files... LINK libraries...) defines an executable in bin/.
function(sinter_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  target_link_options(${name} PRIVATE LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  sinter_configure(${name})
  sinter_use_precompiled(${name} optimised)
endfunction()
