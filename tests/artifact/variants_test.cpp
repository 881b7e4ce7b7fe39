// One artifact for several processors.
#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/cpu/portability.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/runtime/artifact/load.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/tests/artifact/models.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

#if defined(__x86_64__)
TEST_CASE_FIXTURE(Workspace, "the best level that the CPU has is chosen, and each that it has runs") {
  const std::array isas = {Isa::sse, Isa::avx512, Isa::avx2};
  compile_to_file(
      dense_layer(), path("m.sinter"),
      {.targets = {Target::cpu(isas[0]), Target::cpu(isas[1]), Target::cpu(isas[2]), Target::cpu()}});
  const artifact::Contents contents = artifact::read_contents(path("m.sinter"));
  REQUIRE(artifact::list_processors(contents) == "x86-64-v2, x86-64-v4, x86-64-v3");
  CHECK(artifact::choose_variant(contents, 0).processor ==
        std::string(cpu::level_name(cpu::describe_machine(Isa::native).isa)));
  for (std::size_t i = 0; i < isas.size(); ++i) {
    const artifact::Contents one{.variants = {contents.variants[i]}};
    if (cpu::host_runs(isas[i])) {
      check_agrees(artifact::instantiate(one, "it"), dense_layer().ir(), dense_inputs());
    } else {
      CHECK_ERROR(artifact::instantiate(one, "it"), unsupported, "and this CPU is x86-64-v");
    }
  }
  CHECK_ERROR(compile_to_file(dense_layer(), path("n.sinter"), {.targets = {Target::cpu(Isa::neon)}}),
              unsupported, "armv8-a");
}
#endif

TEST_CASE_FIXTURE(Workspace, "an artifact needs a target, and is not for CPUs and GPUs at once") {
  CHECK_ERROR(compile_to_file(dense_layer(), path("m.sinter"), {.targets = {}}), invalid_argument,
              "a target");
  CHECK_ERROR(compile_to_file(dense_layer(), path("m.sinter"), {.targets = {Target::cpu(), Target::cuda()}}),
              invalid_argument, "not both");
}

TEST_CASE_FIXTURE(Workspace, "CUDA: the newest architecture that the GPU has is chosen, with no NVRTC") {
  const int own = CudaDevice().architecture();
  const Target newer = Target::cuda({.architecture = own + 10});
  compile_to_file(dense_layer(), path("all.sinter"),
                  {.targets = {Target::cuda({.architecture = 75}), newer, Target::cuda()}});
  compile_to_file(dense_layer(), path("newer.sinter"), {.targets = {newer}});

  const ChangedVariable no_compiler("SINTER_NVRTC", path("absent.so").c_str());
  const artifact::Contents contents = artifact::read_contents(path("all.sinter"));
  CHECK(artifact::choose_variant(contents, 0).processor == "sm_" + std::to_string(own));
  CHECK(contents.variants.front().constants.back().bytes().data() ==
        contents.variants.back().constants.back().bytes().data());
  check_agrees(load_artifact(path("all.sinter")), dense_layer().ir(), dense_inputs());
  CHECK_ERROR(load_artifact(path("newer.sinter")), unsupported, "is sm_" + std::to_string(own));
}

TEST_CASE_FIXTURE(Workspace,
                  "CUDA: the command line runs an artifact on its GPU, or says that there is none") {
  write("m.sg", lookup_graph);
  check_contains(succeeds("compile m.sg --target cuda --arch sm_75,sm_80 -o m.sinter").out, {"sm_75, sm_80"});
  const ChangedVariable no_driver("SINTER_CUDA_DRIVER", path("absent.so").c_str());
  fails("run m.sinter", 3, {"m.sinter", "its code is for sm_75, sm_80"});
  succeeds("run m.sinter --target reference");
}

}  // namespace
}  // namespace sinter::test
