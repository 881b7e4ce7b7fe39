// What the command line has only for CUDA, on the simulator. The other suites try that target too.
#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "sinter/tests/support/changed_variable.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

constexpr int bad_input = 1;
constexpr int unsupported = 3;

TEST_CASE_FIXTURE(Workspace, "bench stages host buffers, unless they stay on the device") {
  write("m.sg", lookup_graph);
  const auto bench = [&](const std::string& flags) {
    return nlohmann::json::parse(
        succeeds("bench m.sg --target cuda --json --seconds 0 --dim batch=100 --dim seq=8" + flags).out);
  };
  const nlohmann::json staged = bench("");
  CHECK(staged.at("kernels").get<int>() == 1);
  CHECK(staged.at("arena_bytes").get<int>() >= 100 * 8 * (8 + 4 + 4));
  const nlohmann::json resident = bench(" --on-device --profile");
  CHECK(resident.at("arena_bytes").get<int>() == 0);
  CHECK(resident.at("runs").get<int>() == 5);
  CHECK(resident.at("profile").size() == 1);
}

TEST_CASE_FIXTURE(Workspace, "dump shows CUDA source and PTX with no driver") {
  write("m.sg", lookup_graph);
  check_contains(succeeds("dump m.sg --target cuda").out, {"\n1 kernel\n"});
  const ChangedVariable no_driver("SINTER_CUDA_DRIVER", "libsinter-no-such-driver.so");
  check_contains(succeeds("dump m.sg --emit ptx").out, {"simulated ptx 80"});
  check_contains(succeeds("dump m.sg --emit ptx --arch sm_90").out, {"simulated ptx 90"});
  const ChangedVariable no_nvrtc("SINTER_NVRTC", "libsinter-no-such-nvrtc.so");
  check_contains(succeeds("dump m.sg --emit cuda").out, {"__global__", "sinter_kernel_0", "gather"});
  check_contains(succeeds("dump m.sg --emit kernels --target cuda").out, {"kernel 0"});
  fails("dump m.sg --emit ptx", unsupported, {"cannot load NVRTC"});
}

TEST_CASE_FIXTURE(Workspace, "verify allows for TF32 only when it is asked for") {
  write("m.sg", "x = input f32[4]; y = maximum x 1; return y");
  check_contains(succeeds("verify m.sg --target cuda").out, {"allowed 0.0001)"});
  check_contains(succeeds("verify m.sg --target cuda --tf32").out, {"allowed 0.01)"});
}

TEST_CASE_FIXTURE(Workspace, "a machine that cannot run the model") {
  write("m.sg", lookup_graph);
  const auto fails_with = [&](const char* variable, const char* value, int status, Words words) {
    const ChangedVariable changed(variable, value);
    fails("run m.sg --target cuda", status, words);
  };
  fails_with("SINTER_CUDA_DRIVER", "libsinter-no-such-driver.so", unsupported, {"NVIDIA driver"});
  fails_with("SINTER_SIMULATOR_DEVICES", "none", unsupported, {"no CUDA device"});
  fails_with("SINTER_SIMULATOR_DEVICES", "70", unsupported, {"sm_70", "too old"});
  fails_with("SINTER_SIMULATOR_MEMORY", "100", bad_input, {"out of memory"});
  fails("run m.sg --target cuda --arch sm_90", unsupported, {"cannot run code for sm_90"});
  fails("dump m.sg --emit cuda --arch sm_70", unsupported, {"sm_75 or later"});
}

}  // namespace
}  // namespace sinter::test
