foreach(suite edge_cases kernels large ops random_graphs)
  sinter_test(compiled_${suite} SOURCES ${suite}_test.cpp LINK sinter::test_ways)
endforeach()
set_tests_properties(compiled_large PROPERTIES LABELS slow)
