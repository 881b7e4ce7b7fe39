// Offsets beyond 32 bits. This needs a little over 2 GiB of memory, and as much again on a GPU.
#include <cstring>

#include "sinter/codegen/compile.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/support/guarded_buffer.hpp"

namespace sinter::test {
namespace {

// The last row starts at byte 2^31.
constexpr std::int64_t rows = 32769;
constexpr std::int64_t columns = 65536;
constexpr std::array extents = {rows, columns};

bool all_are(std::span<const std::byte> bytes, int value) {
  return bytes[0] == static_cast<std::byte>(value) &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

TEST_CASE("a row that starts 2 GiB into a tensor is written, and read, in the right place") {
  const GuardedBuffer large(rows * columns);
  const std::span<std::byte> last_row = large.bytes().last(columns);

  Graph writer;
  const GraphTensor row = writer.input("row", {1, columns}, DType::u8);
  concat({broadcast_to(writer.scalar(1, DType::u8), {rows - 1, columns}), row}, 0).retrieve();

  Graph updater;
  const GraphTensor place = updater.input("index", {1}, DType::i32);
  const GraphTensor new_row = updater.input("row", {1, columns}, DType::u8);
  scatter(ones(updater, {rows, columns}, DType::u8), place, new_row).retrieve();

  Graph reader;
  const GraphTensor table = reader.input("table", {reader.dim("rows", {.low = 1}), columns}, DType::u8);
  slice(table, 0, {.start = -1}).retrieve();
  gather(table, reader.input("index", {1}, DType::i32)).retrieve();
  reshape(max(table, 1), {1, -1}).retrieve();

  int mark = 1;
  for (const Target& target : all_targets()) {
    INFO(to_string(Way{target}));
    const CompileOptions options{.target = target};
    const Tensor marks = repeated(Tensor::scalar(DType::u8, ++mark), {1, columns});
    const Tensor index = tensor_of(DType::i32, {1}, {rows - 1});
    const auto check_written = [&](const Graph& graph, std::span<const TensorView> inputs) {
      std::memset(large.bytes().data(), 0, large.bytes().size());
      compile(graph, options)
          .make_context()
          .run(inputs, std::array{MutableTensorView{DType::u8, extents, large.bytes().data()}});
      CHECK(all_are(large.bytes().first((rows - 1) * columns), 1));
      CHECK(all_are(last_row, mark));
    };
    check_written(writer, std::array{marks.view()});
    check_written(updater, std::array{index.view(), marks.view()});

    std::array read = {Tensor(DType::u8, {1, columns}), Tensor(DType::u8, {1, columns}),
                       Tensor(DType::u8, {1, rows})};
    compile(reader, options)
        .make_context()
        .run(std::array{TensorView{DType::u8, extents, large.bytes().data()}, index.view()},
             std::array{read[0].mutable_view(), read[1].mutable_view(), read[2].mutable_view()});
    CHECK(all_are(read[0].bytes(), mark));
    CHECK(all_are(read[1].bytes(), mark));
    CHECK(all_are(read[2].bytes().first(rows - 1), 1));
    CHECK(read[2].as_integer(rows - 1) == mark);
  }
  CHECK_FALSE(large.underrun());
}

}  // namespace
}  // namespace sinter::test
