// `sinter compile`, artifacts as models, and the command line's cache.
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/tests/artifact/models.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

constexpr int bad_input = 1;
constexpr int wrong_usage = 2;
constexpr int unsupported = 3;

TEST_CASE_FIXTURE(Workspace, "each target: every command takes an artifact") {
  const std::string target = native_target().cuda_options() ? " --target cuda" : " --target cpu";
  write("m.sg", lookup_graph);
  save("ids.npy", Tensor::of<std::int64_t>({1, 2}, {4, 1}));
  save("mask.npy", Tensor::of<float>({1, 2}, {1, 0.5}));
  check_contains(succeeds("compile m.sg -o m.sinter" + target).out, {"m.sinter", "MB, for "});
  fs::remove(path("m.sg"));

  const std::string run = "run m.sinter --input ids=ids.npy --input mask=mask.npy";
  for (const std::string& flags : {std::string(), target, std::string(" --check-finite")}) {
    const Outcome outcome = succeeds(run + flags);
    CHECK(outcome.out == "y: f32[1,2] = [28, 11]\n");
    CHECK(outcome.err == "");
  }
  CHECK(!fs::exists(path(cache_folder)));
  check_contains(succeeds(run + " --target reference").out, {"[28, 11]"});
  const Outcome changed = succeeds(run + " --output rows");
  check_contains(changed.out, {"[14, 11]"});
  check_contains(changed.err, {"compiled again"});

  check_contains(succeeds("bench m.sinter --seconds 0").out, {"median"});
  check_contains(succeeds("dump m.sinter --after import").out, {"gather"});
  check_contains(succeeds("verify m.sinter").out, {"own code agrees"});
  succeeds("compile m.sinter --dim seq=3 -o m.sinter" + target);
  fails(run, bad_input, {"ids"});
}

TEST_CASE_FIXTURE(Workspace, "verify checks an artifact's own code") {
  compile_to_file(dense_layer(1), path("m.sinter"));
  compile_to_file(dense_layer(2), path("other.sinter"));
  artifact::Contents mixed = artifact::read_contents(path("m.sinter"));
  mixed.variants = artifact::read_contents(path("other.sinter")).variants;
  artifact::write_contents(path("mixed.sinter"), mixed);
  const Outcome outcome = sinter("verify mixed.sinter");
  CHECK(outcome.status == bad_input);
  check_contains(outcome.out, {"own code is wrong in 'y'"});
}

TEST_CASE_FIXTURE(Workspace, "compile and the other commands refuse with the reason") {
  write("m.sg", lookup_graph);
  fails("compile m.sg", wrong_usage, {"-o"});
  fails("compile m.sg -o m.bin", wrong_usage, {".sinter"});
  fails("compile m.sg -o m.sinter --target reference", wrong_usage, {"reference"});
  fails("compile m.sg -o m.sinter --isa avx2,mmx", wrong_usage, {"mmx"});
  fails("compile m.sg -o absent/m.sinter", bad_input, {"absent/m.sinter"});

  succeeds("compile m.sg -o m.sinter");
  write("cut.sinter", read("m.sinter").substr(0, 500));
  for (const std::string command : {"run", "bench", "dump", "verify", "compile -o new.sinter"})
    fails(command + " cut.sinter", bad_input, {"cut.sinter", "truncated"});

  artifact::Contents later = artifact::read_contents(path("m.sinter"));
  ++later.variants.front().version;
  artifact::write_contents(path("later.sinter"), later);
  fails("run later.sinter", unsupported, {"sinter compile"});
  succeeds("compile later.sinter -o new.sinter");
  CHECK(succeeds("run new.sinter").out == succeeds("run m.sg").out);
}

TEST_CASE_FIXTURE(Workspace, "run and bench use the cache unless they are told not to") {
  const auto hits = [&](const std::string& flags) {
    return succeeds("bench m.sg --seconds 0" + flags).err.find("from the cache") != std::string::npos;
  };
  write("m.sg", lookup_graph);
  const std::string fresh = succeeds("run m.sg --no-cache").out;
  succeeds("verify m.sg");
  CHECK(!fs::exists(path(cache_folder)));
  CHECK(succeeds("run m.sg").out == fresh);
  CHECK(hits(""));
  CHECK(succeeds("run m.sg").out == fresh);
  CHECK(!hits(" --no-cache"));
  CHECK(!hits(" --dim seq=4"));

  const ChangedVariable no_room("SINTER_CACHE_MB", "0");
  check_contains(succeeds("run m.sg --dim seq=5").err, {"not cached"});
  const ChangedVariable nonsense("SINTER_CACHE_MB", "lots");
  fails("run m.sg", wrong_usage, {"SINTER_CACHE_MB"});
}

}  // namespace
}  // namespace sinter::test
