#include "sinter/tests/fuzz/parsers.hpp"

#include <cstring>

#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/modules/weights/safetensors.hpp"
#include "sinter/runtime/artifact/checksum.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/runtime/artifact/load.hpp"
#include "sinter/tests/fuzz/scratch_file.hpp"

namespace sinter::test {
namespace {

// An Error from a check of what a parser gave must not pass for the parser's own refusal.
void blame_parser(const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    fail(ErrorCode::internal, "the parser gave a bad graph: {}", error.what());
  }
}

void parse_onnx(std::string_view bytes) {
  const Graph graph = onnx::load(std::as_bytes(std::span(bytes)));
  blame_parser([&] { verify(graph.ir()); });
}

void parse_text(std::string_view bytes) {
  const ir::Graph graph = text::parse(bytes);
  blame_parser([&] {
    verify(graph);
    const std::string printed = text::print(graph);
    if (text::print(text::parse(printed)) != printed) fail(ErrorCode::internal, "it changes:\n{}", printed);
  });
}

void parse_npy(std::string_view bytes) { npy::load(ScratchFile(bytes).path()); }

void parse_safetensors(std::string_view bytes) { safetensors::load(ScratchFile(bytes).path()); }

// With the size and the checksum in its header put right, so that a change reaches the decoder.
std::string resealed(std::string_view bytes) {
  constexpr std::size_t size_offset = 16;
  constexpr std::size_t header_end = 32;
  std::string file(bytes);
  if (file.size() < header_end) return file;
  const std::array<std::uint64_t, 2> fields = {file.size(), artifact::checksum(bytes.substr(header_end))};
  std::memcpy(&file[size_offset], fields.data(), sizeof fields);
  return file;
}

// It stops short of running the code, which an artifact is trusted with.
void parse_artifact(std::string_view bytes) {
  const ScratchFile file(resealed(bytes));
  for (const artifact::Variant& variant : artifact::read_contents(file.path()).variants) {
    Program program = artifact::load_variant(variant, 0);
    if (program.cuda) continue;
    const Executable executable(std::move(program));
    std::vector<Extents> shapes;
    for (const Port& input : executable.signature().inputs) {
      Extents& extents = shapes.emplace_back();
      for (const Dim& dim : input.type.shape) extents.push_back(dim.is_static() ? dim.value() : 3);
    }
    executable.output_shapes(shapes);
  }
}

}  // namespace

std::span<const Parser> all_parsers() {
  static constexpr std::array parsers = {Parser{"artifact", parse_artifact}, Parser{"npy", parse_npy},
                                         Parser{"onnx", parse_onnx}, Parser{"safetensors", parse_safetensors},
                                         Parser{"text", parse_text}};
  return parsers;
}

bool accepts(const Parser& parser, std::string_view bytes) {
  try {
    parser.parse(bytes);
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
    return false;
  }
}

}  // namespace sinter::test
