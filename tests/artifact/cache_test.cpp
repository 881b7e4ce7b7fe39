// The compile cache, through the library.
#include "sinter/codegen/cache.hpp"

#include <future>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sinter/tests/artifact/models.hpp"
#include "sinter/tests/modules/file_size_limit.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

struct Cached : Workspace {
  // Compiles and checks the layer of this seed. Returns whether the code came from the cache.
  bool hits(std::uint64_t seed = 1, const CompileOptions& options = {.target = native_target()}) {
    bool hit = false;
    warnings.clear();
    const LogSink log = [&](LogLevel level, std::string_view message) {
      if (level == LogLevel::info) hit = true;
      if (level == LogLevel::warning) warnings += message;
    };
    check_agrees(compile(dense_layer(seed), options, {folder, max_bytes, log}), dense_layer(seed).ir(),
                 dense_inputs());
    return hit;
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder / "compiled"), {}}; }

  fs::path folder = path("cache");
  std::uint64_t max_bytes = 1 << 30;
  std::string warnings;
};

TEST_CASE_FIXTURE(Cached, "each target: the second compile comes from the cache, unless a weight differs") {
  CHECK(!hits());
  CHECK(hits());
  CHECK(!hits(2));
  CHECK(hits());
  CHECK(warnings == "");
  CHECK(files().size() == 2);
  CHECK(fs::status(folder / "compiled").permissions() == fs::perms::owner_all);
}

TEST_CASE_FIXTURE(Cached, "each option has entries of its own") {
  std::vector<CompileOptions> options = {{},
                                         {.passes = {.fast_math = true}},
                                         {.passes = {.pipeline = {"cse"}}},
                                         {.passes = {.disabled_passes = {"fuse"}}},
                                         {.passes = {.disabled_rules = {"find-softmax"}}},
                                         {.passes = {.backward_fusion = {.enabled = false}}},
                                         {.passes = {.max_rewrites = 0}},
                                         {.fold_state = false},
                                         {.savable = true},
                                         {.target = Target::cpu(Isa::sse)}};
  for (const CompileOptions& each : options) CHECK(!hits(1, each));
  for (const CompileOptions& each : options) CHECK(hits(1, each));
}

TEST_CASE_FIXTURE(Cached,
                  "cached code follows the state that it folded, and can be saved if it was asked to be") {
  for (int turn = 0; turn < 2; ++turn) {
    const Graph graph = dense_layer();
    const Executable executable = compile(graph, {.savable = true}, {folder});
    executable.make_context({.state = graph.state()});
    graph.state().set("weight", Tensor(DType::f32, {12, 77}));
    CHECK_ERROR(executable.make_context({.state = graph.state()}), invalid_argument, "folded in");
    executable.save(path("m.sinter"));
    check_agrees(load_artifact(path("m.sinter")), dense_layer().ir(), dense_inputs());
  }
  CHECK(files().size() == 1);
}

TEST_CASE_FIXTURE(Cached, "a compile in which a C++ function has a part passes the cache by") {
  int calls = 0;
  hits(1, {.passes = {.after_pass = [&](const PassReport&, const ir::Graph&) { ++calls; }}});
  CHECK(calls > 0);
  Graph graph;
  tap(graph.input("x", {2}), [&](const Tensor&) { calls = -1; }).retrieve();
  compile(graph, {}, {folder}).make_context().run(std::vector{Tensor(DType::f32, {2})});
  CHECK(calls == -1);
  CHECK(!fs::exists(folder));
}

TEST_CASE_FIXTURE(Cached, "a damaged entry is rebuilt, and an entry is no artifact to load") {
  hits();
  const std::string entry = files().front();
  CHECK_ERROR(load_artifact(entry), unsupported, "the host that compiled it");
  std::string altered = read(entry);
  altered[altered.size() / 2] ^= 1;
  for (const std::string& bytes : {altered, altered.substr(0, 1000), std::string()}) {
    write(entry, bytes);
    CHECK(!hits());
    check_contains(warnings, {"rebuilt", entry});
    CHECK(hits());
  }
}

TEST_CASE_FIXTURE(Cached, "the entries used longest ago make room, and other files stay") {
  hits(1);
  max_bytes = fs::file_size(files().front()) * 5 / 2;
  write("cache/compiled/notes.txt", "mine");
  hits(2);
  CHECK(hits(1));
  hits(3);
  CHECK(files().size() == 3);
  CHECK(hits(1));
  CHECK(hits(3));
  CHECK(!hits(2));

  max_bytes = 100;
  CHECK(!hits(4));
  check_contains(warnings, {"limit of 100"});
  CHECK(files() == std::vector{folder / "compiled/notes.txt"});
}

TEST_CASE_FIXTURE(Cached, "a full disk loses nothing and stops nothing") {
  hits(1);
  const FileSizeLimit full_disk(1000);
  CHECK(!hits(2));
  check_contains(warnings, {"not cached", "cannot write"});
  CHECK(files().size() == 1);
  CHECK(hits(1));
}

TEST_CASE_FIXTURE(Cached, "a read-only folder is still read, and one that cannot be made stops nothing") {
  hits(1);
  fs::permissions(folder / "compiled", fs::perms::owner_write, fs::perm_options::remove);
  CHECK(hits(1));
  CHECK(!hits(2));
  CHECK(warnings.empty() == (geteuid() == 0));  // root writes anywhere
  fs::permissions(folder / "compiled", fs::perms::owner_all);

  write("file", "");
  for (const fs::path& impossible : {path("file") / "cache", fs::path()}) {
    folder = impossible;
    CHECK(!hits());
    check_contains(warnings, {"not used"});
  }
}

TEST_CASE_FIXTURE(Cached, "a folder that others can open is not used") {
  hits();
  fs::permissions(folder / "compiled", fs::perms::group_write, fs::perm_options::add);
  CHECK(!hits());
  check_contains(warnings, {"only this user"});
}

TEST_CASE_FIXTURE(Cached, "concurrent writers leave one sound entry") {
  std::vector<std::future<Executable>> compiles(4);
  for (std::future<Executable>& each : compiles)
    each = std::async(std::launch::async, [&] { return compile(dense_layer(), {}, {folder}); });
  for (std::future<Executable>& each : compiles) check_agrees(each.get(), dense_layer().ir(), dense_inputs());
  CHECK(files().size() == 1);
  CHECK(hits());
}

TEST_CASE_FIXTURE(Cached,
                  "a writer that is killed in mid-write leaves no entry, and its remains are cleared") {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit small{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    compile(dense_layer(), {}, {folder});
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
  const fs::path remains = files().at(0);
  CHECK(fs::file_size(remains) == 1000);

  CHECK(!hits());
  CHECK(warnings == "");
  CHECK(fs::exists(remains));  // for all that it shows, its writer is still at work
  fs::last_write_time(remains, fs::last_write_time(remains) - std::chrono::hours(1));
  hits(2);
  CHECK(!fs::exists(remains));
}

TEST_CASE("the default folder follows the environment") {
  const ChangedVariable home("HOME", "/home/ada");
  const ChangedVariable relative("XDG_CACHE_HOME", "ignored");
  const ChangedVariable unset("SINTER_CACHE_DIR", "");
  CHECK(default_cache_folder() == "/home/ada/.cache/sinter");
  const ChangedVariable caches("XDG_CACHE_HOME", "/caches");
  CHECK(default_cache_folder() == "/caches/sinter");
  const ChangedVariable named("SINTER_CACHE_DIR", "/named");
  CHECK(default_cache_folder() == "/named");
}

}  // namespace
}  // namespace sinter::test
