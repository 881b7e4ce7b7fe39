// A Hugging Face folder as the command line's MODEL.
#include "sinter/tests/tools/workspace.hpp"
#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

TEST_CASE_FIXTURE(Workspace, "each family runs and verifies on generated inputs") {
  for (const std::string name : {"bert", "gpt2", "llama", "resnet"}) {
    write_model(path(name), tiny_cases().section(name));
    const Outcome outcome = succeeds("run " + name + " --target reference");
    check_contains(outcome.err, {"seeded random values"});
    check_contains(outcome.out, {name == "bert" ? "last_hidden_state" : "logits"});
    check_lacks(outcome.out, {"nan"});
    succeeds("verify " + name + " --target reference");
  }
}

TEST_CASE_FIXTURE(Workspace, "given inputs and sizes") {
  const zoo::Config record = tiny_cases().section("gpt2");
  write_model(path("m"), record);
  save("ids.npy", inputs_of(record).at("input_ids"));
  succeeds("run m/ --target reference --dim seq=7 --input input_ids=ids.npy --output-dir out");
  CHECK(relative_error(load("out/output_0.npy"), record.section("outputs").section("logits")) <= 2e-5);
  fails("run m --target reference --dim seq=10", 1, {"seq", "1..9"});
  check_contains(succeeds("run m --target reference --grad h.1.ln_2.bias").out,
                 {"h.1.ln_2.bias.grad: f32[12]"});
}

TEST_CASE_FIXTURE(Workspace, "a folder that cannot be loaded") {
  write("t5/config.json", R"({"model_type": "t5"})");
  fails("run t5 --target reference", 3, {"model_type", "t5"});
  fails("run t5/config.json --target reference", 1, {"give its folder"});
  write("empty/README.md", "");
  fails("run empty --target reference", 1, {"empty/config.json"});
}

}  // namespace
}  // namespace sinter::test
