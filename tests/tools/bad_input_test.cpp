// Each kind of bad input gets a message that names the cause, and its exit status.
#include <doctest/doctest.h>

#include "sinter/tests/tools/onnx_files.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

constexpr int bad_input = 1;
constexpr int wrong_usage = 2;
constexpr int unsupported = 3;

struct Lookup : Workspace {
  Lookup() { write("m.sg", lookup_graph); }

  // Under every command that runs the model, and every target. Nothing may be left behind.
  void refuses(const std::string& arguments, int status, Words words) const {
    for (const std::string& target : target_flags()) {
      for (std::string command : {"run --output-dir out ", "bench ", "verify "}) {
        fails(command.append(arguments).append(target), status, words);
      }
    }
    CHECK(!std::filesystem::exists(path("out")));
  }

  void refuses_ids(const Tensor& ids, Words words) const {
    save("ids.npy", ids);
    refuses("m.sg --input ids=ids.npy", bad_input, words);
  }
};

TEST_CASE_FIXTURE(Lookup, "a missing file") {
  refuses("absent.onnx", bad_input, {"absent.onnx", "No such file"});
  refuses("absent.sg", bad_input, {"absent.sg", "No such file"});
  refuses("m.sg --input ids=absent.npy", bad_input, {"input 'ids'", "absent.npy", "No such file"});
  fails("dump absent.onnx", bad_input, {"absent.onnx", "No such file"});
}

TEST_CASE_FIXTURE(Lookup, "a truncated file") {
  const std::string model = reshape_model();
  write("cut.onnx", model.substr(0, model.size() / 2));
  refuses("cut.onnx", bad_input, {"cut.onnx", "truncated"});
  save("ids.npy", Tensor(DType::i64, {1, 4}));
  const std::string array = read("ids.npy");
  write("ids.npy", array.substr(0, array.size() - 1));
  refuses("m.sg --input ids=ids.npy", bad_input, {"input 'ids'", "ids.npy"});
}

TEST_CASE_FIXTURE(Lookup, "a file that is not a model") {
  write("page.onnx", "<!DOCTYPE html><title>Not found</title>");
  refuses("page.onnx", bad_input, {"page.onnx", "ONNX"});
  write("empty.onnx", "");
  refuses("empty.onnx", bad_input, {"empty.onnx"});
  write("wrong.sg", "x = input f32[2]\ny = frobnicate x");
  refuses("wrong.sg", bad_input, {"wrong.sg:2:", "frobnicate"});
}

TEST_CASE_FIXTURE(Lookup, "every unsupported operator is listed") {
  write("odd.onnx", unsupported_model());
  refuses("odd.onnx", unsupported, {"Sharpen", "Blur"});
  fails("dump odd.onnx", unsupported, {"Sharpen", "Blur"});
}

TEST_CASE_FIXTURE(Lookup, "a wrong name") {
  save("ids.npy", Tensor(DType::i64, {1, 4}));
  refuses("m.sg --input tokens=ids.npy", bad_input, {"no input 'tokens'", "'ids', 'mask'"});
  fails("dump m.sg --input tokens=ids.npy", bad_input, {"no input 'tokens'"});
  refuses("m.sg --dim length=3", bad_input, {"'length'", "batch, seq"});
  refuses("m.sg --output hidden", bad_input, {"'hidden'"});
}

TEST_CASE_FIXTURE(Lookup, "a wrong dtype") {
  refuses_ids(Tensor(DType::f32, {1, 4}), {"'ids' must be i64[batch,seq]", "is f32[1,4]"});
  refuses_ids(Tensor::of<std::uint64_t>({1, 2}, {1, std::uint64_t{1} << 63}),
              {"'ids'", "element 1", "not fit"});
  save("mask.npy", Tensor::of<double>({1, 1}, {1e300}));
  refuses("m.sg --input mask=mask.npy", bad_input, {"'mask'", "1e+300", "not fit"});
}

TEST_CASE_FIXTURE(Lookup, "a wrong shape") {
  refuses_ids(Tensor(DType::i64, {4}), {"'ids' must be i64[batch,seq]", "is i64[4]"});
  refuses_ids(Tensor(DType::i64, {1, 9}), {"the model has 8 positions", "seq = 9"});
  refuses("m.sg --input ids=ids.npy --dim seq=4", bad_input, {"'ids' must be i64[batch,4]", "is i64[1,9]"});
  refuses("m.sg --dim seq=9", bad_input, {"the model has 8 positions"});
}

TEST_CASE_FIXTURE(Lookup, "two inputs that disagree on a symbol") {
  save("ids.npy", Tensor(DType::i64, {1, 4}));
  save("mask.npy", Tensor(DType::f32, {1, 5}));
  refuses("m.sg --input ids=ids.npy --input mask=mask.npy", bad_input,
          {"'seq'", "4 in 'ids'", "5", "'mask'"});
}

TEST_CASE_FIXTURE(Lookup, "a token id out of range") {
  refuses_ids(Tensor::of<std::int64_t>({1, 2}, {0, 77}), {"gather", "77", "out of range"});
}

TEST_CASE_FIXTURE(Lookup, "an input that decides a shape is never generated") {
  write("reshape.onnx", reshape_model());
  refuses("reshape.onnx", bad_input, {"'shape'", "--input"});
}

TEST_CASE_FIXTURE(Lookup, "sizes that nothing can satisfy, or that no memory can hold") {
  write("never.sg", "x = input f32[n]; require n*n == 2; return x");
  refuses("never.sg", bad_input, {"found no sizes", "--dim"});
  refuses("m.sg --dim batch=1000000000000000", bad_input, {"cannot allocate"});
}

TEST_CASE_FIXTURE(Lookup, "an output that cannot be written") {
  fails("run m.sg --target reference --output-dir m.sg/out", bad_input, {"m.sg/out", "Not a directory"});
  fails("dump m.sg -o absent/m.sg", bad_input, {"absent/m.sg", "No such file"});
}

TEST_CASE_FIXTURE(Lookup, "wrong usage") {
  fails("", wrong_usage, {"give a command", "--help"});
  fails("launch", wrong_usage, {"launch"});
  fails("run", wrong_usage, {"MODEL"});
  fails("run m.sg --json", wrong_usage, {"--json"});
  fails("run m.sg --input ids", wrong_usage, {"NAME=FILE"});
  fails("run m.sg --input ids=a.npy --input ids=b.npy", wrong_usage, {"'ids' twice"});
  for (const std::string size : {"", "x", "-1", "3..2", "1..", "1.5", "99999999999999999999"}) {
    fails("run m.sg --dim seq=" + size, wrong_usage, {"NAME=LO..HI"});
  }
  fails("run m.sg --threads 0", wrong_usage, {"--threads"});
  fails("run m.sg --target tpu", wrong_usage, {"'tpu'", "cpu or reference"});
  fails("run m.sg --weights int4", wrong_usage, {"'int4'", "int8"});
  fails("run m.sg --precision f16", wrong_usage, {"'f16'", "bf16"});
  fails("run m.sg --precision bf16 --weights int8", wrong_usage, {"no other format"});
  fails("run m.sg --isa mmx", wrong_usage, {"'mmx'", "avx2"});
  fails("run m.sg --disable-pass polish", wrong_usage, {"polish"});
  fails("run m.sg --disable-rule polish", wrong_usage, {"polish"});
  fails("bench m.sg --seconds -1", wrong_usage, {"--seconds"});
  fails("bench m.sg --seconds nan", wrong_usage, {"--seconds"});
  fails("bench m.sg --profile --target reference", wrong_usage, {"--profile"});
  fails("dump m.sg --after polish", wrong_usage, {"'polish'", "simplify"});
  fails("dump m.sg --after cse --disable-pass cse", wrong_usage, {"'cse'"});
  fails("dump m.sg --after cse --emit llvm", wrong_usage, {"--after"});
  fails("dump m.sg --emit llvm --target reference", wrong_usage, {"no kernels"});
  fails("dump m.sg --emit llvm --target cuda", wrong_usage, {"--target cuda has no llvm"});
  fails("dump m.sg --emit ptx --target cpu", wrong_usage, {"--target cpu has no ptx"});
  fails("run m.sg --target cuda --isa avx2", wrong_usage, {"--isa", "--arch"});
  for (const std::string architecture : {"80", "sm_", "sm_0", "sm_90a", "sm_4294967376"})
    fails("run m.sg --target cuda --arch " + architecture, wrong_usage, {"sm_NN", architecture});
  for (const std::string flag : {"--arch sm_80", "--tf32", "--on-device"})
    fails("bench m.sg " + flag, wrong_usage, {"needs --target cuda"});
  fails("dump m.sg --emit bytecode", wrong_usage, {"'bytecode'"});
  fails("dump m.sg --format yaml", wrong_usage, {"'yaml'"});
  fails("verify . --dim seq=1", wrong_usage, {"--dim"});
}

}  // namespace
}  // namespace sinter::test
