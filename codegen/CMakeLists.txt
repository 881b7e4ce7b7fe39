sinter_library(codegen
  SOURCES
    artifact.cpp
    artifact/build.cpp
    artifact/cache_folder.cpp
    artifact/cache_key.cpp
    artifact/stored_graph.cpp
    cache.cpp
    compile.cpp
    constants.cpp
    cpu/image.cpp
    cpu/machine.cpp
    cpu/schedule/attention.cpp
    cpu/schedule/convolution/convolution.cpp
    cpu/schedule/convolution/depthwise.cpp
    cpu/schedule/convolution/implicit.cpp
    cpu/schedule/convolution/strips.cpp
    cpu/schedule/convolution/winograd.cpp
    cpu/schedule/convolution/winograd_choice.cpp
    cpu/schedule/epilogue.cpp
    cpu/schedule/even_split.cpp
    cpu/schedule/matmul.cpp
    cpu/schedule/packed_matrix.cpp
    cpu/schedule/pointwise.cpp
    cpu/schedule/rows.cpp
    cpu/schedule/scan.cpp
    cpu/schedule/scatter.cpp
    cpu/schedule/schedule.cpp
    cpu/schedule/scratch_matrix.cpp
    cpu/schedule/single_query.cpp
    cpu/schedule/single_row.cpp
    cpu/schedule/sort.cpp
    cpu/schedule/tile_shape.cpp
    cuda/alignment.cpp
    cuda/emit.cpp
    cuda/module.cpp
    cuda/schedule/attention.cpp
    cuda/schedule/depthwise.cpp
    cuda/schedule/matmul.cpp
    cuda/schedule/matmul_few_rows.cpp
    cuda/schedule/matmul_library.cpp
    cuda/schedule/matmul_tiles.cpp
    cuda/schedule/panel.cpp
    cuda/schedule/pointwise.cpp
    cuda/schedule/product_block.cpp
    cuda/schedule/rows.cpp
    cuda/schedule/scan.cpp
    cuda/schedule/scatter.cpp
    cuda/schedule/schedule.cpp
    cuda/schedule/sort.cpp
    cuda/schedule/tile_sums.cpp
    generate.cpp
    inspect/diagnose/comparison.cpp
    inspect/diagnose/kernels.cpp
    inspect/diagnose/limits.cpp
    inspect/diagnose/non_finite.cpp
    inspect/diagnose/profile.cpp
    inspect/diagnose/rates.cpp
    inspect/diagnose/reduce.cpp
    inspect/diagnose/rewrites.cpp
    inspect/diagnose/trial.cpp
    inspect/diagnose/verify.cpp
    inspect/folder.cpp
    inspect/history.cpp
    inspect/inspect.cpp
    inspect/kernels.cpp
    inspect/listing.cpp
    inspect/nodes.cpp
    inspect/sizes.cpp
    inspect/traffic.cpp
    inspect/views/dot.cpp
    inspect/views/explain.cpp
    inspect/views/json.cpp
    inspect/views/report.cpp
    inspect/views/scene.cpp
    inspect/views/table.cpp
    inspect/views/text.cpp
    inspect/views/words.cpp
    kernel/arithmetic.cpp
    kernel/builder.cpp
    kernel/builder_indices.cpp
    kernel/contraction.cpp
    kernel/depthwise.cpp
    kernel/elements.cpp
    kernel/frame.cpp
    kernel/ir.cpp
    kernel/math/exponential.cpp
    kernel/math/hyperbolic.cpp
    kernel/math/inverse_trigonometric.cpp
    kernel/math/sigmoids.cpp
    kernel/math/trigonometric.cpp
    kernel/minimal_filter.cpp
    kernel/patches.cpp
    kernel/random_bits.cpp
    kernel/reductions.cpp
    kernel/scan.cpp
    kernel/scatter.cpp
    kernel/site.cpp
    kernel/sort.cpp
    kernel/tile.cpp
    kernel/vector_loops.cpp
    alike_groups.cpp
    lower.cpp
    memory_plan.cpp
    parallel.cpp
    target.cpp
  LINK sinter::passes sinter_runtime)
find_package(nlohmann_json REQUIRED)
target_link_libraries(sinter_codegen PRIVATE nlohmann_json::nlohmann_json)

# The limits are the machine's, so they must not depend on the build type.
set_source_files_properties(inspect/diagnose/limits.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all"
                            SKIP_PRECOMPILE_HEADERS ON)

# The CUDA prelude is kept as source files of its own, and compiled in as one string.
set(prelude_files cuda/prelude/intrinsics.cuh cuda/prelude/access.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude_files})
set(prelude "")
foreach(file IN LISTS prelude_files)
  file(READ ${file} text)
  string(APPEND prelude "${text}")
endforeach()
configure_file(cuda/prelude/prelude.cpp.in cuda_prelude.cpp @ONLY)
target_sources(sinter_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cuda_prelude.cpp)

include(inspect/page/page.cmake)

if(SINTER_WITH_CUDA)
  target_sources(sinter_codegen PRIVATE cuda/nvrtc.cpp)
else()
  target_sources(sinter_codegen PRIVATE cuda/nvrtc_absent.cpp)
endif()

if(NOT SINTER_WITH_LLVM)
  target_sources(sinter_codegen PRIVATE cpu/jit_absent.cpp)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/tools/cmake/llvm.cmake)
set(llvm_sources cpu/llvm/dot.cpp cpu/llvm/emit.cpp cpu/llvm/jit.cpp cpu/llvm/object.cpp cpu/llvm/symbols.cpp)
target_sources(sinter_codegen PRIVATE ${llvm_sources})
target_link_libraries(sinter_codegen PRIVATE sinter_llvm)
# LLVM's headers poison memory when they see a sanitizer, which its prebuilt libraries then never unpoison.
set_source_files_properties(${llvm_sources} PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all")
# Only these see LLVM's headers, so the other sources compile alike, and share ccache's entries, with it and without.
list(TRANSFORM LLVM_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE llvm_includes)
set_property(SOURCE ${llvm_sources} APPEND PROPERTY COMPILE_OPTIONS ${llvm_includes})
if(SINTER_SANITIZE)
  set_source_files_properties(${llvm_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
