// The server's settings, and its command line.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

namespace server {

struct Options {
  std::string model;
  std::string name;
  std::string host = "127.0.0.1";
  int port = 8000;
  int workers = 1;
  int threads = 0;
  int max_batch = 1;
  int batch_wait_us = 0;
  int max_queue = 64;
  std::int64_t max_request_bytes = 16 << 20;
  int drain_ms = 0;
};

// The options, or the status to exit with once the help or an error has been printed.
std::variant<Options, int> parse_command_line(int argc, char** argv);

}  // namespace server
