#include "sinter/examples/server/options.hpp"

#include <filesystem>

#include <CLI/CLI.hpp>

namespace server {

std::variant<Options, int> parse_command_line(int argc, char** argv) {
  Options options;
  CLI::App app("Serves one model over HTTP, by the Open Inference Protocol (KServe v2).");
  const auto number = [&app](const char* flag, int& value, int least, int most, const char* meaning) {
    app.add_option(flag, value, meaning)->check(CLI::Range(least, most))->capture_default_str();
  };
  app.add_option("model", options.model, "An .onnx file, or an artifact")->required();
  app.add_option("--name", options.name, "The model's name in URLs; by default the file's stem");
  app.add_option("--host", options.host, "The address to listen on")->capture_default_str();
  number("--port", options.port, 0, 65535, "The port to listen on; 0 for any that is free");
  number("--workers", options.workers, 1, 256, "How many batches run at once");
  number("--threads", options.threads, 0, 1024,
         "Threads for each worker; 0 divides the processors among them");
  number("--max-batch", options.max_batch, 1, 512,
         "Joins requests up to this many rows, which must be independent");
  number("--batch-wait-us", options.batch_wait_us, 0, 10'000'000,
         "How long a request waits for others to join it");
  number("--max-queue", options.max_queue, 1, 512, "How many requests may wait; the rest get status 503");
  app.add_option("--max-request-bytes", options.max_request_bytes, "A larger body gets status 413")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  number("--drain-ms", options.drain_ms, 0, 600'000,
         "How long to go on serving, but not be ready, after a signal");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (options.name.empty()) options.name = std::filesystem::path(options.model).stem();
  return options;
}

}  // namespace server
