// Embedding Sinter in a program: compiles a BERT-style encoder once, then times it at several shapes.
//
//   build/bin/encoder_latency "$(tools/fetch-model minilm)"
#include <chrono>

#include <fmt/core.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/modules/onnx/onnx.hpp"

namespace {

template <typename Function>
double milliseconds(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// A real program would take these from a tokeniser.
std::vector<sinter::Tensor> make_inputs(const sinter::Signature& signature, const sinter::Extents& shape) {
  std::vector<sinter::Tensor> inputs;
  for (const sinter::Port& port : signature.inputs) {
    sinter::Tensor& input = inputs.emplace_back(sinter::DType::i64, shape);
    const std::span<std::int64_t> values = input.mutable_data<std::int64_t>();
    if (port.name == "attention_mask") std::ranges::fill(values, 1);
    if (port.name == "input_ids") std::ranges::generate(values, [id = 1000]() mutable { return id++; });
  }
  return inputs;
}

double median_latency(const sinter::Executable& executable, sinter::Context& context,
                      const sinter::Extents& shape) {
  const std::vector<sinter::Tensor> inputs = make_inputs(executable.signature(), shape);
  std::vector<sinter::Tensor> outputs = context.run(inputs);

  // Given views of the caller's own buffers, a run allocates nothing.
  std::vector<sinter::TensorView> input_views(inputs.size());
  std::vector<sinter::MutableTensorView> output_views(outputs.size());
  std::ranges::transform(inputs, input_views.begin(), &sinter::Tensor::view);
  std::ranges::transform(outputs, output_views.begin(), &sinter::Tensor::mutable_view);
  std::vector<double> times(11);
  for (double& time : times) time = milliseconds([&] { context.run(input_views, output_views); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void compile_and_time(const char* path) {
  // One Executable serves every shape and every thread. Each thread makes a Context of its own.
  std::optional<sinter::Executable> executable;
  const double compile_time = milliseconds([&] { executable = sinter::compile(sinter::onnx::load(path)); });
  sinter::Context context = executable->make_context();
  fmt::print("loaded and compiled in {:.0f} ms: {} kernels, {} threads\n\n", compile_time,
             executable->kernel_count(), sinter::available_threads());

  fmt::print("batch  tokens  median latency\n");
  for (const sinter::Extents& shape : {sinter::Extents{1, 1}, {1, 16}, {1, 128}, {3, 77}, {16, 128}}) {
    fmt::print("{:5}  {:6}  {:11.2f} ms\n", shape[0], shape[1], median_latency(*executable, context, shape));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: encoder_latency MODEL.onnx\n", stderr);
    return 2;
  }
  try {
    compile_and_time(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "encoder_latency: %s\n", error.what());
    return 1;
  }
}
