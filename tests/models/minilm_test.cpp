// The published all-MiniLM-L6-v2 model, compiled once, against values stored from ONNX Runtime.
#include "sinter/tests/models/minilm.hpp"

#include <cmath>
#include <fstream>
#include <sstream>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "sinter/codegen/compile.hpp"

namespace sinter {
namespace {

constexpr auto fixture_path = "tests/models/minilm_expected.txt";
constexpr double tolerance = 1e-4;
constexpr std::int64_t features = 384;
constexpr std::int64_t vocabulary = 30522;
constexpr int layers = 6;

struct Sample {
  std::int64_t row = 0, position = 0, feature = 0;
  double value = 0;
};

struct Batch {
  Batch(std::int64_t rows, std::int64_t length) : rows(rows), length(length) {
    for (const char* name : {"input_ids", "attention_mask", "token_type_ids"}) {
      inputs.emplace(name, Tensor(DType::i64, {rows, length}));
    }
  }

  std::int64_t& at(const char* input, std::int64_t row, std::int64_t position) {
    return inputs.at(input).mutable_data<std::int64_t>()[row * length + position];
  }

  std::int64_t rows, length;
  NamedTensors inputs;
  std::vector<Sample> samples;
};

void read_row(std::istream& fields, Batch& batch, std::int64_t row) {
  std::int64_t first_segment = 0;
  fields >> first_segment;
  for (std::int64_t position = 0, id = 0; position < batch.length && fields >> id; ++position) {
    batch.at("input_ids", row, position) = id;
    batch.at("attention_mask", row, position) = 1;
    batch.at("token_type_ids", row, position) = position < first_segment ? 0 : 1;
  }
}

Batch stored_batch(std::int64_t rows, std::int64_t length) {
  std::ifstream file(fixture_path);
  std::string line;
  while (std::getline(file, line) && line != fmt::format("batch {} {}", rows, length)) continue;
  Batch batch(rows, length);
  for (std::int64_t row = 0; std::getline(file, line) && !line.starts_with("batch"); ++row) {
    std::istringstream fields(line.substr(line.find(' ')));
    if (row < rows) {
      read_row(fields, batch, row);
    } else {
      Sample& sample = batch.samples.emplace_back();
      fields >> sample.row >> sample.position >> sample.feature >> sample.value;
    }
  }
  REQUIRE(batch.samples.size() >= 200);
  return batch;
}

// The one compile that every test shares.
const Executable& minilm() {
  static const Executable executable = compile(test::load_minilm());
  return executable;
}

void check_stored_values(Context& context, std::int64_t rows, std::int64_t length) {
  INFO("at ", rows, "x", length);
  const Batch batch = stored_batch(rows, length);
  const Tensor output = context.run(batch.inputs).at(0);
  REQUIRE(output.extents() == Extents{rows, length, features});
  CHECK(std::ranges::all_of(output.data(), [](float value) { return std::isfinite(value); }));
  double largest_difference = 0;
  for (const auto& [row, position, feature, expected] : batch.samples) {
    const float actual = output.data()[(row * length + position) * features + feature];
    largest_difference = std::max(largest_difference, std::abs(actual - expected));
  }
  CHECK(largest_difference <= tolerance);
}

void check_refused(Context& context, const Batch& batch, ErrorCode code,
                   std::initializer_list<const char*> words) {
  try {
    context.run(batch.inputs);
    FAIL_CHECK("the run succeeded");
  } catch (const Error& error) {
    const std::string message = error.what();
    CAPTURE(message);
    CHECK(error.code() == code);
    for (const char* word : words) CHECK(message.find(word) != std::string::npos);
  }
}

TEST_CASE("one compile matches ONNX Runtime at every shape, padded batches included") {
  Context context = minilm().make_context();
  check_stored_values(context, 1, 1);
  check_stored_values(context, 1, 7);
  check_stored_values(context, 1, 128);
  check_stored_values(context, 16, 512);
  check_stored_values(context, 3, 77);  // in an arena that a larger run has dirtied
}

TEST_CASE("a layer is at most 8 kernels") {
  Context context = minilm().make_context();
  context.set_profiling(true);
  context.run(stored_batch(1, 7).inputs);
  const std::vector<KernelTime> kernels = context.profile();
  REQUIRE(kernels.size() == minilm().kernel_count());

  auto outside = std::ssize(kernels);
  for (int layer = 0; layer < layers; ++layer) {
    CAPTURE(layer);
    const auto count = std::ranges::count_if(kernels, [&](const KernelTime& kernel) {
      return kernel.origin.find(fmt::format("/layer.{}/", layer)) != std::string::npos;
    });
    CHECK(count >= 1);
    CHECK(count <= 8);
    outside -= count;
  }
  // The embeddings and the mask. A layer's kernels must not hide among them.
  CHECK(outside <= 3);
}

TEST_CASE("a token id out of range is an error, and the context still works") {
  Context context = minilm().make_context();
  Batch batch = stored_batch(3, 77);
  batch.at("input_ids", 2, 5) = vocabulary;
  check_refused(context, batch, ErrorCode::index_out_of_range, {"30522", "word_embeddings"});
  check_stored_values(context, 3, 77);
}

TEST_CASE("a sequence of 513 is an error, and the context still works") {
  Context context = minilm().make_context();
  check_refused(context, Batch(1, 513), ErrorCode::shape_mismatch, {"sequence_length", "513", "512"});
  check_stored_values(context, 1, 7);
}

}  // namespace
}  // namespace sinter
