// `sinter_copy_tensors FROM TO` copies a safetensors file or index, and prints each tensor's name, type and
// values on the way. It is Sinter's side of the exchange in agreement.py.
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/weights/safetensors.hpp"

using namespace sinter;

// Small enough to spread a few small tensors over several shards.
constexpr std::int64_t shard_bytes = 1000;

int main(int argc, char** argv) try {
  if (argc != 3) fail(ErrorCode::invalid_argument, "usage: sinter_copy_tensors FROM TO");
  const NamedTensors tensors = safetensors::load(argv[1]);
  for (const auto& [name, tensor] : tensors) {
    const Tensor values = tensor.cast(DType::f64);
    fmt::print("{} {} {}\n", name, tensor.type(), fmt::join(values.data<double>(), " "));
  }
  safetensors::save(argv[2], tensors, {safetensors::Reader(argv[1]).metadata(), shard_bytes});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sinter_copy_tensors: %s\n", error.what());
  return 1;
}
