// What the tests of modules share: a folder to write in, short tensor literals, and checks.
#pragma once

#include <doctest/doctest.h>

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/tests/support/onnx_writer.hpp"

namespace sinter::test {

// A new folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

Tensor floats(Extents extents, const std::vector<float>& values);
Tensor integers(Extents extents, const Extents& values);
Tensor booleans(Extents extents, const std::vector<bool>& values);
// An i64 vector.
Tensor list(const Extents& values);

Graph load(const std::string& bytes, const onnx::LoadOptions& options = {});
Graph load(const OnnxModel& model, const onnx::LoadOptions& options = {});
// The outputs, by the reference evaluator.
std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs);

// The same type, and the same elements to six digits.
void check_close(const Tensor& actual, const Tensor& expected);
// `action` throws `code`, with a message that holds each of `phrases`.
void check_error(ErrorCode code, const std::vector<std::string>& phrases,
                 const std::function<void()>& action);

}  // namespace sinter::test
