# Builds within Sinter's tree, or from a copy of this folder against an installed Sinter.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET sinter::sinter)
  project(sinter_server LANGUAGES CXX)
  find_package(sinter 0.1 REQUIRED)

  # The sources include one another as "sinter/examples/server/...", wherever the folder lies.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/sinter/examples)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/sinter/examples/server SYMBOLIC)
  include_directories(${PROJECT_BINARY_DIR}/include)
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_library(sinter_service STATIC batch.cpp metrics.cpp protocol.cpp scheduler.cpp service.cpp tensor_json.cpp)
target_link_libraries(sinter_service PUBLIC sinter::runtime PkgConfig::httplib fmt::fmt Threads::Threads
                                     PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(protocol.cpp PROPERTIES COMPILE_DEFINITIONS SINTER_VERSION="${sinter_VERSION}")

add_executable(sinter_server main.cpp options.cpp)
target_link_libraries(sinter_server PRIVATE sinter_service sinter::sinter CLI11::CLI11)
# CLI11 takes several times as long to compile when optimised.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)
