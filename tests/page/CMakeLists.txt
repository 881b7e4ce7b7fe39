if(NOT SINTER_WITH_LLVM)
  sinter_skipped_test(page "it needs the CPU back end")
  return()
endif()

find_package(nlohmann_json REQUIRED)

sinter_test(page SOURCES browser.cpp page_test.cpp
            LINK sinter::codegen sinter::test_workspace nlohmann_json::nlohmann_json)
target_compile_definitions(test_page PRIVATE SINTER_SKIP_STATUS=${SINTER_SKIP_STATUS}
                                             SINTER_WITH_CUDA=$<BOOL:${SINTER_WITH_CUDA}>)
add_dependencies(test_page sinter)
