// The messages of the Open Inference Protocol (KServe v2). In its binary tensor extension, a body is JSON and
// then the tensors' bytes, and an HTTP header gives the JSON's length.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/examples/server/batch.hpp"

namespace server {

inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

struct WantedOutput {
  std::size_t index = 0;
  bool binary = false;
};

struct InferRequest {
  std::optional<std::string> id;
  Tensors inputs;
  std::vector<WantedOutput> outputs;
};

struct InferReply {
  std::string body;
  std::optional<std::size_t> json_length;  // if tensors' bytes follow
};

// Throws a Refusal for a request that is malformed, or whose names or element types are not the model's.
InferRequest read_request(std::string_view text, std::string_view binary, const sinter::Signature& signature);
InferReply write_reply(const std::string& model_name, const InferRequest& request, const Tensors& outputs,
                       const sinter::Signature& signature);

std::string server_metadata();
std::string model_metadata(const std::string& model_name, const sinter::Signature& signature);
std::string error_message(const std::string& message);

}  // namespace server
