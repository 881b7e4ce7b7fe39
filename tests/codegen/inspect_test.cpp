// An inspection's figures and views, and the folders that `dump` and SINTER_DUMP write.
#include <fstream>
#include <thread>

#include "sinter/tests/codegen/inspected.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

// Three matmuls of which two are alike, so that the first and the third result can share memory.
const std::string chain = R"(
  x = input f32[n,16]
  w = input f32[16,16]
  a = matmul x w
  b = matmul a w
  c = matmul b w
  s = sum c [1]
  return s)";

TEST_CASE("the figures are those worked out by hand") {
  const Inspection whole = inspect_text(chain, {.sizes = {{"n", 10}}});
  REQUIRE(whole.kernels.size() == 4);
  CHECK(whole.kernels[0].flops == 2 * 10 * 16 * 16);
  CHECK(whole.kernels[0].bytes == 4 * (160 + 256 + 160));
  CHECK(whole.kernels[3].bytes == 4 * (160 + 10));
  CHECK(whole.kernels[0].code == whole.kernels[1].code);
  CHECK(whole.arena.bytes == 2 * 640);
  REQUIRE(whole.arena.buffers.size() == 3);
  for (std::size_t i = 0; i < 3; ++i) {
    const Inspection::Buffer& buffer = whole.arena.buffers[i];
    CHECK(std::tuple(buffer.offset, buffer.bytes, buffer.first, buffer.last) ==
          std::tuple(i == 1 ? 640 : 0, 640, i, i + 1));
  }
  check_says(report(whole), {"with figures for n = 10", "\n4 kernels\n", "arena        1.28 kB"});
}

TEST_CASE("a gather moves only the rows that it takes") {
  const Inspection whole =
      inspect_text("t = input f32[1000,8]; i = input i64[3]; y = gather t i axis=0; return y");
  CHECK(whole.kernels.at(0).bytes == 3 * 8 + 2 * 3 * 8 * 4);
}

TEST_CASE("sizes and views that make no sense are refused") {
  CHECK_ERROR(inspect_text(chain, {.sizes = {{"N", 1}}}), invalid_argument,
              "there is no size 'N'. Did you mean 'n'?");
  CHECK_ERROR(inspect_text(chain, {.sizes = {{"n", -1}}}), shape_mismatch, "cannot be -1");
  CHECK_ERROR(show_graph(inspect_text(chain), {.pass = "simplify.7"}), invalid_argument,
              "no pass 'simplify.7' ran");
  CHECK_ERROR(show_graph(inspect_text(chain), {.focus = "a", .radius = -1}), invalid_argument, "radius");
}

TEST_CASE("a diff has only what changed, under the ids that the nodes had") {
  const std::string graph =
      "x = input f32[2,3]; e = exp x; a = permute e [1,0]; b = permute a [1,0]; c = sin b; y = cos c; return "
      "y";
  CHECK(show_graph(inspect_text(graph), {.pass = "simplify.1", .changes_only = true}) ==
        R"(# simplify.1: 6 -> 4 nodes; merge-permutes x1

@ merge-permutes
- %2 = permute %1 [1,0] : f32[3,2]  # a
- %3 = permute %2 [1,0] : f32[2,3]  # b
  %1 = exp %0 : f32[2,3]  # e and 2 more
~ %4 = sin %1 : f32[2,3]  # c
)");
  CHECK(show_graph(inspect_text(graph), {.pass = "import", .focus = "a", .radius = 1}) ==
        R"(  %1 = exp %0 : f32[2,3]  # e
> %2 = permute %1 [1,0] : f32[3,2]  # a
  %3 = permute %2 [1,0] : f32[2,3]  # b
)");
}

class Folder {
 public:
  Folder() {
    std::string name = fs::temp_directory_path() / "sinter-dump-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    root = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(root, ignored);
  }

  static std::set<std::string> names_in(const fs::path& folder) {
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder))
      names.insert(entry.path().filename());
    return names;
  }

  static std::string read(const fs::path& file) {
    std::ifstream stream(file);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  fs::path root;
  const std::set<std::string> views = {"changes.txt", "inspection.json", "kernels.dot",
                                       "kernels.txt", "page.html",       "report.txt"};
};

Graph exponential(int size) {
  return Graph(text::parse("x = input f32[" + std::to_string(size) + "]; y = exp x; return y"));
}

TEST_CASE_FIXTURE(Folder, "one call writes every view") {
  dump(exponential(3), root / "new" / "folder", {.name = "mine"});
  CHECK(names_in(root / "new" / "folder") == views);
  check_says(read(root / "new/folder/report.txt"), {"mine for cpu", "1 kernel\n"});
  check_says(read(root / "new/folder/inspection.json"), {"\"kernel_ir\""});
  CHECK_ERROR(dump(exponential(3), root / "new/folder/report.txt/within"), io, "report.txt/within");
}

#if SINTER_WITH_LLVM
TEST_CASE("kernels and the arena are those of a real run") {
  const Graph graph(text::parse(
      "x = input f32[n,n]; a = sum x [0]; b = div x a; c = max b [1]; d = sub b c; e = sum d [0]; return e"));
  const Inspection whole = inspect(graph, {.sizes = {{"n", 100}}});
  Context context = compile(graph).make_context({.threads = 1});
  context.set_profiling(true);
  context.run(std::vector{Tensor(DType::f32, {100, 100})});
  CHECK(whole.arena.bytes >= 40'000);
  CHECK(whole.arena.bytes == context.arena_bytes());
  const std::vector<KernelTime> times = context.profile();
  REQUIRE(times.size() == whole.kernels.size());
  for (std::size_t i = 0; i < times.size(); ++i) {
    CHECK(times[i].flops == whole.kernels[i].flops);
    check_says(whole.code.at(whole.kernels[i].code).llvm, {"define "});
  }
}

TEST_CASE_FIXTURE(Folder, "under SINTER_DUMP, compiles at the same time each get a folder") {
  const ChangedVariable variable("SINTER_DUMP", (root / "dumps").c_str());
  std::vector<std::jthread> threads;
  for (int size = 1; size <= 4; ++size) threads.emplace_back([size] { compile(exponential(size)); });
  threads.clear();
  CHECK(names_in(root / "dumps") ==
        std::set<std::string>{"compile-0", "compile-1", "compile-2", "compile-3"});
  std::string reports;
  for (const fs::directory_entry& folder : fs::directory_iterator(root / "dumps")) {
    CHECK(names_in(folder) == views);
    reports += read(folder.path() / "report.txt");
  }
  check_says(reports, {"f32[1]", "f32[2]", "f32[3]", "f32[4]"});

  exponential(5).compile(CpuCompiler{});
  check_says(read(root / "dumps/compile-4/report.txt"), {"f32[5]", "\nfuse "});
}

TEST_CASE_FIXTURE(Folder, "a dump that fails leaves the service's compile as it was") {
  int reports = 0;
  const CompileOptions options{
      .passes = {.after_pass = [&](const PassReport&, const ir::Graph&) { ++reports; }}};
  compile(exponential(1), options);
  const int usual_reports = std::exchange(reports, 0);
  std::ofstream(root / "file") << "in the way";
  for (const char* name : {"file", "free"}) {
    const ChangedVariable variable("SINTER_DUMP", (root / name).c_str());
    CHECK(compile(exponential(1), options)
              .make_context()
              .run(std::vector{Tensor(DType::f32, {1})})
              .at(0)
              .as_double(0) == 1);
    CHECK(std::exchange(reports, 0) == usual_reports);
  }
  // No sizes meet this, so the dump has no figures to give.
  const ChangedVariable variable("SINTER_DUMP", root.c_str());
  compile(Graph(text::parse("x = input f32[n]; require n*n == 2 \"never\"; y = exp x; return y")));
  check_says(read(root / "compile-0/error.txt"), {"never"});
}
#endif

}  // namespace
}  // namespace sinter::test
