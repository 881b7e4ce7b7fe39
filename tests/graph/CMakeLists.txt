sinter_test(graph SOURCES graph_test.cpp LINK sinter::graph)
