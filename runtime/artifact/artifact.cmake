# Reading and writing artifacts. xxHash is compiled in from its header, so the runtime links no more for it.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(sinter_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_sources(sinter_runtime PRIVATE
  artifact.cpp
  artifact/checksum.cpp
  artifact/contents.cpp
  artifact/encoding.cpp
  artifact/file.cpp
  artifact/load.cpp
  artifact/program_encoding.cpp)
# GCC cannot compile xxHash's forced inlining at -Og.
set_source_files_properties(artifact/checksum.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  target_sources(sinter_runtime PRIVATE artifact/checksum_avx2.cpp)
  set_source_files_properties(artifact/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-O2"
                              SKIP_PRECOMPILE_HEADERS ON)
endif()
