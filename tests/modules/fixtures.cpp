#include "sinter/tests/modules/fixtures.hpp"

#include <cmath>
#include <cstdlib>

#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/files/write_file.hpp"

namespace sinter::test {

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "sinter-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::string& name, std::string_view contents) const {
  write_file(path_ / name, contents);
  return path_ / name;
}

Tensor floats(Extents extents, const std::vector<float>& values) {
  return Tensor::of(std::move(extents), values);
}

Tensor integers(Extents extents, const Extents& values) { return Tensor::of(std::move(extents), values); }

Tensor booleans(Extents extents, const std::vector<bool>& values) {
  return Tensor::of(std::move(extents), values);
}

Tensor list(const Extents& values) { return integers({std::ssize(values)}, values); }

Graph load(const std::string& bytes, const onnx::LoadOptions& options) {
  Graph graph = onnx::load(std::as_bytes(std::span(bytes)), options);
  ir::verify(graph.ir());
  return graph;
}

Graph load(const OnnxModel& model, const onnx::LoadOptions& options) { return load(model.bytes(), options); }

std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs) {
  return reference::evaluate(graph.ir(), inputs);
}

void check_close(const Tensor& actual, const Tensor& expected) {
  REQUIRE(to_string(actual.type()) == to_string(expected.type()));
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    const double value = actual.as_double(i);
    const double wanted = expected.as_double(i);
    INFO("element ", i);
    if (std::isnan(wanted)) {
      CHECK(std::isnan(value));
    } else if (std::isinf(wanted) || !is_float(actual.dtype())) {
      CHECK(value == wanted);
    } else {
      CHECK(value == doctest::Approx(wanted).epsilon(1e-6));
    }
  }
}

void check_error(ErrorCode code, const std::vector<std::string>& phrases,
                 const std::function<void()>& action) {
  INFO("expecting: ", phrases.empty() ? std::string() : phrases.front());
  try {
    action();
    FAIL_CHECK("nothing was thrown");
  } catch (const Error& error) {
    const std::string message = error.what();
    INFO(message);
    CHECK(error.code() == code);
    for (const std::string& phrase : phrases)
      CHECK_MESSAGE(message.find(phrase) != std::string::npos, phrase);
  }
}

}  // namespace sinter::test
