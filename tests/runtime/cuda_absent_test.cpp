// A build with SINTER_WITH_CUDA off.
#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

TEST_CASE("asking for CUDA says how to get it") {
  Graph cx;
  abs(cx.input("x", {4})).retrieve("y");
  CHECK_ERROR(CudaDevice(), unsupported, "SINTER_WITH_CUDA=ON");
  for (const int architecture : {0, 80}) {
    const CompileOptions options{.target = Target::cuda({.architecture = architecture})};
    CHECK_ERROR(compile(cx, options), unsupported, "SINTER_WITH_CUDA=ON");
  }
}
