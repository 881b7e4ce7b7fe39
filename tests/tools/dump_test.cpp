// The views of `sinter dump`.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "sinter/tests/support/onnx_writer.hpp"
#include "sinter/tests/support/skip.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

using nlohmann::json;

constexpr int wrong_usage = 2;

constexpr std::string_view classifier = R"(
x = input f32[n,16]
w = input f32[16,4]
target = input f32[n,4]
turned = permute x [1,0]
back = permute turned [1,0]
z = matmul back w
p = softmax z axis=1
l = log p
terms = mul l target
loss = sum terms [0,1]
return loss
)";

const std::string hostile = "a\"];}\\N&lt;<b>*/\n#error\x1b[2J\xff\xe2\x80\xae\\";

// The name is that of a size, an input, a tensor, a node and an output.
std::string hostile_model() {
  OnnxModel model;
  model.input(hostile, DType::f32, {hostile, 4}).node("Exp", {hostile}, {hostile + "1"});
  return model.node("Softmax", {hostile + "1"}, {hostile + "2"}).output(hostile + "2").bytes();
}

TEST_CASE_FIXTURE(Workspace, "the changes in the JSON add up to each pass's graph") {
  write("m.sg", classifier);
  const json whole = json::parse(succeeds("dump m.sg --grad w --format json").out);
  const json graphs = json::parse(succeeds("dump m.sg --grad w --after all --format json").out);
  REQUIRE(whole["passes"].size() == graphs["passes"].size());
  std::map<int, json> nodes;
  for (std::size_t i = 0; i < whole["passes"].size(); ++i) {
    const json& pass = whole["passes"][i];
    for (const json& removal : pass["removed"]) CHECK(nodes.erase(removal["id"]) == 1);
    for (const char* key : {"added", "changed", "relabelled"}) {
      for (const json& node : pass[key]) nodes[node["id"]] = node;
    }
    json ordered = json::array();
    for (const int id : pass["order"]) ordered.push_back(nodes.at(id));
    CHECK(ordered.size() == nodes.size());
    CHECK(ordered == graphs["passes"][i]["nodes"]);
  }
  CHECK(whole["kernels"] == graphs["kernels"]);
  CHECK(whole["kernels"].size() == 4);
  CHECK(whole["code"].size() == 4);
}

TEST_CASE_FIXTURE(Workspace, "with --grad the views show what backward fusion did") {
  write("m.sg", classifier);
  check_contains(succeeds("dump m.sg --grad w --diff backward-fusion").out,
                 {"# backward-fusion.1", "@ log-of-softmax\n+ ", "= custom_gradient", "# backward-fusion.2"});
  check_contains(succeeds("dump m.sg --grad w --explain l").out,
                 {"by log-of-softmax", "Its gradient is computed in kernel"});
  check_contains(succeeds("dump m.sg --grad w --after fuse").out,
                 {"# gradient of matmul (z)", "return w.grad"});
  check_lacks(succeeds("dump m.sg --grad w --after differentiate").out, {"custom_gradient", "= backward"});
  const Outcome without = succeeds("dump m.sg --after differentiate");
  check_contains(without.err, {"no gradients"});
  check_contains(without.out, {"turned = permute"});
}

TEST_CASE_FIXTURE(Workspace, "--passes runs just those passes, in that order") {
  write("m.sg", "x = input f32[4]; one = mul x 1; a = exp one; b = exp x; y = add a b; return y");
  check_contains(succeeds("dump m.sg --passes cse,simplify").out, {"y = add a b"});
  check_contains(succeeds("dump m.sg --passes simplify,cse").out, {"y = add a a"});
  check_contains(succeeds("dump m.sg --passes cse").out, {"one = mul"});
  check_contains(succeeds("dump m.sg --passes cse,cse --emit report").out,
                 {"\ncse.1 ", "\ncse.2 ", "\nfuse "});
  check_contains(succeeds("dump m.sg --passes simplify,fuse").out, {"kernel 0: pointwise"});
  fails("dump m.sg --passes cse --after simplify", 1, {"no pass 'simplify' ran", "import, cse"});
  fails("dump m.sg --passes fuse,cse", wrong_usage, {"no pass can follow"});
  fails("dump m.sg --passes cse,", wrong_usage, {"NAME[,NAME]"});
}

TEST_CASE_FIXTURE(Workspace, "--focus follows a node through the passes, and --kernel keeps to one kernel") {
  write("m.sg", classifier);
  const std::string near = succeeds("dump m.sg --focus p --radius 1").out;
  check_contains(near, {"\n> ", "= log ", "out of focus"});
  check_lacks(near, {"matmul", "return"});
  check_contains(succeeds("dump m.sg --diff simplify.1 --focus turned").out, {"- %3 = permute"});
  check_contains(succeeds("dump m.sg --diff simplify.1 --focus loss").out, {"no change here"});
  for (const std::string stage : {"kernels", "cuda"}) {
    const std::string all = succeeds("dump m.sg --emit " + stage).out;
    check_contains(all, {" kernel 0: matmul", ": rows"});
    const std::string one = succeeds("dump m.sg --kernel 0 --emit " + stage).out;
    check_contains(one, {" kernel 0: matmul"});
    check_lacks(one, {": rows"});
  }
  fails("dump m.sg --kernel 3", 1, {"no kernel 3", "launches 3"});
}

TEST_CASE_FIXTURE(Workspace, "an ONNX node that the importer evaluated is explained too") {
  OnnxModel model;
  model.input("x", DType::f32, {"n", 2})
      .node("Shape", {"x"}, {"size"})
      .node("Exp", {"x"}, {"/block/block.0/power"});
  write("m.onnx", model.node("Reshape", {"/block/block.0/power", "size"}, {"y"}).output("y").bytes());
  check_contains(succeeds("dump m.onnx --explain size_node").out, {"ONNX Shape node", "in no kernel"});
  for (const std::string name :
       {"/block/block.0/power_node", "/block/block.0/power", "block.0", "/block", "power_node"})
    check_contains(succeeds("dump m.onnx --explain " + name).out, {"= exp %0", "It is in kernel 0"});
}

TEST_CASE_FIXTURE(Workspace, "a mistyped name gets a suggestion") {
  write("m.sg", classifier);
  save("t.npy", Tensor(DType::f32, {1, 4}));
  fails("dupm m.sg", wrong_usage, {"Did you mean 'dump'?"});
  fails("dump m.sg --explian z", wrong_usage, {"Did you mean '--explain'?"});
  fails("dump m.sg --diff recognise", wrong_usage, {"Did you mean 'recognize'?"});
  fails("dump m.sg --passes constant_fold", wrong_usage, {"Did you mean 'constant-fold'?"});
  fails("dump m.sg --disable-rule merge-permute", wrong_usage, {"Did you mean 'merge-permutes'?"});
  fails("dump m.sg --focus trems", 1, {"Did you mean 'terms'?"});
  fails("dump m.sg --output Turned", 1, {"Did you mean 'turned'?"});
  fails("dump m.sg --input targets=t.npy", 1, {"Did you mean 'target'?"});
  fails("dump m.sg --dim N=2", 1, {"Did you mean 'n'?"});
  check_lacks(sinter("dump m.sg --explain nothing_alike").err, {"Did you mean"});
}

TEST_CASE_FIXTURE(Workspace,
                  "views that do not go together are refused, and a failure leaves the file alone") {
  write("m.sg", classifier);
  for (const std::string flags :
       {"--after cse --diff cse", "--radius 1", "--focus z --radius -1", "--kernel x",
        "--kernel 0 --after cse", "--explain z --format json", "--emit asm --format dot",
        "--after cse --format html", "--profile --emit llvm"})
    fails("dump m.sg " + flags, wrong_usage, {});
  write("out.txt", "before");
  fails("dump m.sg --explain missing -o out.txt", 1, {"missing"});
  CHECK(read("out.txt") == "before");
  fails("dump m.sg -o nowhere/m.json", 1, {"nowhere/m.json"});
}

TEST_CASE_FIXTURE(Workspace, "a hostile name stays on its line in every text, and stays itself in JSON") {
  write("m.onnx", hostile_model());
  std::vector<std::string> views = {"",
                                    "--after fuse",
                                    "--diff all",
                                    "--focus %1",
                                    "--explain %1",
                                    "--format dot",
                                    "--emit kernels",
                                    "--emit cuda"};
  if (SINTER_WITH_LLVM) views.insert(views.end(), {"--emit llvm", "--emit asm"});
  for (const std::string& view : views) {
    CAPTURE(view);
    succeeds("dump m.onnx -o out " + view);
    check_contains(read("out"), {"#error"});
    check_lacks(read("out"), {"\n#error", "\x1b", "\xff", "\xe2\x80\xae"});
    if (view.starts_with("--emit"))
      check_lacks(read("out"), {"\\xae\\\n"});  // which would continue a comment
  }
  std::string valid = hostile;
  valid.replace(valid.find('\xff'), 1, "\xef\xbf\xbd");
  CHECK(json::parse(succeeds("dump m.onnx --format json").out)["inputs"][0]["name"] == valid);
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running
TEST_CASE_FIXTURE(Workspace, "Graphviz reads the drawings without a warning, as they were meant") {
  if (std::system("command -v dot >/dev/null") != 0) skip_suite("Graphviz's dot is not installed");
  const auto draw = [&](const std::string& arguments) {
    succeeds("dump -o g.dot " + arguments);
    REQUIRE(std::system(
                fmt::format("cd '{}' && dot -Tjson g.dot >g.json 2>g.err", path("").string()).c_str()) == 0);
    CHECK(read("g.err") == "");
    return read("g.json");
  };
  write("m.sg", classifier);
  const json fused = json::parse(draw("m.sg"));
  CHECK(fused["_subgraph_cnt"] == 3);
  CHECK(fused["objects"][0]["label"].get<std::string>().starts_with("kernel 0: matmul"));
  CHECK(json::parse(draw("m.sg --after import"))["edges"].size() == 10);
  check_contains(draw("m.sg --grad w --after all"), {"after differentiate", "after fuse"});
  check_contains(draw("m.sg --grad w --diff all --focus p"), {"custom_gradient"});

  write("m.onnx", hostile_model());
  const json drawing = json::parse(draw("m.onnx --after import"));
  CHECK(drawing["objects"].size() == 4);
  const json& text_drawn = drawing["objects"].back()["_ldraw_"].back()["text"];
  CHECK(text_drawn == R"(result a"];}\N&lt;<b>*/\x0a#error\x1b[2J\xff\xe2\x80\xae\2)");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace sinter::test
