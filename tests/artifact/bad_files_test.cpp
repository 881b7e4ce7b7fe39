// Artifacts that must be refused, and saves that must fail cleanly.
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/runtime/artifact/checksum.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/runtime/artifact/program_encoding.hpp"
#include "sinter/tests/artifact/models.hpp"
#include "sinter/tests/modules/file_size_limit.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t version_offset = 8;
constexpr std::size_t header_size = 32;

struct Saved : Workspace {
  Saved() {
    compile_to_file(dense_layer(), path("good.sinter"));
    good = read("good.sinter");
  }

  Executable load_bytes(std::string_view bytes) const {
    write("bad.sinter", bytes);
    return load_artifact(path("bad.sinter"));
  }

  // Loads a changed copy whose checksum is sound.
  Executable load_changed(const std::function<void(artifact::Variant&)>& change) const {
    artifact::Contents contents = artifact::read_contents(path("good.sinter"));
    change(contents.variants.front());
    artifact::write_contents(path("bad.sinter"), contents);
    return load_artifact(path("bad.sinter"));
  }

  Executable load_changed_program(const std::function<void(Program&)>& change) const {
    return load_changed([&](artifact::Variant& variant) {
      Program program = artifact::decode_program(variant.program.text());
      change(program);
      variant.program = SharedBytes(artifact::encode_program(program));
    });
  }

  std::string good;
};

TEST_CASE("the checksum is XXH3's, however the bytes are divided") {
  CHECK(artifact::checksum("") == 0x2d06800538d394c2);
  const std::string bytes(SharedBytes(Random(1).tensor(DType::f32, {5000})).text());
  const std::array pieces = {std::string_view(bytes).substr(0, 77), std::string_view(bytes).substr(77)};
  CHECK(artifact::checksum(bytes) == artifact::checksum(pieces));
}

TEST_CASE_FIXTURE(Saved, "a truncated or lengthened artifact is refused") {
  CHECK_ERROR(load_bytes(""), invalid_file, "bad.sinter: it is empty");
  for (std::size_t size = 1; size < good.size(); size += size < 64 ? 1 : 499)
    CHECK_ERROR(load_bytes(good.substr(0, size)), invalid_file, "truncated");
  CHECK_ERROR(load_bytes(good.substr(0, good.size() - 1)), invalid_file, "truncated");
  CHECK_ERROR(load_bytes(good + '\0'), invalid_file, "damaged");
}

TEST_CASE_FIXTURE(Saved, "an artifact with one bit changed is refused, wherever that is") {
  for (std::size_t at = 0; at < good.size(); at += at < 64 ? 1 : 61) {
    std::string bytes = good;
    bytes[at] ^= 1;
    CAPTURE(at);
    if (at < header_size) {
      CHECK_THROWS_AS(load_bytes(bytes), Error);
    } else {
      CHECK_ERROR(load_bytes(bytes), invalid_file, "checksum");
    }
  }
  CHECK_ERROR(load_artifact_graph(path("bad.sinter")), invalid_file, "checksum");
}

TEST_CASE_FIXTURE(Saved, "a newer format, and what is no artifact, are refused") {
  good[version_offset] = 99;
  CHECK_ERROR(load_bytes(good), unsupported, "version 99");
  CHECK_ERROR(load_bytes(lookup_graph), invalid_file, "not a Sinter artifact");
  CHECK_ERROR(load_artifact(path("absent.sinter")), io, "absent.sinter");
  CHECK_ERROR(load_artifact(path("")), io, "directory");
}

TEST_CASE_FIXTURE(Saved, "code for another processor or release is refused, and its graph still compiles") {
  CHECK_ERROR(load_changed([](artifact::Variant& variant) { variant.processor = "riscv64"; }), unsupported,
              "its code is for riscv64, and this CPU is");
  check_agrees(compile(load_artifact_graph(path("bad.sinter"))), dense_layer().ir(), dense_inputs());
  CHECK_ERROR(load_changed([](artifact::Variant& variant) {
                ++variant.version;
                variant.program = SharedBytes(std::string("what a later release writes"));
              }),
              unsupported, "'sinter compile' recompiles it");
  check_agrees(compile(load_artifact_graph(path("bad.sinter"))), dense_layer().ir(), dense_inputs());
}

TEST_CASE_FIXTURE(Saved, "parts that do not fit together are refused") {
  using artifact::Variant;
  CHECK_ERROR(load_changed([](Variant& variant) { variant.constants.clear(); }), invalid_file, "not there");
  CHECK_ERROR(load_changed([](Variant& variant) { variant.entries.front() = 1 << 30; }), invalid_file,
              "outside");
  CHECK_ERROR(load_changed([](Variant& variant) { variant.initial_state.emplace_back(); }), invalid_file,
              "match");
  CHECK_ERROR(load_changed([](Variant& variant) {
                variant.program = SharedBytes(std::string(variant.program.text(), 0, 99));
              }),
              invalid_file, "ends early");
  const auto find_nameless = [](Program& program) { program.signature.found_sizes.push_back({3, 3}); };
  CHECK_ERROR(load_changed_program(find_nameless), invalid_file, "has no name");
  const auto pin_wider = [](Program& program) {
    program.signature.inputs.front().pinned = Tensor(DType::f64, {5, 12});
  };
  CHECK_ERROR(load_changed_program(pin_wider), invalid_file, "another dtype");
}

TEST_CASE("a GPU's program is refused if its runner would reach past one of its lists") {
  const BufferRef slot;
  const LibraryProduct product{.right = {.buffer = 1}, .has_epilogue = true, .alternatives = 1};
  const HostStep finds{.position = 1, .buffers = {slot}, .types = {{DType::i64, {}}}, .found_size = 0};
  const Step multiplies{.buffers = {slot, slot}, .product = std::make_shared<const LibraryProduct>(product)};
  const Program sound{.signature = {.found_sizes = {{Dim::symbol("n"), 3}}},
                      .steps = {multiplies, Step(), Step()},
                      .host_steps = {finds, finds},
                      .cuda = CudaModule{.images = {"code"}, .entries = {{"kernel"}}},
                      .slot_bytes = {{Dim(8)}}};
  artifact::check_references(sound);

  const auto check = [&](const std::function<void(Program&)>& change) {
    Program program = sound;
    change(program);
    artifact::check_references(program);
  };
  CHECK_ERROR(check([](Program& p) { p.steps.front().buffers.pop_back(); }), invalid_file, "a product");
  CHECK_ERROR(check([](Program& p) { p.steps.pop_back(); }), invalid_file, "a product");
  CHECK_ERROR(check([](Program& p) { p.cuda->images.clear(); }), invalid_file, "outside");
  CHECK_ERROR(check([](Program& p) { p.host_steps.back().position = 0; }), invalid_file, "out of order");
  CHECK_ERROR(check([](Program& p) { p.host_steps.back().types.clear(); }), invalid_file, "i64 scalar");
  CHECK_ERROR(check([](Program& p) { p.host_steps.back().types.front().dtype = DType::i8; }), invalid_file,
              "i64 scalar");
}

TEST_CASE_FIXTURE(Saved, "a size may be nested 1,000 deep, and no more") {
  const auto load_nested = [&](int depth) {
    return load_changed_program([&](Program& program) {
      Dim size = 1;
      for (int level = 1; level < depth; ++level) size = make_atom(Dim::Atom::Kind::minimum, size, 1, {1, 1});
      program.slot_bytes.emplace_back().push_back(size);
    });
  };
  CHECK_NOTHROW(load_nested(1000));
  CHECK_ERROR(load_nested(1001), invalid_file, "nested over 1000 deep");
  allow(little);
  fails("run bad.sinter", 1, {"bad.sinter", "nested over 1000 deep"});
}

TEST_CASE_FIXTURE(Saved, "a save that fails leaves the old file, and nothing else") {
  const Executable executable = compile(dense_layer(2), {.savable = true});
  {
    const FileSizeLimit full_disk(1000);
    CHECK_ERROR(executable.save(path("good.sinter")), io, "good.sinter");
  }
  CHECK((read("good.sinter") == good));
  CHECK(std::distance(fs::directory_iterator(path("")), {}) == 1);
}

}  // namespace
}  // namespace sinter::test
