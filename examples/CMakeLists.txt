sinter_program(encoder_latency SOURCES encoder_latency.cpp LINK sinter::codegen sinter::modules)
sinter_program(train_digits SOURCES train_digits.cpp LINK sinter::codegen sinter::modules)

# These need libraries that Sinter itself does not, and are left out where those are missing.
find_package(ICU QUIET COMPONENTS uc i18n data)
if(ICU_FOUND)
  find_package(nlohmann_json REQUIRED)
  sinter_library(example_tokenizer
    SOURCES tokenizer/byte_pairs.cpp tokenizer/tokenizer.cpp tokenizer/unicode.cpp tokenizer/word_pieces.cpp)
  target_link_libraries(sinter_example_tokenizer PRIVATE ICU::i18n ICU::uc ICU::data fmt::fmt
                                                         nlohmann_json::nlohmann_json)
  foreach(example generate_text sentence_similarity)
    sinter_program(${example} SOURCES ${example}.cpp LINK sinter::codegen sinter::modules sinter::example_tokenizer)
  endforeach()
else()
  message(STATUS "ICU (libicu-dev) is missing, so generate_text and sentence_similarity are not built")
endif()

find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
find_library(STB_LIBRARY stb)
if(STB_INCLUDE_DIR AND STB_LIBRARY)
  sinter_program(classify_image SOURCES classify_image.cpp LINK sinter::codegen sinter::modules ${STB_LIBRARY})
  target_include_directories(classify_image SYSTEM PRIVATE ${STB_INCLUDE_DIR})
else()
  message(STATUS "stb (libstb-dev) is missing, so classify_image is not built")
endif()
