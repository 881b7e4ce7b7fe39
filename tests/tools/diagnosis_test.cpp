// The commands that say why a model is wrong or slow.
#include <cmath>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

constexpr std::string_view two_products = R"(
x = input f32[n,4]; v = input f32[4,300]; w = input f32[300,2]
h = matmul x v @from="first"; g = tanh h @from="first"; y = matmul g w @from="sec\"ond\x1b"
return y)";

TEST_CASE_FIXTURE(Workspace, "verify names a rewrite, and saves a graph that shows it with no other input") {
  write("m.sg", R"(x = input f32[n,40]; w = input f32[40,40]
      h = matmul x w; a = mul h 1; e = exp a; z = mul e 0 @from="gate"; y = add z h; return y)");
  save("x.npy", Tensor::of({2, 40}, std::vector<float>(80, 10)));
  save("w.npy", Tensor::of({40, 40}, std::vector<float>(1600, 1)));
  const std::string command = "verify m.sg --input x=x.npy --input w=w.npy";
  check_lacks(succeeds(command).out, {"cause", "reproducer"});
  CHECK_FALSE(std::filesystem::exists(path("m.repro.sg")));

  const Outcome wrong = sinter(command + " --fast-math");
  CHECK(wrong.status == 1);
  check_contains(wrong.out,
                 {"cause: rewrite 2, by the rule 'multiply-by-zero' of the pass 'simplify', at mul (gate)",
                  "reproducer: m.repro.sg, with 1 op "});
  succeeds(command + " --fast-math --max-rewrites 1");
  succeeds(command + " --fast-math --disable-rule multiply-by-zero");

  succeeds("verify m.repro.sg");
  const Outcome again = sinter("verify m.repro.sg --fast-math");
  CHECK(again.status == 1);
  check_contains(again.out, {"the rule 'multiply-by-zero'"});
  check_lacks(again.out, {"reproducer"});

  check_contains(sinter(command + " --fast-math -o small.sg").out, {"reproducer: small.sg"});
  check_lacks(read("small.sg"), {"matmul"});
  const Outcome unsaved = sinter(command + " --fast-math -o no/such/folder.sg");
  check_contains(unsaved.out, {"multiply-by-zero"});
  check_contains(unsaved.err, {"no/such/folder.sg"});
}

TEST_CASE_FIXTURE(Workspace, "run --check-finite names the node, and still gives the outputs") {
  write("m.sg", "x = input f32[2]; l = log x @from=\"/head/Log\"; y = add l 1; return y");
  check_contains(succeeds("run m.sg --check-finite").out, {"y: f32[2] = "});
  save("x.npy", Tensor::of<float>({2}, {1, -2}));
  const Outcome outcome = sinter("run m.sg --input x=x.npy --check-finite --output-dir out");
  CHECK(outcome.status == 1);
  check_contains(outcome.err, {"log 'l' (/head/Log) makes NaN in 1 of 2 elements, first at [1], from -2"});
  CHECK(std::isnan(load("out/output_0.npy").as_double(1)));
  succeeds("run m.sg --input x=x.npy");
}

TEST_CASE_FIXTURE(Workspace, "run --check-finite sees an overflow that only compiled code has") {
  write("m.sg", R"(x = input f32[1,3] pinned=f32[1,3] [3e38,1,3e38]; w = constant f32[3,2] [2,2,1,0,-2,-2]
                   y = matmul x w; return y)");
  succeeds("run m.sg --check-finite --target reference");
  const Outcome outcome = sinter("run m.sg --check-finite");
  CHECK(outcome.status == 1);
  check_contains(outcome.err, {"output 'y' has", "only the compiled code"});
}

TEST_CASE_FIXTURE(Workspace, "bench --profile sets each kernel against the machine's limits") {
  write("m.sg", two_products);
  const auto json = nlohmann::json::parse(
      succeeds("bench m.sg --json --trace t.json --seconds 0 --dim n=10 --threads 1").out);
  const auto& profile = json.at("profile");
  REQUIRE(profile.size() == 2);
  const auto& second = profile[1];
  const double flops = 2 * 10 * 300 * 2;
  const double bytes = 4 * (10 * 300 + 300 * 2 + 10 * 2);
  const double ms = second.at("ms");
  CHECK(second.at("origin").get<std::string>() == "sec\"ond\x1b");
  CHECK(second.at("gflops").get<double>() == doctest::Approx(flops / ms / 1e6));
  CHECK(second.at("gbs").get<double>() == doctest::Approx(bytes / ms / 1e6));
  CHECK(second.at("flops_share").get<double>() * json.at("peak_gflops").get<double>() ==
        doctest::Approx(flops / ms / 1e6));
  CHECK(second.at("bandwidth_share").get<double>() * json.at("peak_gbs").get<double>() ==
        doctest::Approx(bytes / ms / 1e6));

  std::vector<nlohmann::json> slices;
  const auto trace = nlohmann::json::parse(read("t.json"));
  std::ranges::copy_if(trace.at("traceEvents"), std::back_inserter(slices),
                       [](const nlohmann::json& event) { return event.at("ph") == "X"; });
  REQUIRE(slices.size() == 2);
  CHECK(slices[1].at("dur").get<double>() == doctest::Approx(ms * 1e3));
  CHECK(slices[1].at("ts").get<double>() >= slices[0].at("dur").get<double>());
  CHECK(slices[1].at("args").at("bytes").get<double>() == bytes);

  check_contains(succeeds("bench m.sg --profile --seconds 0").out,
                 {"kernels      2", "GFLOP/s  of peak", "first", "sec\"ond\\x1b", "The peaks"});
}

TEST_CASE_FIXTURE(Workspace, "dump --profile puts the times and the limits in the inspection") {
  write("m.sg", two_products);
  const auto json = nlohmann::json::parse(succeeds("dump m.sg --profile --format json --threads 1").out);
  CHECK(json.at("profile").at("kernel_ms").size() == 2);
  CHECK(json.at("profile").at("threads").get<int>() == 1);
  CHECK(json.at("profile").at("peak_gbs").is_number_float());
}

}  // namespace
}  // namespace sinter::test
