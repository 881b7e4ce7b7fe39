#include <doctest/doctest.h>

#include "sinter/tests/passes/check_rewrite.hpp"

namespace sinter::test {
namespace {

using passes::simplify;

// A graph from an input `x` to an output `y`, wide enough for every special value.
std::string on(const std::string& dtype, const std::string& body) {
  return "x = input " + dtype + "[64]; " + body + "; return y";
}

void check_identity(const std::string& dtype, const std::string& body) {
  check_rewrite(simplify, on(dtype, body), "x = input " + dtype + "[64]; return x");
}

void check_becomes(const std::string& dtype, const std::string& before, const std::string& after) {
  check_rewrite(simplify, on(dtype, before), on(dtype, after));
}

std::string filled_with(const std::string& dtype, const std::string& value) {
  return "c = constant " + dtype + "[] " + value + "; y = broadcast c [64]";
}

TEST_CASE("exact identities of floats disappear") {
  for (const char* dtype : {"f16", "f32", "f64"}) {
    for (const char* body : {"y = mul x 1", "y = mul 1 x", "y = div x 1", "y = sub x 0", "y = add x -0",
                             "y = add -0 x", "n = neg x; y = neg n", "y = pow x 1", "y = minimum x x",
                             "y = maximum x -inf", "y = minimum inf x"}) {
      check_identity(dtype, body);
    }
  }
  for (const char* body :
       {"y = div 1 x", "y = sub 0 x", "y = sub -0 x", "y = maximum x inf", "y = mod x 1"}) {
    check_unchanged(simplify, on("f32", body));
  }
}

TEST_CASE("identities that a NaN, an infinity or a zero's sign breaks need fast_math") {
  const std::string same = "x = input f32[64]; return x";
  check_needs_fast_math(simplify, on("f32", "y = add x 0"), same);
  check_needs_fast_math(simplify, on("f32", "y = sub x -0"), same);
  check_needs_fast_math(simplify, on("f32", "e = exp x; y = log e"), same);
  check_needs_fast_math(simplify, on("f32", "y = sub x x"), on("f32", filled_with("f32", "0")));
  check_needs_fast_math(simplify, on("f32", "a = abs x; y = mul a 0"), on("f32", filled_with("f32", "0")));
  check_needs_fast_math(simplify, on("f32", "y = div x 5"), on("f32", "y = mul x 0.2"));
  check_needs_fast_math(simplify, on("f32", "y = pow x 0.5"), on("f32", "y = sqrt x"));
}

TEST_CASE("integer and boolean identities always hold") {
  for (const char* body : {"y = add x 0", "y = sub x 0", "y = div x 1", "y = or x 0", "y = xor 0 x",
                           "y = and x -1", "y = and x x", "n = not x; y = not n"}) {
    check_identity("i32", body);
  }
  for (const char* body :
       {"y = mul x 0", "y = sub x x", "y = xor x x", "y = and x 0", "y = mod x 1", "y = rem x 1"}) {
    check_becomes("i8", body, filled_with("i8", "0"));
  }
  check_identity("bool", "t = constant bool[] true; y = and t x");
  check_becomes("bool", "t = constant bool[] true; y = xor x t", "y = not x");
  check_becomes("bool", "t = constant bool[] true; y = or x t", filled_with("bool", "true"));
  check_unchanged(simplify, on("i32", "y = and x 1"));
  check_unchanged(simplify, on("i32", "y = div x 4"));
}

TEST_CASE("division by a power of two multiplies, if the inverse is a normal number") {
  check_becomes("f32", "y = div x -8", "y = mul x -0.125");
  const std::string reason = "divide-by-constant: the inverse is out of range";
  check_unchanged(simplify, on("f16", "y = div x 32768"), reason);
  check_unchanged(simplify, on("f32", "y = div x 1e-45"), reason);
  check_unchanged(simplify, on("f32", "y = div x 0"));
}

TEST_CASE("small powers multiply") {
  check_becomes("f32", "y = pow x 0", filled_with("f32", "1"));
  check_becomes("f32", "y = pow x 2", "y = mul x x");
  check_becomes("f32", "y = pow x 3", "s = mul x x; y = mul s x");
  check_becomes("i8", "y = pow x 3", "s = mul x x; y = mul s x");
  check_unchanged(simplify, on("f16", "y = pow x 3"), "small-power: a 16-bit cube would round twice");
  check_unchanged(simplify, on("f32", "y = pow 2 x"));
}

TEST_CASE("a power of a half is a square root where -0 and -inf cannot occur") {
  check_becomes("f32", "s = mul x x; v = add s 0.25; y = pow v 0.5",
                "s = mul x x; v = add s 0.25; y = sqrt v");
  check_unchanged(simplify, on("f32", "s = abs x; v = mul s -2; y = pow v 0.5"));
}

TEST_CASE("casts merge where the first loses nothing") {
  check_identity("f32", "y = cast x to=f32");
  check_identity("f32", "a = cast x to=f64; y = cast a to=f32");
  check_identity("i16", "a = cast x to=f32; y = cast a to=i16");
  check_identity("bool", "a = cast x to=bf16; y = cast a to=bool");
  check_becomes("u8", "a = cast x to=i16; y = cast a to=f32", "y = cast x to=f32");
  const std::string loses = "merge-casts: the first cast loses values";
  check_unchanged(simplify, on("f32", "a = cast x to=f16; y = cast a to=f32"), loses);
  check_unchanged(simplify, on("f16", "a = cast x to=bf16; y = cast a to=f32"), loses);
  check_unchanged(simplify, on("i32", "a = cast x to=f32; y = cast a to=i32"), loses);
  check_unchanged(simplify, on("i8", "a = cast x to=u32; y = cast a to=i64"), loses);
  check_unchanged(simplify, on("i16", "a = cast x to=f32; y = cast a to=i8"),
                  "merge-casts: a float saturates where an integer wraps");
}

TEST_CASE("where with a known answer") {
  const std::string inputs = "c = input bool[2,4]; a = input f32[4]; b = input f32[2,4]; ";
  check_rewrite(simplify, inputs + "t = constant bool[] true; y = where t a b; return y",
                inputs + "y = broadcast a [2,4]; return y");
  check_rewrite(simplify,
                inputs + "f = constant bool[4] [false,false,false,false]; y = where f a b; return y",
                inputs + "return b");
  check_rewrite(simplify, inputs + "y = where c b b; return y", inputs + "return b");
  check_rewrite(simplify, inputs + "n = not c; y = where n a b; return y",
                inputs + "y = where c b a; return y");
  check_unchanged(simplify,
                  inputs + "m = constant bool[4] [true,false,true,true]; y = where m a b; return y");
}

TEST_CASE("a reduction of one element") {
  const std::string x = "x = input f32[64,1]; ";
  check_rewrite(simplify, x + "y = max x [1]; return y", x + "return x");
  check_rewrite(simplify, x + "y = argmin x [1]; return y",
                x + "z = constant i64[] 0; y = broadcast z [64,1]; return y");
  // The sum of -0 alone is 0.
  check_rewrite(simplify, x + "y = sum x [1]; return y", x + "y = add x 0; return y");
  check_unchanged(simplify, x + "y = sum x [0,1]; return y");
}

TEST_CASE("an empty result is a constant") {
  check_rewrite(simplify, "x = input f32[0,3]; y = exp x; return y",
                "x = input f32[0,3]; y = constant f32[0,3] []; return y");
  check_rewrite(simplify, "x = input f32[0,n]; y = exp x; return y",
                "x = input f32[0,n]; z = constant f32[] 0; y = broadcast z [0,n]; return y");
}

TEST_CASE("a uniform constant becomes a scalar") {
  const std::string x = "x = input f32[n,2]; ";
  check_rewrite(simplify, x + "c = constant f32[2] [3,3]; y = add x c; return y",
                x + "y = add x 3; return y");
  check_unchanged(simplify, x + "c = constant f32[2] [0,-0]; y = maximum x c; return y");
  check_unchanged(simplify, x + "c = constant f32[2,1] [3,3]; y = matmul x c; return y",
                  "shrink-uniform-constant: a matmul packs it as a weight");
}

TEST_CASE("an explicit broadcast goes where the implicit one gives the same type") {
  const std::string inputs = "x = input f32[n,4]; v = input f32[4]; ";
  check_rewrite(simplify, inputs + "b = broadcast v [n,4]; y = add x b; return y",
                inputs + "y = add x v; return y");
  check_unchanged(simplify, inputs + "b = broadcast v [n,4]; y = add v b; return y");
  // Without the broadcast, `one` would have to equal 4.
  check_unchanged(simplify,
                  "x = input f32[4]; v = input f32[one]; b = broadcast v [1]; y = add x b; return y");
}

TEST_CASE("two permutes that cancel disappear") {
  check_rewrite(simplify, "x = input f32[2,3]; a = permute x [1,0]; b = permute a [1,0]; c = exp b; return c",
                "x = input f32[2,3]; c = exp x; return c");
}

TEST_CASE("chains of one kind of view merge") {
  const std::string x = "x = input f32[2,n,8]; ";
  const auto check = [&](const std::string& before, const std::string& after) {
    check_rewrite(simplify, x + before + "; return y", x + after + "; return y");
  };
  check("a = permute x [1,2,0]; y = permute a [0,2,1]", "y = permute x [1,0,2]");
  check("a = reshape x [16*n]; y = reshape a [4,4*n]", "y = reshape x [4,4*n]");
  check("a = broadcast x [1,2,n,8]; y = broadcast a [5,2,n,8]", "y = broadcast x [5,2,n,8]");
  check("a = slice x axis=2 start=7 size=4 step=-2; y = slice a axis=2 start=3 size=2 step=-2",
        "y = slice x axis=2 start=1 size=2 step=4");
  check("c = constant f32[] 2; b = broadcast c [n,6]; y = permute b [1,0]",
        "c = constant f32[] 2; y = broadcast c [6,n]");
  check_unchanged(simplify, x + "a = slice x axis=2 size=4; y = slice a axis=0 size=1; return y");
}

TEST_CASE("a view that moves nothing disappears") {
  for (const char* body :
       {"y = reshape x [64]", "y = permute x [0]", "y = broadcast x [64]", "y = slice x size=64"}) {
    check_identity("f32", body);
  }
  check_unchanged(simplify, on("f32", "y = slice x start=63 size=64 step=-1"));
  check_unchanged(simplify, "x = input f32[3,3]; y = permute x [1,0]; return y");
  check_rewrite(simplify, "x = input f32[2,1,3]; y = permute x [1,0,2]; return y",
                "x = input f32[2,1,3]; y = reshape x [1,2,3]; return y");
}

TEST_CASE("concatenations lose their empty pieces, and slices look into them") {
  const std::string inputs = "a = input f32[n]; e = input f32[0]; b = input f32[4]; ";
  check_rewrite(simplify, inputs + "y = concat a e b; return y", inputs + "y = concat a b; return y");
  check_rewrite(simplify, inputs + "y = concat e a; return y", inputs + "return a");
  check_rewrite(simplify, inputs + "c = concat a b; y = slice c start=n+3 size=2 step=-2; return y",
                inputs + "y = slice b start=3 size=2 step=-2; return y");
  check_rewrite(simplify, inputs + "c = concat a b; y = slice c size=n; return y", inputs + "return a");
  check_unchanged(simplify, inputs + "c = concat b b; y = slice c start=3 size=2; return y");
  check_unchanged(simplify, inputs + "c = concat a b; y = slice c size=2; return y");
}

TEST_CASE("a gather by evenly spaced indices is a slice") {
  const std::string x = "dim n 0..5; x = input f32[5,2]; u = input f32[n]; ";
  const auto check = [&](const std::string& indices, const std::string& after) {
    check_rewrite(simplify, x + indices + "; y = gather x i; return y", x + after + "; return y");
  };
  check("i = constant i64[] -2", "s = slice x start=3 size=1; y = reshape s [2]");
  check("i = constant i32[3] [4,2,0]", "y = slice x start=4 size=3 step=-2");
  check("i = iota length=n", "y = slice x size=n");
  check("c = constant i64[1,5] [0,1,2,3,4]; i = slice c axis=1 size=n",
        "s = slice x size=n; y = reshape s [1,n,2]");
  check_unchanged(simplify, x + "i = constant i64[3] [0,1,3]; y = gather x i; return y");
  check_unchanged(simplify, x + "i = constant i64[3] [-1,0,1]; y = gather x i; return y");
  for (const std::string index : {"i64[] 5", "i64[] -6"}) {
    check_unchanged(simplify, std::string(x).append("i = constant " + index + "; y = gather x i; return y"),
                    "gather-as-slice: the sizes cannot hold");
  }
}

}  // namespace
}  // namespace sinter::test
