// Writes the artifacts that the C API's test and a build without a compiler run, into the folder given.
#include "sinter/codegen/artifact.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): which fails the test, as it should
  using namespace sinter;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  for (const int version : {0, 1})
    compile_to_file(test::served_graph(version), folder / test::served_file(version));

  // rows[i] = 10 * table[ids[i]], by way of a tensor in the arena.
  Graph cx;
  const GraphTensor table = cx.constant(Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6}));
  (gather(table, cx.input("ids", {cx.dim("n")}, DType::i64)) * 10).retrieve("rows");
  compile_to_file(cx, folder / "lookup.sinter", {.passes = {.disabled_passes = {"fuse"}}});
}
