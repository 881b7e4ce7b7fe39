# Precompiles the standard library and fmt, which are most of what the compiler reads in each source.
# They hide a forgotten include, which tools/lint reports.

set(sinter_common_headers
  <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <cstring> <deque> <filesystem> <fstream> <functional>
  <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <source_location> <span> <sstream> <string>
  <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)

# sinter_precompile(name options...) precompiles them for the targets that add these options.
function(sinter_precompile name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(sinter_headers_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  sinter_configure(sinter_headers_${name})
  target_compile_options(sinter_headers_${name} PRIVATE ${ARGN})
  target_link_libraries(sinter_headers_${name} PRIVATE fmt::fmt)
  target_precompile_headers(sinter_headers_${name} PRIVATE ${sinter_common_headers})
endfunction()

# sinter_use_precompiled(target name) gives a target what sinter_precompile(name) made.
function(sinter_use_precompiled target name)
  if(TARGET sinter_headers_${name})
    set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM sinter_headers_${name})
    add_dependencies(${target} sinter_headers_${name})
    # A program would otherwise be compiled with -fPIE, under which GCC refuses headers precompiled with -fPIC.
    target_compile_options(${target} PRIVATE -fPIC)
    target_link_libraries(${target} PRIVATE fmt::fmt)
  endif()
endfunction()

if(SINTER_PRECOMPILE_HEADERS)
  sinter_precompile(optimised)
  sinter_precompile(unoptimised -O0)
endif()
