// The commands that show or time generated code.
#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

constexpr std::string_view two_products = R"(
x = input f32[n,4]; v = input f32[4,300]; w = input f32[300,2]
h = matmul x v @from="first"; g = tanh h @from="first"; y = matmul g w @from="second"
return y)";

TEST_CASE_FIXTURE(Workspace, "bench reports JSON, and only JSON, on standard output") {
  write("m.sg", two_products);
  const auto json =
      nlohmann::json::parse(succeeds("bench m.sg --json --seconds 0 --dim n=10 --threads 2").out);
  CHECK(json.size() == 9);
  CHECK(json.at("compile_ms").is_number_float());
  CHECK(json.at("median_ms").get<double>() <= json.at("p99_ms").get<double>());
  CHECK(json.at("kernels").get<int>() == 2);
  CHECK(json.at("arena_bytes").get<int>() >= 10 * 300 * 4);
  CHECK(json.at("flops").get<int>() == 2 * 10 * 4 * 300 + 10 * 300 + 2 * 10 * 300 * 2);
  CHECK(json.at("runs").get<int>() == 5);
  CHECK(json.at("peak_rss_bytes").get<std::int64_t>() > 1 << 20);
  CHECK(json.at("running_rss_bytes").get<std::int64_t>() > 1 << 20);
}

TEST_CASE_FIXTURE(Workspace, "dump reports the passes and the kernel count") {
  write("m.sg", two_products);
  check_contains(succeeds("dump m.sg").out,
                 {"f32[n,2]", "nodes before", "\nsimplify.1 ", "\nfuse ", "\n2 kernels\n"});
  check_contains(succeeds("dump m.sg --disable-pass fuse").out, {"\n3 kernels\n"});
}

TEST_CASE_FIXTURE(Workspace, "dump shows each stage of code generation") {
  write("m.sg", two_products);
  const std::string fusion = succeeds("dump m.sg --after fuse").out;
  check_contains(fusion, {"kernel", "matmul", "tanh"});
  check_contains(succeeds("dump m.sg --after all").out, {"# after fuse\n" + fusion});
  check_contains(succeeds("dump m.sg --emit kernels").out, {"kernel", "fma"});
  check_contains(succeeds("dump m.sg --emit llvm --isa avx512").out, {"define ", "<16 x float>"});
  check_lacks(succeeds("dump m.sg --emit llvm --isa sse").out, {"<16 x float>"});
  CHECK(succeeds("dump m.sg --emit asm -o m.s").out == "");
  check_contains(read("m.s"), {".text", "ret"});
}

TEST_CASE_FIXTURE(Workspace, "the flags for lower precision reach the graph, the cache and verify") {
  std::string weights = "0.1";
  for (int i = 1; i < 64 * 64; ++i) weights += ",0." + std::to_string(i);
  write("m.sg", "x = input f32[3,64]; w = constant f32[64,64] [" + weights + "]; y = matmul x w; return y");
  succeeds("run m.sg --output-dir exact");
  for (const auto& [flag, type] : {std::pair<std::string, std::string>{"--weights f16", " f16[64,64]"},
                                   {"--weights bf16", "bf16[64,64]"},
                                   {"--weights int8", "i8[64,64]"},
                                   {"--precision bf16", "to=bf16"}}) {
    check_contains(succeeds("dump m.sg --after lower-precision " + flag).out, {type, "to=f32"});
    check_contains(succeeds("verify m.sg " + flag).out, {"agrees"});
    succeeds("run m.sg --output-dir rounded " + flag);
    CHECK((read("rounded/output_0.npy") != read("exact/output_0.npy")));
  }
}

TEST_CASE_FIXTURE(Workspace, "the bundled example is right under every schedule") {
  std::filesystem::copy_file("examples/attention_block.sg", path("m.sg"));
  for (const std::string isa : {"native", "avx512", "avx2", "sse", "neon"}) {
    check_contains(succeeds("verify m.sg --isa " + isa).out, {"y: f32[1,16,64] agrees"});
  }
  check_contains(succeeds("dump m.sg --emit graph").out, {"= layer_norm ", "= attention "});
}

}  // namespace
}  // namespace sinter::test
