// Serves a model over HTTP by the Open Inference Protocol (KServe v2), until SIGINT or SIGTERM.
// docs/embedding.md describes it.
//
//   build/bin/sinter_server "$(tools/fetch-model minilm)" --name minilm --max-batch 16
#include <chrono>
#include <csignal>
#include <cstdio>

#include <fmt/core.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/examples/server/service.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/runtime/artifact.hpp"

namespace {

sinter::Executable load_model(const std::filesystem::path& path) {
  // A server of artifacts alone drops this line, and links only sinter::runtime.
  if (path.extension() == ".onnx") return sinter::compile(sinter::onnx::load(path));
  return sinter::load_artifact(path);
}

void serve(const server::Options& options) {
  const sinter::Executable model = load_model(options.model);

  // The service's threads inherit this mask, which leaves the signals to `sigwait`.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  server::Service service(model, options);
  const bool ipv6 = options.host.find(':') != std::string::npos;
  fmt::print("listening on http://{}:{}\n", ipv6 ? "[" + options.host + "]" : options.host, service.port());
  std::fflush(stdout);

  int received = 0;
  sigwait(&signals, &received);
  service.drain();
  std::this_thread::sleep_for(std::chrono::milliseconds(options.drain_ms));
}

}  // namespace

int main(int argc, char** argv) try {
  const auto parsed = server::parse_command_line(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  serve(std::get<server::Options>(parsed));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sinter_server: %s\n", error.what());
  return 1;
}
