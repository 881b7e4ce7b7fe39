// Measures the compiled transcendental functions against the C library in f64, on every instruction set.
// SINTER_MATH_STRIDE sets the distance between the f32 bit patterns that are tried; 1 tries them all.
#include "sinter/codegen/kernel/math/math.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/graph/ops.hpp"

using namespace sinter;

namespace {

using Floats = std::vector<float>;
using Limits = std::numeric_limits<float>;

constexpr double allowed_ulp = 4;
constexpr float infinity = Limits::infinity();
constexpr std::uint64_t pattern_count = std::uint64_t{1} << 32;
constexpr std::size_t batch_size = 1 << 16;

std::uint64_t stride() {
  constexpr std::uint64_t usual = 2039;                  // a prime, so that the low bits vary
  const char* text = std::getenv("SINTER_MATH_STRIDE");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  const std::uint64_t value = text == nullptr ? usual : std::strtoull(text, nullptr, 10);
  REQUIRE_MESSAGE((value >= 1 && value < pattern_count), "SINTER_MATH_STRIDE must be from 1 to 2^32 - 1");
  return value;
}

// Infinite unless the two agree in sign, and on whether the result is NaN, overflows or is exactly 0.
double error_in_ulp(float actual, double expected) {
  if (std::isnan(actual) || std::isnan(expected))
    return std::isnan(actual) == std::isnan(expected) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(expected)) return infinity;
  const auto rounded = static_cast<float>(expected);
  if (std::isinf(rounded) || rounded == 0) return actual == rounded ? 0 : infinity;
  constexpr std::uint64_t exponent_field = 0x7ff0'0000'0000'0000;
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(expected) & exponent_field);
  return std::abs(actual - expected) / (std::max<double>(binade, Limits::min()) * Limits::epsilon());
}

struct Function {
  const char* name;
  GraphTensor (*build)(const GraphTensor& x, const GraphTensor& y);
  double (*exact)(double x, double y);
  double low = -infinity;  // the results' range
  double high = infinity;
};

template <GraphTensor (*op)(const Operand&)>
GraphTensor of_first(const GraphTensor& x, const GraphTensor& /*y*/) {
  return op(x);
}

double exact_sigmoid(double x, double /*y*/) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}

constexpr Function exp_function{"exp", of_first<exp>, [](double x, double) { return std::exp(x); }, 0};
constexpr Function log_function{"log", of_first<log>, [](double x, double) { return std::log(x); }};
constexpr Function tanh_function{"tanh", of_first<tanh>, [](double x, double) { return std::tanh(x); }, -1,
                                 1};
constexpr Function sigmoid_function{"sigmoid", of_first<sigmoid>, exact_sigmoid, 0, 1};
constexpr Function erf_function{"erf", of_first<erf>, [](double x, double) { return std::erf(x); }, -1, 1};
constexpr Function sin_function{"sin", of_first<sin>, [](double x, double) { return std::sin(x); }, -1, 1};
constexpr Function cos_function{"cos", of_first<cos>, [](double x, double) { return std::cos(x); }, -1, 1};
constexpr float half_turn = std::numbers::pi_v<float>;
constexpr Function exp2_function{"exp2", of_first<exp2>, [](double x, double) { return std::exp2(x); }, 0};
constexpr Function expm1_function{"expm1", of_first<expm1>, [](double x, double) { return std::expm1(x); },
                                  -1};
constexpr Function log2_function{"log2", of_first<log2>, [](double x, double) { return std::log2(x); }};
constexpr Function log1p_function{"log1p", of_first<log1p>, [](double x, double) { return std::log1p(x); }};
constexpr Function tan_function{"tan", of_first<tan>, [](double x, double) { return std::tan(x); }};
constexpr Function asin_function{"asin", of_first<asin>, [](double x, double) { return std::asin(x); },
                                 -half_turn / 2, half_turn / 2};
constexpr Function acos_function{"acos", of_first<acos>, [](double x, double) { return std::acos(x); }, 0,
                                 half_turn};
constexpr Function atan_function{"atan", of_first<atan>, [](double x, double) { return std::atan(x); },
                                 -half_turn / 2, half_turn / 2};
constexpr Function sinh_function{"sinh", of_first<sinh>, [](double x, double) { return std::sinh(x); }};
constexpr Function cosh_function{"cosh", of_first<cosh>, [](double x, double) { return std::cosh(x); }, 1};
constexpr Function asinh_function{"asinh", of_first<asinh>, [](double x, double) { return std::asinh(x); }};
constexpr Function acosh_function{"acosh", of_first<acosh>, [](double x, double) { return std::acosh(x); },
                                  0};
constexpr Function atanh_function{"atanh", of_first<atanh>, [](double x, double) { return std::atanh(x); }};
constexpr Function atan2_function{"atan2",
                                  [](const GraphTensor& y, const GraphTensor& x) { return atan2(y, x); },
                                  [](double y, double x) { return std::atan2(y, x); }, -half_turn, half_turn};
constexpr Function pow_function{"pow", [](const GraphTensor& x, const GraphTensor& y) { return pow(x, y); },
                                [](double x, double y) { return std::pow(x, y); }};

constexpr std::array unary_functions{exp_function,  exp2_function,  expm1_function,   log_function,
                                     log2_function, log1p_function, sigmoid_function, erf_function,
                                     sin_function,  cos_function,   tan_function,     asin_function,
                                     acos_function, atan_function,  sinh_function,    cosh_function,
                                     tanh_function, asinh_function, acosh_function,   atanh_function};

// A function of vectors of any length, compiled for one instruction set.
class Compiled {
 public:
  Compiled(const Function& function, Isa isa, DType dtype = DType::f32)
      : context_(make_context(function, isa, dtype)) {}

  template <typename T>
  std::vector<T> operator()(const std::vector<T>& x, const std::vector<T>& y) {
    std::vector<T> result(x.size());
    const std::array extents{std::ssize(x)};
    const std::array<TensorView, 2> inputs{
        {{dtype_of<T>(), extents, x.data()}, {dtype_of<T>(), extents, y.data()}}};
    const MutableTensorView output{dtype_of<T>(), extents, result.data()};
    context_.run(inputs, {&output, 1});
    return result;
  }
  Floats operator()(const Floats& x) { return (*this)(x, x); }

 private:
  static Context make_context(const Function& function, Isa isa, DType dtype) {
    Graph cx;
    const GraphTensor x = cx.input("x", {cx.dim("n")}, dtype);
    function.build(x, cx.input("y", {cx.dim("n")}, dtype)).retrieve();
    return compile(cx, {.target = Target::cpu(isa)}).make_context({.threads = 1});
  }

  Context context_;
};

// No op is `exp_of_non_positive` alone, so this makes a kernel of it, which it applies to -|x|.
class SoftmaxWeight {
 public:
  SoftmaxWeight(const Function& /*function*/, Isa isa) : machine_(cpu::describe_machine(isa)) {
    kernel::Builder k({});
    const kernel::Buffer values = k.argument(DType::f32);
    const kernel::Lanes lanes{machine_.lanes()};
    k.for_tasks(pattern_count, [&](const Dim& task) {
      const Dim offset = task * lanes.count + k.lane(lanes.count);
      k.store(values, offset, kernel::exp_of_non_positive(-abs(k.load(values, offset, lanes))), lanes);
    });
    loaded_ = cpu::load_kernels(std::array{std::move(k).finish()}, machine_);
  }

  Floats operator()(Floats x, const Floats& /*y*/) const {
    const std::size_t count = x.size();
    x.resize(count + machine_.lanes() - 1);
    void* const buffer = x.data();
    Workspace workspace;
    loaded_.functions[0](&buffer, nullptr, 0, std::ssize(x) / machine_.lanes(), &workspace);
    x.resize(count);
    return x;
  }

 private:
  cpu::Machine machine_;
  cpu::LoadedKernels loaded_;
};

// The largest error of one function on each instruction set. A result out of range counts as infinite.
template <typename Subject = Compiled>
class Survey {
 public:
  explicit Survey(const Function& function) : function_(function) {
    for (const Isa isa : all_isas) entries_.push_back({isa, Subject(function, isa)});
  }

  void measure(const Floats& x, const Floats& y) {
    std::vector<double> expected(x.size());
    std::ranges::transform(x, y, expected.begin(), function_.exact);
    count_ += x.size();
    for (Entry& entry : entries_) {
      const Floats actual = entry.subject(x, y);
      for (std::size_t i = 0; i < x.size(); ++i) {
        const bool out_of_range = actual[i] < function_.low || actual[i] > function_.high;
        const double error = out_of_range ? infinity : error_in_ulp(actual[i], expected[i]);
        if (error > entry.worst.error) entry.worst = {error, x[i], y[i], actual[i], expected[i]};
      }
    }
  }

  void sweep() {
    const std::uint64_t step = stride();
    Floats x;
    for (std::uint64_t bits = 0; bits < pattern_count;) {
      for (x.clear(); x.size() < batch_size && bits < pattern_count; bits += step) {
        x.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      }
      measure(x, x);
    }
  }

  void report() const {
    std::string line = fmt::format("{:19} {} inputs, largest error in ULP:", function_.name, count_);
    for (const Entry& entry : entries_) {
      const Sample& worst = entry.worst;
      line += fmt::format("  {} {:.3f}", to_string(entry.isa), worst.error);
      CHECK_MESSAGE(worst.error <= allowed_ulp,
                    fmt::format("{} on {}: x = {} and y = {} give {}, not {}", function_.name,
                                to_string(entry.isa), worst.x, worst.y, worst.actual, worst.expected));
    }
    fmt::print("{}\n", line);
  }

 private:
  struct Sample {
    double error = 0;
    float x = 0;
    float y = 0;
    float actual = 0;
    double expected = 0;
  };
  struct Entry {
    Isa isa;
    Subject subject;
    Sample worst;
  };

  Function function_;
  std::vector<Entry> entries_;
  std::uint64_t count_ = 0;
};

// Appends the floats within `radius` steps of each of `centres`, and their negatives.
void add_neighbours(Floats& values, const std::vector<double>& centres, int radius) {
  for (const double centre : centres) {
    const auto middle = std::bit_cast<std::uint32_t>(static_cast<float>(centre));
    for (int step = -radius; step <= radius; ++step) {
      const auto value = std::bit_cast<float>(middle + step);
      values.insert(values.end(), {value, -value});
    }
  }
}

// Where a function overflows, underflows, levels off or changes its method. The neighbours of 0 and of
// infinity include NaNs of both kinds.
Floats boundaries() {
  using std::numbers::ln2;
  Floats values;
  add_neighbours(values,
                 {0, Limits::min(), infinity, 1, std::numbers::sqrt2, std::numbers::sqrt2 / 2, 0x1p22}, 300);
  add_neighbours(values, {3.84, 10, 20, 89, 176, 126 * ln2, 128 * ln2, 149 * ln2, 150 * ln2, 159 * ln2}, 300);
  add_neighbours(values,
                 {0x1p-25, 0x1p-24, 0.5, 90, 126, 128, 129, 149, 150, 254, 129 * ln2, 0x1p24, 0x1p32, 0x1p64},
                 300);
  for (int n = 1; n <= 1024; ++n) add_neighbours(values, {n * ln2 / 4, n * std::numbers::pi / 2}, 4);
  return values;
}

// The floats that lie unusually near a multiple of pi/2, where a sloppy reduction loses every bit.
Floats near_quarter_turns() {
  Floats values;
  for (int n = 1; n < 1 << 22; ++n) {
    const double angle = n * std::numbers::pi / 2;
    const auto nearest = static_cast<float>(angle);
    if (std::abs(nearest - angle) < 1e-5) values.insert(values.end(), {nearest, -nearest});
  }
  return values;
}

bool same_bits(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

}  // namespace

TEST_CASE("the measure of error sees each kind of mistake") {
  CHECK(error_in_ulp(1 + 3 * Limits::epsilon(), 1) == 3);
  CHECK(error_in_ulp(1, 1 - 0x1p-24) == 1);
  CHECK(error_in_ulp(7 * Limits::denorm_min(), 2 * Limits::denorm_min()) == 5);
  CHECK(error_in_ulp(infinity, 1e39) == 0);
  CHECK(error_in_ulp(Limits::max(), 1e39) == infinity);
  CHECK(error_in_ulp(infinity, Limits::max()) == infinity);
  CHECK(error_in_ulp(Limits::denorm_min(), 1e-50) == infinity);
  CHECK(error_in_ulp(0, -0.0) == infinity);
  CHECK(error_in_ulp(Limits::quiet_NaN(), 1) == infinity);
}

TEST_CASE("each function of one f32 is within 4 ULP and within its range") {
  Floats hard = boundaries();
  std::ranges::copy(near_quarter_turns(), std::back_inserter(hard));
  for (const Function& function : unary_functions) {
    Survey survey(function);
    survey.measure(hard, hard);
    survey.sweep();
    survey.report();
  }
}

TEST_CASE("a softmax's exponential is within 4 ULP, and is never subnormal") {
  const auto exact = [](double x, double /*y*/) {
    const double e = std::exp(-std::abs(x));
    return e < Limits::min() ? 0 : e;
  };
  Survey<SoftmaxWeight> survey({"exp_of_non_positive", nullptr, exact, 0, 1});
  survey.measure(boundaries(), boundaries());
  survey.sweep();
  survey.report();
}

TEST_CASE("pow is within 4 ULP, and has the C library's special cases") {
  Survey survey(pow_function);

  Floats grid;
  add_neighbours(
      grid, {0, Limits::min(), 0.5, 1, 1.5, 2, 3, 10, 127, 128, 149, 0x1p23, 0x1p24, 0x1p31, infinity}, 2);
  for (const float y : grid) survey.measure(grid, Floats(grid.size(), y));

  // Most pairs of arbitrary floats give 0 or infinity, so each y aims at a result in or just beyond f32.
  std::mt19937 random(1);
  std::uniform_real_distribution<double> log2_of_result(-155, 132);
  std::uniform_real_distribution<float> near_one(0.5, 2);
  Floats x(batch_size);
  Floats y(batch_size);
  for (std::uint64_t done = 0; done < pattern_count / stride(); done += batch_size) {
    for (std::size_t i = 0; i < batch_size; ++i) {
      x[i] = i % 3 == 0 ? near_one(random) : std::bit_cast<float>(static_cast<std::uint32_t>(random()));
      y[i] = log2_of_result(random) / std::log2(std::abs(x[i]));
      if (x[i] < 0 && i % 8 != 0) y[i] = std::round(y[i]);
    }
    survey.measure(x, y);
  }
  survey.report();
}

TEST_CASE("atan2 is within 4 ULP, and has the C library's special cases") {
  Survey survey(atan2_function);

  Floats grid;
  add_neighbours(grid, {0, Limits::min(), 0.5, 1, 3, 0x1p24, infinity}, 2);
  for (const float x : grid) survey.measure(grid, Floats(grid.size(), x));

  // Most pairs of arbitrary floats lie almost on an axis, so two in three are of like size.
  std::mt19937 random(1);
  std::uniform_real_distribution<float> ratio(-4, 4);
  const auto any_float = [&] { return std::bit_cast<float>(static_cast<std::uint32_t>(random())); };
  Floats y(batch_size);
  Floats x(batch_size);
  for (std::uint64_t done = 0; done < pattern_count / stride(); done += batch_size) {
    for (std::size_t i = 0; i < batch_size; ++i) {
      x[i] = any_float();
      y[i] = i % 3 == 0 ? any_float() : x[i] * ratio(random);
    }
    survey.measure(y, x);
  }
  survey.report();
}

TEST_CASE("the values that should be exact are") {
  for (const Isa isa : all_isas) {
    INFO(to_string(isa));
    CHECK(Compiled(exp_function, isa)({0, -0.0F, -infinity}) == Floats{1, 1, 0});
    CHECK(Compiled(log_function, isa)({1}) == Floats{0});
    CHECK(Compiled(exp2_function, isa)({0, 1, -3, 127, -149}) ==
          Floats{1, 2, 0.125, 0x1p127, Limits::denorm_min()});
    CHECK(Compiled(log2_function, isa)({1, 2, 0.125, 0x1p127, Limits::denorm_min()}) ==
          Floats{0, 1, -3, 127, -149});
    CHECK(Compiled(expm1_function, isa)({1e-10, -18, -infinity}) == Floats{1e-10, -1, -1});
    CHECK(Compiled(log1p_function, isa)({1e-10, -1}) == Floats{1e-10, -infinity});
    CHECK(Compiled(acos_function, isa)({1, 0, -1}) == Floats{0, half_turn / 2, half_turn});
    CHECK(Compiled(cosh_function, isa)({0}) == Floats{1});
    CHECK(Compiled(cos_function, isa)({0}) == Floats{1});
    CHECK(Compiled(sigmoid_function, isa)({0, 18, 1e30, infinity, -infinity}) == Floats{0.5, 1, 1, 1, 0});
    CHECK(Compiled(tanh_function, isa)({9.5, -9.5, 1e30, infinity, -infinity}) == Floats{1, -1, 1, 1, -1});
    CHECK(Compiled(erf_function, isa)({4, -4, 1e30, infinity, -infinity}) == Floats{1, -1, 1, 1, -1});
    CHECK(Compiled(pow_function, isa)(Floats{3, -2, 10, 9, 2}, Floats{2, 3, 5, 0.5, -149}) ==
          Floats{9, -8, 1e5, 3, Limits::denorm_min()});
  }
}

TEST_CASE("a result does not depend on the lanes beside it") {
  // A strange neighbour for each ordinary value, such as one that sends sin to the C library.
  const Floats strange{1e30, Limits::quiet_NaN(), -infinity, Limits::denorm_min(), 0};
  Floats x;
  for (int i = 0; i < 500; ++i) x.insert(x.end(), {0.037F * (i - 250), strange[i % strange.size()]});

  for (const Function& function : unary_functions) {
    for (const Isa isa : all_isas) {
      Compiled compiled(function, isa);
      const Floats together = compiled(x);
      int differences = 0;
      for (std::size_t i = 0; i < x.size(); ++i) differences += !same_bits(compiled({x[i]})[0], together[i]);
      CHECK_MESSAGE(differences == 0, fmt::format("{} on {}", function.name, to_string(isa)));
    }
  }
}

TEST_CASE("f64 has the C library's results") {
  const std::vector<double> x{-infinity, -800, -720, -3.25, -1e-300, 0, 0.1, 1, 2.5, 720, 1e300, infinity};
  const std::vector<double> y(x.rbegin(), x.rend());
  std::vector<Function> functions(unary_functions.begin(), unary_functions.end());
  functions.insert(functions.end(), {pow_function, atan2_function});
  for (const Function& function : functions) {
    const std::vector<double> actual = Compiled(function, Isa::native, DType::f64)(x, y);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double expected = function.exact(x[i], y[i]);
      CHECK_MESSAGE((actual[i] == expected || (std::isnan(actual[i]) && std::isnan(expected))),
                    fmt::format("{} of {} gives {}, not {}", function.name, x[i], actual[i], expected));
    }
  }
}

TEST_CASE("GELU is within 4 ULP from -1 up, and its negative tail is closer than erf could bring it") {
  constexpr double allowed_in_tail = 5e-8;
  const Function gelu_function{"gelu", [](const GraphTensor& x, const GraphTensor&) { return gelu(x); },
                               [](double x, double) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }};
  Floats body{0.0F, -0.0F, infinity, Limits::max(), Limits::quiet_NaN()};
  Floats tail{-100, -1e10F, Limits::lowest()};
  const std::uint64_t step = stride();
  for (std::uint64_t bits = 0; bits < pattern_count; bits += step) {
    const auto x = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    if (std::isfinite(x) && std::abs(x) >= 2 * Limits::min()) (x < -1 ? tail : body).push_back(x);
  }
  Survey survey(gelu_function);
  survey.measure(body, body);
  survey.report();
  for (const Isa isa : all_isas) {
    const Floats actual = Compiled(gelu_function, isa)(tail);
    double worst = 0;
    for (std::size_t i = 0; i < tail.size(); ++i) {
      const double error = std::abs(actual[i] - gelu_function.exact(tail[i], 0));
      if (!(error <= worst)) worst = std::isnan(error) ? infinity : error;
    }
    fmt::print("gelu below -1, largest absolute error on {}: {:.2g}\n", to_string(isa), worst);
    CHECK(worst < allowed_in_tail);
  }
}
