// Dims, dtypes, tensors and signatures, on values worked by hand.
#include <bit>
#include <cmath>

#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/signature.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

namespace {

constexpr std::int64_t int64_max = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t int64_min = std::numeric_limits<std::int64_t>::min();

// A 16-bit float's magnitude from its fields, reading the pattern of infinity as the next power of two.
double decode(int bits, int mantissa_bits) {
  const int bias = (1 << (14 - mantissa_bits)) - 1;
  const int exponent = bits >> mantissa_bits;
  const double fraction = std::ldexp(bits & ((1 << mantissa_bits) - 1), -mantissa_bits);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

// Every value converts both ways, and so does each side of every tie between neighbours.
template <typename Half>
void check_every_value(int mantissa_bits) {
  const int infinity = 0x7FFF >> mantissa_bits << mantissa_bits;
  const auto widen = [](int bits) {
    return static_cast<float>(std::bit_cast<Half>(static_cast<std::uint16_t>(bits)));
  };
  for (const int sign : {0, 0x8000}) {
    const float unit = sign == 0 ? 1 : -1;
    const auto narrow = [&](float magnitude) { return Half(unit * magnitude).bits ^ sign; };
    for (int bits = 0; bits < infinity; ++bits) {
      const auto value = static_cast<float>(decode(bits, mantissa_bits));
      const auto tie = static_cast<float>((value + decode(bits + 1, mantissa_bits)) / 2);
      const bool right =
          std::bit_cast<std::uint32_t>(widen(sign | bits)) == std::bit_cast<std::uint32_t>(unit * value) &&
          narrow(value) == bits && narrow(std::nextafter(tie, 0.0F)) == bits &&
          narrow(tie) == bits + bits % 2 && narrow(std::nextafter(tie, INFINITY)) == bits + 1;
      if (!right) FAIL("wrong at the pattern ", sign | bits);
    }
    CHECK(widen(sign | infinity) == unit * INFINITY);
    CHECK(narrow(INFINITY) == infinity);
    CHECK(narrow(std::numeric_limits<float>::max()) == infinity);
    for (int bits = infinity + 1; bits < 0x8000; ++bits) REQUIRE(std::isnan(widen(sign | bits)));
  }
  // A NaN whose payload lies wholly in the bits that are dropped.
  CHECK(std::isnan(static_cast<float>(Half(std::bit_cast<float>(0x7F800001)))));
}

Signature two_inputs() {
  const Dim batch = Dim::symbol("batch");
  const Dim seq = Dim::symbol("seq", {1, 8});
  return {.inputs = {{"ids", {DType::i64, {batch, seq}}}, {"past", {DType::f32, {batch, 2 * seq, 3}}}},
          .requirements = {{batch, Requirement::Relation::at_most, seq, "too many rows"}}};
}

Bindings bind_shapes(const std::vector<Extents>& extents) { return two_inputs().bind(extents); }

void bind_tensors(const Signature& signature, const std::vector<TensorView>& views) {
  Bindings bindings;
  signature.bind(views, bindings);
}

}  // namespace

TEST_CASE("equal polynomials have one form") {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  CHECK((a + b) * (a - b) == a * a - b * b);
  CHECK((b + 1 + a).hash() == (a + b + 1).hash());
  CHECK((a + 3 - a).value() == 3);
  CHECK(min(a, b) == min(b, a));
  CHECK(((a + 8) * (a - 3) + b) % (a + 8) == b % (a + 8));
  CHECK(a != b);
  CHECK(to_string(1 + b * a * 2 - a) == "2*a*b-a+1");
  CHECK(to_string(2 * ((a + 1) / b)) == "2*((a+1)/b)");
  CHECK(to_string(Dim::symbol("batch size")) == "\"batch size\"");
  CHECK((a * b + a / b).symbols() == std::vector{a, b});
}

TEST_CASE("division of Dims rounds down") {
  CHECK(Dim(-7) / 2 == -4);
  CHECK(Dim(-7) % 2 == 1);
  CHECK(Dim(7) / -2 == -4);
  CHECK(Dim(7) % -2 == -1);
  CHECK(Dim(int64_max) % -2 == -1);
  CHECK(Dim(int64_min) % 3 == 1);
  CHECK(ceil_div(7, 2) == 4);
  const Dim a = Dim::symbol("a");
  CHECK(((2 * a + counter("i", 2)) / -2).evaluate({{"a", 0}, {"i", 1}}) == -1);
}

TEST_CASE("division undoes the strides of a row-major index") {
  const Dim n = Dim::symbol("n");
  const Dim row = counter("row", Dim::symbol("rows"));
  const Dim i = counter("i", n);
  const Dim lane = counter("lane", 32);
  CHECK((row * n + i) / n == row);
  CHECK((row * n + i) % n == i);
  CHECK(((row * n + i) * 32 + lane) / (32 * n) == row);
  CHECK((32 * i + lane) / 64 == i / 2);
  CHECK(merge_remainders(row / n * n * 4 + row % n * 4 + 1) == 4 * row + 1);
  CHECK(counter("only", 1) == 0);
  CHECK(stride_of(row * n + 3 * row + i, "row") == n + 3);
  CHECK_FALSE(stride_of(row / 2, "row").has_value());
}

TEST_CASE("substitution reaches a counter's extent") {
  const Dim n = Dim::symbol("n", {1, 4});
  const Dim i = counter("i", n).substitute(
      [&](std::string_view name) { return name == "n" ? std::optional(2 * n) : std::nullopt; });
  CHECK(i.bounds() == Interval{0, 7});
  CHECK_FALSE(provably_at_most(i, n));
  CHECK(provably_at_most(i + 1, 2 * n));
}

TEST_CASE("bounds settle comparisons") {
  const Dim seq = Dim::symbol("seq", {1, 512});
  const Dim n = Dim::symbol("n");
  CHECK((2 * seq - 1).bounds() == Interval{1, 1023});
  CHECK(min(seq, 512) == seq);
  CHECK(max(seq, 1) == seq);
  CHECK(provably_at_most(min(n, seq), n));
  CHECK(provably_at_most(n / 2, n));
  CHECK_FALSE(provably_at_most(seq, 511));
  CHECK_FALSE(provably_at_most(n, int64_max - 1));
  CHECK_FALSE(provably_at_most(n * seq, n * n));
}

TEST_CASE("a Dim refuses what it cannot answer") {
  const Dim n = Dim::symbol("n");
  CHECK_ERROR(n.value(), invalid_argument, "not known until a run");
  CHECK_ERROR(n.evaluate({}), invalid_argument, "'n'");
  CHECK_ERROR(Dim(int64_max) + 1, shape_mismatch, "overflows");
  CHECK_ERROR(Dim(int64_min) / -1, shape_mismatch, "overflows");
  CHECK_ERROR((n * n).evaluate({{"n", int64_max / 2}}), shape_mismatch, "overflows");
  CHECK_ERROR(Dim::symbol(""), invalid_argument, "needs a name");
  CHECK_ERROR(Dim::symbol("n", {3, 2}), invalid_argument, "3..2");
}

TEST_CASE("every f16 converts exactly, and floats round to the nearest even one") {
  check_every_value<Float16>(10);
}

TEST_CASE("every bf16 converts exactly, and floats round to the nearest even one") {
  check_every_value<BFloat16>(7);
}

TEST_CASE("conversion saturates floats and wraps integers") {
  CHECK(convert<std::int32_t>(-2.9F) == -2);
  CHECK(convert<std::int32_t>(2147483648.0F) == 2147483647);
  CHECK(convert<std::int64_t>(-1e300) == int64_min);
  CHECK(convert<std::uint8_t>(-1.0F) == 0);
  CHECK(convert<std::int32_t>(NAN) == 0);
  CHECK(convert<std::uint8_t>(-1) == 255);
  CHECK(convert<std::int8_t>(200) == -56);
  CHECK(convert<bool>(256));
  CHECK(convert<bool>(NAN));
  CHECK_FALSE(convert<bool>(-0.0));
}

TEST_CASE("a dtype's name parses back") {
  for (const DType dtype : all_dtypes) CHECK(parse_dtype(to_string(dtype)) == dtype);
  CHECK_FALSE(parse_dtype("float").has_value());
}

TEST_CASE("copies of a tensor share memory until one is written") {
  const Tensor original = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  Tensor copy = original.reshape({4});
  CHECK(copy.bytes().data() == original.bytes().data());
  copy.mutable_data<float>()[0] = 9;
  CHECK(copy == Tensor::of<float>({4}, {9, 2, 3, 4}));
  CHECK(original.data<float>()[0] == 1);
}

TEST_CASE("tensors are equal by their bits") {
  CHECK(Tensor::scalar(DType::f32, NAN) == Tensor::scalar(DType::f32, NAN));
  CHECK(Tensor::scalar(DType::f32, 0.0) != Tensor::scalar(DType::f32, -0.0));
  CHECK(Tensor(DType::f32, {0, 2}) != Tensor(DType::f32, {2, 0}));
  CHECK(Tensor(DType::f32, {2}) != Tensor(DType::i32, {2}));
}

TEST_CASE("any byte but zero in a caller's bool buffer is true") {
  const std::array<unsigned char, 3> bytes{0, 2, 255};
  const Tensor flags(TensorView{DType::boolean, Extents{3}, bytes.data()});
  CHECK(flags.cast(DType::i32) == Tensor::of<int>({3}, {0, 1, 1}));
}

TEST_CASE("a tensor refuses wrong sizes and dtypes") {
  const Tensor tensor(DType::f32, {2, 3});
  CHECK_ERROR(Tensor(DType::f32, {-1, -1}), shape_mismatch, "negative");
  CHECK_ERROR(Tensor(DType::f32, {int64_max / 2}), shape_mismatch, "overflows");
  CHECK_ERROR(Tensor::of<float>({2}, {1, 2, 3}), shape_mismatch, "has 2 elements, but 3 were given");
  CHECK_ERROR(Tensor(TensorView{DType::f32, tensor.extents(), nullptr}), invalid_argument, "null");
  CHECK_ERROR(tensor.data<int>(), type_mismatch, "f32[2,3] as i32");
  CHECK_ERROR(tensor.reshape({-2, -3}), shape_mismatch, "cannot reshape");
  CHECK_ERROR(tensor.as_double(6), index_out_of_range, "no element 6");
}

TEST_CASE("input shapes give the symbols their values") {
  const Bindings bindings = bind_shapes({{2, 4}, {2, 8, 3}});
  CHECK(bindings.find("batch") == 2);
  CHECK(bindings.find("seq") == 4);
}

TEST_CASE("a signature says what is wrong with a run's shapes") {
  CHECK_ERROR(bind_shapes({{2, 4}}), invalid_argument, "takes 2 inputs ('ids', 'past'), but 1");
  CHECK_ERROR(bind_shapes({{2}, {2, 8, 3}}), shape_mismatch, "'ids' must be i64[batch,seq], but is i64[2]");
  CHECK_ERROR(bind_shapes({{-1, 4}, {-1, 8, 3}}), shape_mismatch, "'ids' must be");
  CHECK_ERROR(bind_shapes({{2, 4}, {3, 8, 3}}), shape_mismatch,
              "it is 2 in 'ids', but 3 on axis 0 of 'past'");
  CHECK_ERROR(bind_shapes({{2, 9}, {2, 18, 3}}), shape_mismatch, "'seq' must be at most 8");
  CHECK_ERROR(bind_shapes({{0, 0}, {0, 0, 3}}), shape_mismatch, "'seq' must be at least 1");
  CHECK_ERROR(bind_shapes({{2, 4}, {2, 7, 3}}), shape_mismatch, "f32[batch,2*seq,3] with batch = 2, seq = 4");
  CHECK_ERROR(bind_shapes({{5, 4}, {5, 8, 3}}), shape_mismatch,
              "needs batch <= seq, which is false with batch = 5, seq = 4. Otherwise: too many rows");
}

TEST_CASE("a signature checks dtypes, buffers, pinned values and names") {
  const Tensor pinned = Tensor::of<std::int64_t>({2}, {3, 4});
  const Tensor other = Tensor::of<std::int64_t>({2}, {3, 5});
  const Signature signature{.inputs = {{"shape", pinned.type(), pinned}}};
  CHECK_NOTHROW(bind_tensors(signature, {pinned.view()}));
  CHECK_ERROR(bind_tensors(signature, {other.view()}), invalid_argument, "decides a shape");
  CHECK_ERROR(bind_tensors(signature, {other.cast(DType::i32).view()}), type_mismatch, "but is i32[2]");
  CHECK_ERROR(bind_tensors(signature, {{DType::i64, other.extents(), nullptr}}), invalid_argument, "null");
  CHECK(two_inputs().in_order({{"past", other}, {"ids", pinned}}) == std::vector{pinned, other});
  CHECK_ERROR(signature.in_order({}), invalid_argument, "'shape' (i64[2]) has no value");
  CHECK_ERROR(signature.in_order({{"size", other}}), invalid_argument,
              "no input 'size'. The inputs are: 'shape'");
}
