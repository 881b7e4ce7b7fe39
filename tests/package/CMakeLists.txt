# tools/package/check goes further, with programs outside the tree, and .ci/full runs it.

add_test(NAME package_headers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                                      -P ${CMAKE_CURRENT_SOURCE_DIR}/headers_test.cmake)

if(SINTER_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  sinter_skipped_test(package_libraries "it measures a release build")
else()
  add_test(NAME package_libraries COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_libraries ${PROJECT_BINARY_DIR}/lib)
endif()

if(TARGET sinter_service AND SINTER_WITH_LLVM)
  find_package(nlohmann_json REQUIRED)
  sinter_suite(server SOURCES server_test.cpp LINK sinter_service sinter::sinter nlohmann_json::nlohmann_json)
  sinter_run_suite(server server)
else()
  sinter_skipped_test(server "it needs cpp-httplib and the CPU back end")
endif()
