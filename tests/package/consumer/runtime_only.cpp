// Runs the model that two_llvms saved, with no compiler, and catches an error that the library throws.
#include <cstdio>

#include "sinter/runtime/artifact.hpp"

int main() try {
  sinter::Context context = sinter::load_artifact("saved.sinter").make_context();
  std::printf("loaded: %g\n",
              context.run({{"x", sinter::Tensor::of<float>({1, 3}, {1, 2, 3})}})[0].data()[0]);
  try {
    context.run({{"x", sinter::Tensor::of<float>({1, 2}, {1, 2})}});
  } catch (const sinter::Error& error) {
    if (error.code() == sinter::ErrorCode::shape_mismatch) std::puts("refused: a wrong shape");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
