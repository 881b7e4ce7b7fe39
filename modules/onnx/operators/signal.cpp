// Windows, filters and Fourier transforms. A last axis of size 2 holds complex numbers, and one of size 1
// real ones.
#include <numbers>

#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

// a - b cos(t) + c cos(2t), as t makes one turn.
GraphTensor cosine_window(Call& call, double a, double b, double c) {
  Graph& graph = call.graph();
  const Dim size = call.input_dim(0);
  const GraphTensor period = graph.dim_value(call.flag("periodic", true) ? size : size - 1, DType::f64);
  const GraphTensor angle = cast(graph.iota(size), DType::f64) * turn / period;
  return cast(a - b * cos(angle) + c * cos(2 * angle), dtype_attribute(call, "output_datatype", DType::f32));
}

Results import_hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }

Results import_hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha").value_or(0.54F), call.real("beta").value_or(0.46F), 0);
}

Results import_blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

struct Complex {
  GraphTensor real;
  std::optional<GraphTensor> imaginary;
};

// The parts in f64, with `axis` last.
Complex parts_along(const GraphTensor& x, int axis) {
  if (!x.dim(-1).is_static()) refuse("a signal that may be either real or complex");
  if (x.dim(-1) != 1 && x.dim(-1) != 2) reject("{} is neither real nor complex", x.type());
  const auto part = [&](int index) {
    return swapaxes(squeeze(slice(cast(x, DType::f64), -1, {index, index + 1}), -1), axis, -1);
  };
  return {part(0), x.dim(-1) == 2 ? std::optional(part(1)) : std::nullopt};
}

// The first `count` of the sums of x[j] * exp(sign * i * turn * j * k / length), each as a last axis of two.
// The terms from `length` on are left out.
GraphTensor fourier_sums(const Complex& x, const Dim& length, const Dim& count, double sign) {
  Graph graph = x.real.graph();
  const Dim terms = min(x.real.dim(-1), length);
  const GraphTensor steps = mod(unsqueeze(graph.iota(terms), 1) * graph.iota(count), graph.dim_value(length));
  const GraphTensor angles = cast(steps, DType::f64) * (sign * turn) / graph.dim_value(length, DType::f64);
  const GraphTensor cosines = cos(angles);
  const GraphTensor sines = sin(angles);
  const GraphTensor a = slice(x.real, -1, {0, terms});
  if (!x.imaginary) return stack({matmul(a, cosines), matmul(a, sines)}, -1);
  const GraphTensor b = slice(*x.imaginary, -1, {0, terms});
  return stack({matmul(a, cosines) - matmul(b, sines), matmul(a, sines) + matmul(b, cosines)}, -1);
}

// The real signal whose spectrum begins with `x`. Each term but the first and the middle one stands for its
// mirror image too.
GraphTensor real_inverse(Complex x, const Dim& length) {
  Graph graph = x.real.graph();
  const GraphTensor twice = graph.iota(x.real.dim(-1)) * 2;
  const GraphTensor end = graph.dim_value(length);
  const GraphTensor copies = cast(twice <= end, DType::f64) + cast((twice > 0) & (twice < end), DType::f64);
  x.real = x.real * copies;
  if (x.imaginary) x.imaginary = *x.imaginary * copies;
  return slice(fourier_sums(x, length, length, 1), -1, {0, 1});
}

int transform_axis(Call& call) {
  const int rank = call.input(0).rank();
  std::int64_t listed = call.opset() < 20 ? call.integer("axis").value_or(1) : -2;
  if (call.opset() >= 20 && call.has_input(2)) listed = call.input_integer(2);
  const int axis = to_axis(listed, rank);
  if (axis == rank - 1) reject("the last axis holds the parts of a number");
  return axis;
}

Results import_dft(Call& call) {
  const GraphTensor input = call.input(0);
  const int axis = transform_axis(call);
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  // ONNX's cases for this expect one FFT's rounding errors where the result is 0, which exact sums cannot
  // give.
  if (inverse && !one_sided && input.dtype() != DType::f64) refuse("a complex inverse in less than f64");
  const Dim given = input.dim(axis);
  const Dim length = call.has_input(1) ? call.input_dim(1) : (inverse && one_sided ? 2 * given - 2 : given);
  const Complex x = parts_along(input, axis);
  GraphTensor y = inverse && one_sided
                      ? real_inverse(x, length)
                      : fourier_sums(x, length, one_sided ? length / 2 + 1 : length, inverse ? 1 : -1);
  if (inverse) y = y / call.graph().dim_value(length, DType::f64);
  return cast(swapaxes(y, axis, -2), input.dtype());
}

Results import_stft(Call& call) {
  Graph& graph = call.graph();
  const GraphTensor signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  if (signal.rank() != 3) reject("the signal {} is not [batch, length, parts]", signal.type());
  const std::int64_t step = call.input_integer(1);
  if (step < 1) reject("the step is {}", step);
  const std::optional<GraphTensor> window = call.optional_input(2);
  const Dim length = call.has_input(3) ? call.input_dim(3) : (window ? window->dim(0) : signal.dim(1));
  const GraphTensor starts = unsqueeze(graph.iota((signal.dim(1) - length) / step + 1), 1) * step;
  GraphTensor frames = cast(gather(signal, starts + graph.iota(length), 1), DType::f64);
  if (window) frames = frames * reshape(cast(*window, DType::f64), {length, 1});
  const Dim count = call.flag("onesided", true) ? length / 2 + 1 : length;
  return cast(fourier_sums(parts_along(frames, 2), length, count, -1), signal.dtype());
}

// Triangles whose corners are evenly spaced in log(1 + hertz / 700), and then rounded down to a frequency
// bin.
Results import_mel_weight_matrix(Call& call) {
  constexpr double knee = 700;
  Graph& graph = call.graph();
  const Dim filters = call.input_dim(0);
  const Dim length = call.input_dim(1);
  const auto number = [&](int index) { return cast(reshape(call.input(index), {}), DType::f64); };
  const GraphTensor lowest = log1p(number(3) / knee);
  const GraphTensor step = (log1p(number(4) / knee) - lowest) / graph.dim_value(filters + 2, DType::f64);
  const GraphTensor hertz = expm1(cast(graph.iota(filters + 2), DType::f64) * step + lowest) * knee;
  const GraphTensor corners = floor(hertz * graph.dim_value(length + 1, DType::f64) / number(2));
  const GraphTensor left = slice(corners, 0, {0, -2});
  const GraphTensor peak = slice(corners, 0, {1, -1});
  const GraphTensor right = slice(corners, 0, {2});
  const GraphTensor bin = unsqueeze(cast(graph.iota(length / 2 + 1), DType::f64), 1);
  const GraphTensor slope = where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return cast(where(equal(bin, peak), 1, relu(slope)), dtype_attribute(call, "output_datatype", DType::f32));
}

constexpr auto table = std::to_array<Operator>({
    {"HannWindow", 17, import_hann_window},
    {"HammingWindow", 17, import_hamming_window},
    {"BlackmanWindow", 17, import_blackman_window},
    {"MelWeightMatrix", 17, import_mel_weight_matrix},
    {"DFT", 17, import_dft, "Takes time quadratic in the length. An inverse must be one-sided, or in f64."},
    {"STFT", 17, import_stft, "Takes time quadratic in a frame's length."},
});

}  // namespace

std::span<const Operator> signal_operators() { return table; }

}  // namespace sinter::onnx
