sinter_library(test_main SOURCES main.cpp LINK doctest::doctest)
target_compile_definitions(sinter_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(sinter_test_main PRIVATE -O0)
