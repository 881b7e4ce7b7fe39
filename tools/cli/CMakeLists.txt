find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

sinter_program(sinter
  SOURCES
    command_line.cpp
    commands/bench.cpp
    commands/compile.cpp
    commands/dump.cpp
    commands/passes.cpp
    commands/run.cpp
    commands/verify_cases.cpp
    commands/verify_model.cpp
    console.cpp
    dump_flags.cpp
    flags.cpp
    graph_file.cpp
    inputs/generate.cpp
    inputs/inputs.cpp
    main.cpp
    model.cpp
    runnable.cpp
  LINK sinter_fmt sinter::codegen sinter::modules CLI11::CLI11 nlohmann_json::nlohmann_json)
# The installed program carries fmt within it, as the libraries do.
target_link_options(sinter PRIVATE LINKER:--as-needed)
target_include_directories(sinter SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

# CLI11 takes several times as long to compile when optimised, and runs for microseconds either way.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS SINTER_VERSION="${PROJECT_VERSION}")
