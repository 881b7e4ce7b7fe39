// Kernel IR, the memory plan and the listings: what can be checked without running any code.
#include <doctest/doctest.h>

#include "sinter/codegen/alike_groups.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"

using namespace sinter;

namespace {

LoweredProgram lower_text(const std::string& graph) {
  return cpu::lower(fusion::fuse(text::parse(graph)), cpu::describe_machine(Isa::avx2));
}

std::ptrdiff_t count(const std::string& graph, kernel::Opcode opcode) {
  return std::ranges::count(lower_text(graph).kernels.at(0).instructions, opcode,
                            &kernel::Instruction::opcode);
}

bool has_scattered_access(const std::string& graph) {
  const kernel::Kernel lowered = lower_text(graph).kernels.at(0);
  return std::ranges::any_of(lowered.instructions, [&](const kernel::Instruction& instruction) {
    const bool access =
        instruction.opcode == kernel::Opcode::load || instruction.opcode == kernel::Opcode::store;
    return access && lowered.instructions[instruction.operands[0]].type.lanes > 1;
  });
}

std::string listing_of(const std::string& graph, Listing kind) {
  return listing(Graph(text::parse(graph)), kind);
}

}  // namespace

TEST_CASE("the builder makes a pure instruction once, in the outermost loop that it can") {
  const Dim n = Dim::symbol("n");
  kernel::Builder k(std::array{n});
  const kernel::Buffer data = k.argument(DType::f32);
  k.for_tasks(n, [&](const Dim& row) {
    k.for_each(3, [&](const Dim& vector) {
      const Dim offset = row * 12 + vector * 4 + k.lane(4);
      k.store(data, offset, k.load(data, offset, {4}) * convert(k.index(n), DType::f32), {4});
    });
  });
  std::string text = to_string(std::move(k).finish());
  // Values are numbered as they are made, and C++ leaves the order of a call's arguments open.
  for (std::size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
    text.erase(at + 1, text.find_first_not_of("0123456789", at + 1) - at - 1);
  }
  CHECK(text.substr(text.find("lane_index")) == R"(lane_index
  %: f32 = convert %
  for % in %..%:
    %: i64 = mul 12, %
    for % in 0..3:
      %: i64 = mul 4, %
      %: i64 = add %, %
      %: f32x4 = load b0[%]
      %: f32x4 = mul %, <% x4>
      store b0[%], %
)");
}

TEST_CASE("views that keep the last axis together load whole vectors") {
  const std::string heads = "x = input f32[b,s,64]; r = reshape x [b,s,4,16];";
  CHECK_FALSE(has_scattered_access(heads + "p = permute r [0,2,1,3]; y = neg p; return y"));
  CHECK_FALSE(
      has_scattered_access(heads + "p = permute r [0,2,1,3]; f = reshape p [b*4,s*16]; y = neg f; return y"));
  CHECK_FALSE(
      has_scattered_access("t = input f32[100,64]; i = input i64[b,s]; y = gather t i axis=0; return y"));
  CHECK(has_scattered_access(heads + "p = permute r [0,1,3,2]; y = neg p; return y"));
}

TEST_CASE("an FMA is formed only from a product that has one use and is not broadcast") {
  const std::string inputs = "a = input f32[8,8]; b = input f32[8,8]; w = input f32[8];";
  CHECK(count(inputs + "m = mul a b; y = add m b; return y", kernel::Opcode::fma) > 0);
  CHECK(count(inputs + "m = mul a b; y = add m b; return y, m", kernel::Opcode::fma) == 0);
  CHECK(count(inputs + "m = mul a b; y = sub m m; return y", kernel::Opcode::fma) == 0);
  CHECK(count(inputs + "m = mul w w; y = add m b; return y", kernel::Opcode::fma) == 0);
}

TEST_CASE("layers that lower alike share a kernel, and others do not") {
  const LoweredProgram lowered = lower_text(
      "x = input f32[n,8]; w = input f32[8,8]; v = input f32[8,8]; a = matmul x w; b = matmul a v; c = "
      "matmul b w;"
      "y = mul c 2; return y");
  CHECK(lowered.program.steps.size() == 3);
  CHECK(lowered.kernels.size() == 2);
}

TEST_CASE("a group is alike to an earlier one only if no schedule could tell them apart") {
  const auto originals = [](const std::string& second) {
    const fusion::Plan plan = fusion::fuse(text::parse(
        "x = input f32[n,2]; w = input f32[2,2]; v = input f32[2,2]; c = constant f32[2,2] [1,2,3,4];"
        "a = matmul x w; b = sub a 2;" +
        second + "; return y"));
    std::vector<std::size_t> numbers;
    for (const Likeness& likeness : find_alike_groups(plan)) numbers.push_back(likeness.original);
    return fmt::format("{}", fmt::join(numbers, " "));
  };
  CHECK(originals("m = matmul b v; y = sub m 2") == "0 0");
  CHECK(originals("m = matmul b v; y = sub m 3") == "0 1");
  CHECK(originals("m = matmul b v; y = add m 2") == "0 1");
  CHECK(originals("m = matmul b c; y = sub m 2") == "0 1");
  CHECK(originals("t = permute v [1,0]; m = matmul b t; y = sub m 2") == "0 1");
}

TEST_CASE("tensors take turns in the arena's slots") {
  const std::string start = "x = input f32[n,8]; w = input f32[8,8]; a = matmul x w;";
  const auto slots = [&](const std::string& rest) {
    return lower_text(start + rest).program.slot_bytes.size();
  };
  CHECK(slots("b = matmul a w; c = matmul b w; d = matmul c w; y = matmul d w; return y") == 2);
  // A softmax reads each element before it writes it, so it works in place. A matmul does not.
  CHECK(slots("s = softmax a axis=1; y = matmul s w; return y") == 1);
  CHECK(slots("s = matmul a w; y = matmul s w; return y") == 2);
  CHECK(slots("f = slice a axis=1 start=7 size=8 step=-1; s = neg f; y = matmul s w; return y") == 2);
}

TEST_CASE("every machine's tile fits its registers, with enough sums to hide an FMA's latency") {
  for (const Isa isa : all_isas) {
    const cpu::Machine machine = cpu::describe_machine(isa);
    for (const std::int64_t columns : {1, 10, 384, 512, 1000}) {
      const kernel::TileShape tile = cpu::best_tile(machine, DType::f32, columns);
      CHECK(tile.rows * tile.vectors + tile.vectors + 1 <= machine.vector_registers);
      CHECK(tile.rows * tile.vectors >= 8);
    }
  }
}

TEST_CASE("listings show each stage") {
  const std::string graph = "x = input f32[n,8]; s = sum x [1]; y = div x s; return y";
  CHECK(listing_of(graph, Listing::fusion) ==
        "kernel 0: rows over [n,8] along [1]\n  s = sum x\n  y = div x s  -> f32[n,8]\n");
  CHECK(listing_of(graph, Listing::kernels).starts_with("# kernel 0: rows [n,8]"));
#if SINTER_WITH_LLVM
  CHECK(listing_of(graph, Listing::llvm).find("define void @sinter_kernel_0") != std::string::npos);
  CHECK(listing_of(graph, Listing::assembly).find("sinter_kernel_0:") != std::string::npos);
#else
  CHECK_THROWS_WITH_AS(compile(Graph(text::parse(graph))), doctest::Contains("no CPU back end"), Error);
#endif
}

TEST_CASE("a table that a matmul has packed is looked up in its panels") {
  LoweredProgram lowered = lower_text(
      "x = input f32[n,2]; i = input i64[n]; t = constant f32[2,3] [1,2,3,4,5,6]; e = gather t i axis=1;"
      "y = matmul x t; return e, y");
  const std::vector<Tensor> constants = std::move(lowered.constants).pack();
  REQUIRE(constants.size() == 1);
  CHECK(constants[0].bytes().size() == sizeof(float) * 2 * 8);  // one panel of one vector
}
