// Generates code with Sinter's LLVM and with the host's own, turn about, and saves the model for
// runtime_only.
#include <cstdio>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"

extern "C" int other_llvm_version();
extern "C" int multiply_by_other_llvm(int a, int b);

int main() try {
  for (int turn = 1; turn <= 2; ++turn) {
    std::printf("LLVM %d: %d\n", other_llvm_version(), multiply_by_other_llvm(turn, 21));

    sinter::Graph cx;
    sum(relu(cx.input("x", {cx.dim("batch"), 3}) * turn - 3), -1).retrieve("y");
    const sinter::Executable model = sinter::compile(cx, {.savable = true});
    const auto outputs = model.make_context().run({{"x", sinter::Tensor::of<float>({1, 3}, {4, 5, 6})}});
    std::printf("Sinter: %g\n", outputs[0].data()[0]);
    model.save("saved.sinter");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
