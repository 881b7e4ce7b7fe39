sinter_library(test_main SOURCES main.cpp LINK doctest::doctest)
target_compile_definitions(sinter_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
sinter_unoptimised(sinter_test_main)

sinter_library(test_support
  SOURCES bounds/analysis.cpp bounds/bound.cpp bounds/convolution.cpp bounds/elementwise.cpp bounds/lines.cpp
          bounds/reductions.cpp comparison.cpp guarded_buffer.cpp random.cpp
  LINK sinter::graph)
sinter_library(test_graphs
  SOURCES graphs/chains.cpp graphs/line_moves.cpp graphs/moves.cpp graphs/near_misses.cpp graphs/random_graph.cpp
          graphs/random_leaves.cpp
  LINK sinter::test_support sinter::modules)
sinter_unoptimised(sinter_test_graphs)
sinter_test(support SOURCES support_test.cpp LINK sinter::test_graphs)

sinter_library(test_onnx SOURCES onnx_writer.cpp LINK sinter::types)
target_include_directories(sinter_test_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
sinter_unoptimised(sinter_test_onnx)

if(SINTER_WITH_LLVM OR SINTER_WITH_CUDA)
  sinter_library(test_ways SOURCES ways.cpp LINK sinter::test_support sinter::codegen ${CMAKE_DL_LIBS})
endif()
