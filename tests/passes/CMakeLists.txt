sinter_test(passes
  SOURCES check_rewrite.cpp engine_test.cpp fold_test.cpp fusion_test.cpp layout_test.cpp recognize_test.cpp simplify_test.cpp
  LINK sinter::passes sinter::test_support)

sinter_test(backward_fusion SOURCES backward_fusion_test.cpp LINK sinter::modules sinter::passes sinter::test_support)
