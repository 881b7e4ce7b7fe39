#include <doctest/doctest.h>
#include <fmt/format.h>

#include "sinter/tests/passes/check_rewrite.hpp"

namespace sinter::test {
namespace {

using passes::recognize;

const std::string inputs = "x = input f32[n,3,3]; w = input f32[3]; ";

void check_becomes(const std::string& before, const std::string& after) {
  check_rewrite(recognize, inputs + before + "; return y", inputs + after + "; return y");
}

void check_near_miss(const std::string& body) { check_unchanged(recognize, inputs + body + "; return y"); }

TEST_CASE("softmax") {
  const std::string weights = "m = max x [1]; d = sub x m; e = exp d; ";
  check_becomes(weights + "s = sum e [1]; y = div e s", "y = softmax x axis=1");
  check_becomes(weights + "s = sum e [1]; r = div 1 s; y = mul r e", "y = softmax x axis=1");
  check_near_miss(weights + "s = sum e [2]; y = div e s");
  check_near_miss(weights + "s = sum e [1]; r = div 2 s; y = mul r e");
  check_near_miss(weights + "s = sum e [1]; t = permute s [0,2,1]; y = div e t");
  check_near_miss(weights + "s = sum e [1]; y = div s e");
  check_unchanged(recognize, inputs + weights + "s = sum e [1]; y = div e s; return y, s",
                  "find-softmax: an intermediate has another use");
  check_needs_fast_math(recognize, inputs + "e = exp x; s = sum e [2]; y = div e s; return y",
                        inputs + "y = softmax x axis=2; return y");
}

TEST_CASE("RMS norm") {
  const std::string power = "q = mul x x; s = sum q [2]; m = div s 3; v = add m 0.25; ";
  const std::string norm = "y = rms_norm x axis=2 epsilon=0.25";
  check_becomes(power + "r = sqrt v; y = div x r", norm);
  check_becomes(power + "r = pow v -0.5; y = mul r x", norm);
  check_becomes(power + "r = sqrt v; i = div 1 r; g = mul i w; y = mul x g",
                "u = rms_norm x axis=2 epsilon=0.25; y = mul u w");
  check_becomes("q = pow x 2; s = sum q [1,2]; m = mul s 0.11111111; r = sqrt m; y = div x r",
                "y = rms_norm x axis=1");
  check_near_miss(power + "r = sqrt v; y = div w r");
  check_near_miss(power + "r = sqrt v; y = mul x r");
  check_near_miss("q = mul x x; s = sum q [1]; m = div s 3; r = sqrt m; y = div x r");
  check_near_miss("q = mul x x; s = sum q [2]; m = div s 2; r = sqrt m; y = div x r");
  check_near_miss("q = mul x x; s = sum q [2]; m = div 3 s; r = sqrt m; y = div x r");
  check_near_miss("q = mul x x; s = sum q [2]; m = div s 3; r = sqrt m; e = add r 0.25; y = div x e");
  check_unchanged(recognize, inputs + power + "r = sqrt v; y = div x r; return y, m",
                  "find-rms-norm: an intermediate has another use");
}

TEST_CASE("a mean may have a symbolic count, but no cast that rounds it") {
  const std::string rows = "x = input f32[m,n]; q = mul x x; s = sum q [1]; ";
  const std::string rest = "c = cast d to=f32; a = div s c; r = sqrt a; y = div x r; return y";
  check_rewrite(recognize, rows + "d = dim_value of=n; " + rest,
                "x = input f32[m,n]; y = rms_norm x axis=1; return y");
  check_unchanged(recognize, rows + "d = dim_value of=m; " + rest);
  check_unchanged(
      recognize,
      "x = input f16[2,3]; q = mul x x; u = cast q to=f32; s = sum u [1]; a = div s 3; h = cast a to=f16;"
      "r = sqrt h; y = div x r; return y");
}

TEST_CASE("layer norm") {
  const std::string rest =
      "q = pow c 2; t = sum q [2]; v = div t 3; e = add v 0.25; r = sqrt e; u = div c r; y = mul u w";
  check_becomes("s = sum x [2]; m = div s 3; c = sub x m; " + rest,
                "u = layer_norm x axis=2 epsilon=0.25; y = mul u w");
  check_near_miss("s = sum x [1,2]; m = div s 9; c = sub x m; y = rms_norm c axis=2");
  check_near_miss("s = sum x [2]; m = div s 3; c = sub m x; y = rms_norm c axis=2");
  check_near_miss("s = sum x [2]; m = div s 3; c = sub w m; y = rms_norm c axis=2");
  check_unchanged(recognize,
                  inputs + "s = sum x [2]; m = div s 3; c = sub x m; y = rms_norm c axis=2; return y, c",
                  "find-layer-norm: an intermediate has another use");
}

TEST_CASE("GELU by erf, in any association") {
  for (const std::string argument :
       {"a = div x 1.4142135; e = erf a; ", "a = mul 0.70710678 x; e = erf a; "}) {
    for (const char* rest :
         {"s = add e 1; p = mul x s; y = mul p 0.5", "s = add 1 e; h = mul 0.5 x; y = mul s h",
          "s = add e 1; h = div s 2; y = mul x h", "h = mul e 0.5; s = add h 0.5; y = mul x s"}) {
      check_becomes(argument + rest, "y = gelu x");
    }
  }
  const std::string step = "a = div x 1.4142135; e = erf a; s = add e 1; ";
  check_becomes(step + "h = mul x 0.5; g = mul h w; y = mul g s", "g = gelu x; y = mul g w");
  check_near_miss(step + "p = mul x s; y = mul p 0.51");
  check_near_miss(step + "p = mul w s; y = mul p 0.5");
  check_near_miss("a = div x 1.4142; e = erf a; s = add e 1; p = mul x s; y = mul p 0.5");
  check_near_miss("a = div x 1.4142135; e = erf a; s = add e 2; p = mul x s; y = mul p 0.25");
  check_near_miss("a = div x 1.4142135; e = tanh a; s = add e 1; p = mul x s; y = mul p 0.5");
  check_unchanged(recognize, inputs + step + "p = mul x s; y = mul p 0.5; return y, e",
                  "find-gelu: an intermediate has another use");
}

TEST_CASE("GELU by tanh, however its cubic is written") {
  const std::string rest = "; t = tanh a; s = add t 1; h = mul x 0.5; y = mul h s";
  for (const char* cubic :
       {"c = pow x 3; k = mul c 0.044715; p = add x k; a = mul p 0.7978845608",
        "k = mul 0.044715 x; q = mul k x; c = mul q x; p = add c x; a = mul 0.7978845608 p",
        "k = mul x 0.044715; q = mul k x; p = add q 1; l = mul x 0.7978845608; a = mul l p",
        "q = mul x x; k = mul q 0.035677408; p = add k 0.7978845608; a = mul x p"}) {
    check_becomes(cubic + rest, "y = gelu x approximate=true");
  }
  check_near_miss("c = pow x 3; k = mul c 0.0447; p = add x k; a = mul p 0.7978845608" + rest);
  check_near_miss("c = pow x 2; k = mul c 0.044715; p = add x k; a = mul p 0.7978845608" + rest);
  check_near_miss("c = pow w 3; k = mul c 0.044715; p = add x k; a = mul p 0.7978845608" + rest);
}

const std::string qkv =
    "q = input f32[2,n,4]; k = input f32[2,m,4]; v = input f32[2,m,5]; b = input f32[2,1,m]; c = input "
    "f32[n,m];"
    "mask = input bool[n,m]; ";
const std::string products = qkv + "t = permute k [0,2,1]; p = matmul q t; ";
const std::string weighted = "; w = softmax s axis=2; y = matmul w v; return y";

TEST_CASE("attention with scales and biases") {
  const auto check = [](const std::string& scores, const std::string& after) {
    check_rewrite(recognize, scores + weighted, qkv + after + "; return y");
  };
  check(qkv + "t = permute k [0,2,1]; s = matmul q t", "y = attention q k v");
  check(products + "d = div p 2; s = add b d", "y = attention q k v b scale=0.5");
  check(products + "d = add p b; s = sub d c", "e = sub b c; y = attention q k v e");
  check(products + "d = add p b; s = mul d 0.5", "e = mul b 0.5; y = attention q k v e scale=0.5");
  check(qkv + "t = permute k [0,2,1]; l = mul q 0.5; r = mul t 0.5; s = matmul l r",
        "y = attention q k v scale=0.25");
  check(qkv + "r = div k 4; t = permute r [0,2,1]; s = matmul q t", "y = attention q k v scale=0.25");
}

// A fill hides a score that is not finite, and a bias does not: the numerics let attention differ in that.
TEST_CASE("attention with a mask") {
  check_rewrite_on_finite_values(
      recognize, products + "s = where mask p -inf" + weighted,
      qkv + "z = constant f32[] 0; e = where mask z -inf; y = attention q k v e; return y");
  check_rewrite_on_finite_values(recognize, products + "d = add p c; s = where mask -1e30 d" + weighted,
                                 qkv + "e = where mask -1e30 c; y = attention q k v e; return y");
  check_unchanged(recognize, products + "s = where mask p -10000" + weighted);
  check_unchanged(recognize, products + "d = where mask p -1e30; s = mul d 1e-30" + weighted,
                  "find-attention: the mask's fill is scaled");
}

TEST_CASE("attention whose weights are cleared of NaN") {
  const auto guarded = [](const std::string& fill = "0") {
    return "; w = softmax s axis=2; bad = not_equal w w; g = where bad " + fill +
           " w; y = matmul g v; return y";
  };
  check_rewrite_on_finite_values(recognize, products + "s = mul p 0.5" + guarded(),
                                 qkv + "y = attention q k v scale=0.5; return y");
  const std::string lowest = "z = constant f32[] 0; e = where mask z -3e38; ";
  check_rewrite_on_finite_values(recognize, products + lowest + "s = add p e" + guarded(),
                                 qkv + lowest + "y = attention q k v e; return y");
  // Each of these makes NaN of the first query's weights.
  for (const std::string fill : {"-inf", "inf", "nan"}) {
    const std::string blinding =
        "i = iota length=n; seen = less 0 i; r = reshape seen [n,1]; e = where r c " + fill + "; ";
    const std::string cleared =
        "a = attention q k v e; top = max e [1]; size = abs top; o = less size inf; y = where o a 0; return "
        "y";
    check_rewrite_on_finite_values(recognize, fmt::format("{}{}s = add p e{}", products, blinding, guarded()),
                                   fmt::format("{}{}{}", qkv, blinding, cleared));
  }
  check_unchanged(recognize, products + "s = add p b" + guarded("1"));
  check_unchanged(recognize, products + "s = add p b" + guarded() + ", w");
  check_unchanged(recognize, products + "s = add p b" + guarded() + ", bad");
  check_unchanged(recognize, products + "s = add p b" + guarded() + ", g",
                  "find-attention: the scores have another use");
}

TEST_CASE("attention's keys are one permute") {
  const std::string heads = "q = input f32[2,n,4]; k = input f32[n,2,4]; v = input f32[2,n,4]; ";
  check_rewrite(recognize, heads + "t = permute k [1,2,0]; s = matmul q t" + weighted,
                heads + "t = permute k [1,0,2]; y = attention q t v; return y");
}

TEST_CASE("attention with its heads folded into the batch") {
  const std::string flat =
      "q = input f32[6,n,4]; k = input f32[6,n,4]; v = input f32[6,n,4]; b = input f32[2,1,n,n]; ";
  const std::string scores =
      flat + "t = permute k [0,2,1]; p = matmul q t; u = reshape p [2,3,n,n]; a = add u b; ";
  check_rewrite(recognize, scores + "s = reshape a [6,n,n]" + weighted,
                flat +
                    "q4 = reshape q [2,3,n,4]; k4 = reshape k [2,3,n,4]; v4 = reshape v [2,3,n,4];"
                    "a = attention q4 k4 v4 b; y = reshape a [6,n,4]; return y");
  check_unchanged(recognize, scores + "r = reshape a [6,n,n]; rows = max q [2]; s = add r rows" + weighted,
                  "find-attention: no one grouping of the leading axes suits every operand");
}

TEST_CASE("near misses of attention") {
  check_unchanged(recognize, products + "w = softmax p axis=1; y = matmul w v; return y");
  check_unchanged(recognize, products + "s = mul p c" + weighted);
  check_unchanged(recognize, products + "s = sub c p" + weighted);
  check_unchanged(recognize, products + "s = add p b" + weighted + ", w",
                  "find-attention: the scores have another use");
  check_unchanged(recognize, products + "s = add p b" + weighted + ", p",
                  "find-attention: the scores have another use");
  check_unchanged(recognize, products + "s = div p 0" + weighted,
                  "find-attention: the scale is out of range");
  // The bias stretches one query into many.
  check_unchanged(recognize,
                  qkv + "t = permute k [0,2,1]; one = sum q [1]; p = matmul one t; s = add p c" + weighted);
}

}  // namespace
}  // namespace sinter::test
