sinter_test(graph
  SOURCES dim_property_test.cpp graph_test.cpp ops_test.cpp text_test.cpp types_test.cpp
  LINK sinter::graph)
sinter_test(gradient
  SOURCES finite_differences_test.cpp gradient_test.cpp in_place_test.cpp
  LINK sinter::test_support)
sinter_test(graph_limits SOURCES limits_test.cpp LINK sinter::graph)
sinter_test(tensor_text SOURCES tensor_text_test.cpp LINK sinter::graph)
sinter_test(dim_ranges SOURCES dim_ranges_test.cpp LINK sinter_types)
