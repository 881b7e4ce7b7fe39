// What each command does with good input, in any build.
#include <cmath>
#include <csignal>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "sinter/tests/tools/onnx_files.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

using Integers = std::vector<std::int64_t>;

TEST_CASE_FIXTURE(Workspace, "help has examples, and the version is printed") {
  check_contains(succeeds("--help").out,
                 {"run", "bench", "dump", "verify", "passes", "Examples:", "Exit status"});
  for (const std::string command : {"run", "bench", "dump", "verify"}) {
    check_contains(succeeds(command + " --help").out, {"--input", "--dim", "Examples:\n  sinter " + command});
  }
  CHECK(succeeds("--version").out == "sinter " SINTER_VERSION "\n");
}

TEST_CASE_FIXTURE(Workspace, "an extension may be in upper case") {
  write("M.SG", "c = constant f32[1] [3]; y = neg c; return y");
  check_contains(succeeds("run M.SG --target reference").out, {"[-3]"});
}

TEST_CASE_FIXTURE(Workspace, "passes lists the passes in order, with their rules") {
  const std::string list = succeeds("passes").out;
  check_contains(list, {"constant-fold: ", "simplify: ", "\n  "});
  CHECK(list.find("recognize: ") < list.find("\nfuse: "));
}

TEST_CASE_FIXTURE(Workspace, "run prints and saves each output, then each --output") {
  write("m.sg", lookup_graph);
  save("ids.npy", Tensor::of({1, 3}, Integers{4, 0, 2}));
  write("mask.pb", onnx_tensor(Tensor::of<float>({1, 3}, {1, 0.5, 0}), "mask"));
  for (const std::string& target : target_flags()) {
    std::filesystem::remove_all(path("new"));
    const Outcome outcome = succeeds(
        "run --input ids=ids.npy m.sg --input mask=mask.pb --output rows --output-dir new/out" + target);
    CHECK(outcome.out == "y: f32[1,3] = [28, 10, 0]\nrows: f32[1,3] = [14, 10, 12]\n");
    CHECK(outcome.err == "");
    CHECK(load("new/out/output_0.npy") == Tensor::of<float>({1, 3}, {28, 10, 0}));
    CHECK(load("new/out/output_1.npy") == Tensor::of<float>({1, 3}, {14, 10, 12}));
  }
}

TEST_CASE_FIXTURE(Workspace, "--grad appends the gradients of the first output's sum") {
  // The importer could work out the small weight's transpose, which would cut it off from the output.
  OnnxModel model;
  model.input("x", DType::f32, {1, 2}).initializer("w", Tensor::of<float>({2, 2}, {1, 2, 3, 4}));
  model.node("Identity", {"w"}, {"same"}).node("Transpose", {"same"}, {"turned"});
  write("m.onnx",
        model.node("MatMul", {"x", "turned"}, {"h"}).node("Mul", {"h", "h"}, {"y"}).output("y").bytes());
  save("x.npy", Tensor::of<float>({1, 2}, {1, -2}));
  const std::string arguments = " m.onnx --input x=x.npy --grad x,w --output h --grad h";
  const std::string run = "run --output-dir out" + arguments;
  const std::string verify = "verify" + arguments;
  for (const std::string& target : target_flags()) {
    CHECK(succeeds(run + target).out ==
          "y: f32[1,2] = [9, 25]\nh: f32[1,2] = [-3, -5]\nx.grad: f32[1,2] = [-36, -52]\n"
          "w.grad: f32[2,2] = [-6, 12, -10, 20]\nh.grad: f32[1,2] = [-6, -10]\n");
    CHECK(load("out/output_2.npy") == Tensor::of<float>({1, 2}, {-36, -52}));
    check_contains(succeeds(verify + target).out, {"f32[2,2] agrees"});
  }
  // Three matmuls of 8, and four elementwise ops of 2.
  check_contains(succeeds("bench --target reference --json --seconds 0" + arguments).out,
                 {"\"flops\": 32.0"});
  succeeds("dump -o m.sg --after import" + arguments);
  check_contains(succeeds("run m.sg --input x=x.npy --target reference").out, {"[-6, 12, -10, 20]"});

  write("ids.sg", lookup_graph);
  write("count.sg", "x = input f32[2]; y = cast x to=i32; return y");
  fails("run ids.sg --grad ids", 1, {"--grad", "'ids' is i64"});
  fails("run count.sg --grad x", 1, {"the first output is i32[2]"});
  fails("run ids.sg --grad nothing", 1, {"no tensor named 'nothing'"});
  fails("run ids.sg --grad mask,", 2, {"NAME[,NAME]"});
  fails("run ids.sg --grad mask --grad mask", 2, {"twice"});
}

TEST_CASE_FIXTURE(Workspace, "every command takes state, updates, effects and found sizes") {
  write("m.sg", R"(
x = input f32[n]
total = state f32[] 10
scale = state f32[] 2
two = constant i64[] 2
kept = truncate x two size=k
require k <= n - 1
y = mul kept scale
next = add total 1
update total = next
negated = neg x
effect negated
tap = host_call y bool[0]
effect tap
return y, total
)");
  save("x.npy", Tensor::of<float>({3}, {1, 2, 3}));
  for (const std::string& target : target_flags()) {
    CHECK(succeeds("run m.sg --input x=x.npy --output-dir out" + target).out ==
          "y: f32[2] = [2, 4]\ntotal: f32[] = [10]\n");
    CHECK(!std::filesystem::exists(path("out/output_2.npy")));
    check_contains(succeeds("verify m.sg" + target).out, {"y: f32[2] agrees", "total: f32[] agrees"});
    check_contains(succeeds("bench m.sg --seconds 0" + target).out, {"median"});
    check_contains(succeeds("dump m.sg" + target).out, {"updated  total", "state    scale"});
    check_contains(succeeds("dump m.sg --after all" + target).out, {"update total"});
  }
  succeeds("dump m.sg -o again.sg");
  check_contains(succeeds("run again.sg --input x=x.npy --grad scale --target reference").out,
                 {"y: f32[2] = [2, 4]", "f32[] = [3]"});
}

TEST_CASE_FIXTURE(Workspace, "run takes an ONNX model, and an input that decides a shape") {
  write("reshape.onnx", reshape_model());
  save("x.npy", Tensor::of<float>({4}, {1, 2, 3, 4}));
  save("shape.npy", Tensor::of({2}, Integers{2, 2}));
  for (const std::string& target : target_flags()) {
    CHECK(succeeds("run reshape.onnx --input x=x.npy --input shape=shape.npy" + target).out ==
          "y: f32[2,2] = [1, 2, 3, 4]\n");
  }
  save("narrow.npy", Tensor::of<std::int32_t>({2}, {4, 1}));
  check_contains(succeeds("run reshape.onnx --input shape=narrow.npy --target reference").out, {"f32[4,1]"});
  // In graph text the value is written down, so it is used again and never generated.
  succeeds("dump reshape.onnx --input shape=shape.npy -o m.sg");
  const Outcome outcome = succeeds("run m.sg --target reference");
  check_contains(outcome.out, {"y: f32[2,2]"});
  check_contains(outcome.err, {"'shape'", "pinned"});
}

TEST_CASE_FIXTURE(Workspace, "bf16 is saved as f32, with a notice") {
  write("m.sg", "y = constant bf16[2] [1.5,-2]; return y");
  check_contains(succeeds("run m.sg --output-dir . --target reference").err, {"bf16", "output_0.npy"});
  CHECK(load("output_0.npy") == Tensor::of<float>({2}, {1.5, -2}));
}

TEST_CASE_FIXTURE(Workspace, "an input of another width is converted, with a notice") {
  write("m.sg", lookup_graph);
  save("ids.npy", Tensor::of<std::int32_t>({1, 2}, {1, -1}));
  save("mask.npy", Tensor::of<double>({1, 2}, {1, 0.25}));
  const Outcome outcome = succeeds("run m.sg --input ids=ids.npy --input mask=mask.npy --target reference");
  CHECK(outcome.out == "y: f32[1,2] = [22, 7]\n");
  check_contains(outcome.err, {"'ids' from i32 to i64", "'mask' from f64 to f32"});
}

TEST_CASE_FIXTURE(Workspace, "generated inputs are the same each time, and take the given inputs' sizes") {
  write("m.sg", lookup_graph);
  const Outcome outcome = succeeds("run m.sg --target reference");
  check_contains(outcome.err, {"'ids' was not given", "'mask' was not given", "i64[1,8]"});
  CHECK(succeeds("run m.sg --target reference").out == outcome.out);
  save("ids.npy", Tensor(DType::i64, {3, 2}));
  check_contains(succeeds("run m.sg --input ids=ids.npy --target reference").out, {"f32[3,2]"});
  check_contains(succeeds("run m.sg --dim batch=4..9 --dim seq=5 --target reference").out, {"f32[4,5]"});
}

TEST_CASE_FIXTURE(Workspace, "generated sizes are modest and meet the requirements") {
  const auto check_sizes = [&](std::string_view requirement, std::string_view type) {
    write("m.sg", fmt::format("x = input f32[a,b,c]; {}; return x", requirement));
    check_contains(succeeds("run m.sg --target reference").out, {type});
  };
  check_sizes("", "f32[1,16,16]");
  check_sizes("require c%7 == 0", "f32[1,16,14]");
  check_sizes("require b == 5000", "f32[1,5000,16]");
  check_sizes("require 3 <= a; require b+c <= 8", "f32[3,7,1]");
}

TEST_CASE_FIXTURE(Workspace, "generated values are valid for what they feed") {
  write("m.sg", R"(
    direct = input i32[200]; offset = input i64[200]; mask = input i64[50,1]; x = input f32[200]
    table = iota length=7
    wide = cast direct to=i64; column = reshape wide [200,1]; a = gather table column
    moved = add offset 5; b = gather table moved
    root = sqrt x
    return a, b, mask, root)");
  succeeds("run m.sg --output-dir . --target reference");
  const auto range = [&](const char* file) {
    const Tensor tensor = load(file);
    const auto [least, most] = std::ranges::minmax(tensor.data<std::int64_t>());
    return Integers{least, most};
  };
  CHECK(range("output_0.npy") == Integers{0, 6});
  CHECK(range("output_1.npy") == Integers{5, 6});
  CHECK(range("output_2.npy") == Integers{1, 1});
  const Tensor roots = load("output_3.npy");
  CHECK(std::ranges::all_of(roots.data(), [](float root) { return root > 0; }));
}

constexpr std::string_view foldable_graph =
    "x = input f32[n]; a = constant f32[] 0; b = exp a; c = add b b; y = mul x c; unused = sin x; return y";

TEST_CASE_FIXTURE(Workspace, "dump shows the graph at each stage") {
  write("m.sg", foldable_graph);
  check_contains(succeeds("dump m.sg --after import").out, {"= exp ", "= sin "});
  check_lacks(succeeds("dump m.sg --after constant-fold").out, {"= exp "});
  check_lacks(succeeds("dump m.sg --emit graph --format text").out, {"= exp ", "= sin "});
  check_contains(succeeds("dump m.sg --emit graph --disable-pass constant-fold").out, {"= exp "});
  check_contains(succeeds("dump m.sg --emit graph --dim n=3").out, {"f32[3]"});
  check_contains(succeeds("dump m.sg --after all --target reference").out,
                 {"# after import\n", "# after constant-fold.1\n", "# after simplify.2\n"});
  check_contains(succeeds("dump m.sg --target reference").out,
                 {"input   x  f32[n]\noutput  y  f32[n]", "simplify"});
}

TEST_CASE_FIXTURE(Workspace, "graph text keeps large constants beside it, and loads again") {
  Integers values(100);
  for (std::int64_t i = 0; i < 100; ++i) values[i] = i * i;
  write("m.sg", fmt::format("i = input i64[2]; t = constant i64[100] [{}]; y = gather t i; return y",
                            fmt::join(values, ",")));
  save("i.npy", Tensor::of({2}, Integers{99, 12}));
  std::filesystem::create_directory(path("saved"));
  CHECK(succeeds("dump m.sg -o saved/copy.sg").out == "");
  check_lacks(read("saved/copy.sg"), {"9801"});
  std::filesystem::rename(path("saved/copy.sg"), path("saved/renamed.sg"));
  const std::string run = "run saved/renamed.sg --input i=i.npy --target reference";
  CHECK(succeeds(run).out == "y: i64[2] = [9801, 144]\n");

  write("saved/copy.sg.data", std::string(800, 'x'));
  fails(run, 1, {"copy.sg.data", "damaged"});
  write("saved/copy.sg.data", "short");
  fails(run, 1, {"copy.sg.data", "too short"});
  std::filesystem::remove(path("saved/copy.sg.data"));
  fails(run, 1, {"copy.sg.data", "No such file"});
  write("saved/renamed.sg", R"(t = constant u8[1] from "../m.sg@0#0"; return t)");
  fails(run, 1, {"own folder"});
}

TEST_CASE_FIXTURE(Workspace, "verify passes a model that compiles to the same values") {
  write("m.sg", "x = input f32[n]; a = constant f32[3] [nan,inf,-inf]; y = concat x a axis=0; return y");
  for (const std::string& target : target_flags()) {
    check_contains(succeeds("verify m.sg" + target).out, {"y: f32[19] agrees"});
  }
}

TEST_CASE_FIXTURE(Workspace, "verify fails a model whose NaN a fast-math rewrite removes") {
  write("m.sg", "x = input f32[2]; y = mul x 0; return y");
  save("x.npy", Tensor::of<float>({2}, {1, INFINITY}));
  for (const std::string& target : target_flags()) {
    succeeds("verify m.sg --input x=x.npy" + target);
    const Outcome outcome = sinter("verify m.sg --input x=x.npy --fast-math" + target);
    CHECK(outcome.status == 1);
    check_contains(outcome.out, {"is wrong: 1 of 2 elements differ; [1] is 0, expected", "nan"});
  }
}

TEST_CASE_FIXTURE(Workspace, "verify sorts ONNX test cases into passed, unsupported and wrong") {
  const auto write_case = [&](const std::string& folder, const std::string& model, const Tensor& expected) {
    write(folder + "/model.onnx", model);
    write(folder + "/test_data_set_0/input_0.pb", onnx_tensor(Tensor::of<float>({4}, {1, 2, 3, 1000}), "x"));
    write(folder + "/test_data_set_0/input_1.pb", onnx_tensor(Tensor::of({2}, Integers{2, 2}), "shape"));
    write(folder + "/test_data_set_0/output_0.pb", onnx_tensor(expected, "y"));
  };
  write_case("cases/close", reshape_model(), Tensor::of<float>({2, 2}, {1, 2, 3, 1000.9}));
  write_case("cases/far", reshape_model(), Tensor::of<float>({2, 2}, {1, 2, 3.004, 1000}));
  write_case("cases/flat", reshape_model(), Tensor::of<float>({4}, {1, 2, 3, 1000}));
  write_case("cases/unknown", unsupported_model(), Tensor());
  for (const std::string& target : target_flags()) {
    check_contains(succeeds("verify cases/close" + target).out, {"1 passed, 0 unsupported, 0 wrong\n"});
    CHECK(sinter("verify cases/close cases/unknown" + target).status == 3);
    const Outcome outcome = sinter("verify cases" + target);
    CHECK(outcome.status == 1);
    check_contains(outcome.out, {"passed       cases/close\n", "wrong        cases/far: ", "[1,0] is 3,",
                                 "is f32[2,2], expected f32[4]",
                                 "unsupported  cases/unknown: ", "1 passed, 1 unsupported, 2 wrong\n"});
  }
  OnnxModel draws = OnnxModel().input("x", DType::f32, {4}).input("shape", DType::i64, {2});
  draws.node("RandomUniformLike", {"x"}, {"y"}).output("y");
  write_case("draws/other", draws.bytes(), Tensor(DType::f32, {4}));
  write_case("draws/short", draws.bytes(), Tensor(DType::f32, {3}));
  check_contains(succeeds("verify draws/other --target reference").out,
                 {"random       draws/other: ", "1 set apart", "0 passed, 0 unsupported, 0 wrong\n"});
  check_contains(sinter("verify draws --target reference").out,
                 {"wrong        draws/short: ", "\nRandomUniformLike       0            0      1       1\n"});
  write("bare/model.onnx", reshape_model());
  CHECK(sinter("verify bare").status == 1);
  fails("verify cases/close/test_data_set_0", 1, {"no model.onnx"});
}

TEST_CASE_FIXTURE(Workspace, "a closed pipe ends the program quietly, and a full disk does not") {
  write("m.sg", "y = constant f32[] 1; return y");
  const Outcome closed = sinter("run m.sg --output-dir . --target reference", Sink::closed_pipe);
  CHECK(closed.status == 128 + SIGPIPE);
  CHECK(closed.err == "");
  CHECK(load("output_0.npy") == Tensor::scalar(DType::f32, 1));
  const Outcome full = sinter("passes", Sink::full_device);
  CHECK(full.status == 1);
  check_contains(full.err, {"cannot write to standard output"});
}

TEST_CASE_FIXTURE(Workspace, "control characters in a model's names never reach the terminal") {
  write("m.sg", R"("a\x1b[2J\x07" = input f32["n\x1b"]; "é\xc2\x9b\x9b" = exp "a\x1b[2J\x07" @from="\x1b]0;"
                   return "é\xc2\x9b\x9b")");
  for (const std::string command : {"run", "verify", "dump", "dump --after all", "run --dim z=1"}) {
    const Outcome outcome = sinter(command + " m.sg --target reference");
    check_contains(outcome.out + outcome.err, {"\\x1b"});
    check_lacks(outcome.out + outcome.err, {"\x1b", "\x07", "\x9b"});
  }
  check_contains(succeeds("run m.sg --target reference").out, {"é\\xc2\\x9b\\x9b"});
}

}  // namespace
}  // namespace sinter::test
