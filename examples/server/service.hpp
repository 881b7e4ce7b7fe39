// The protocol's HTTP routes, for one model.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include <httplib.h>

#include "sinter/examples/server/metrics.hpp"
#include "sinter/examples/server/options.hpp"
#include "sinter/examples/server/scheduler.hpp"

namespace server {

class Service {
 public:
  // Starts to serve, on threads of its own. Throws if it cannot listen.
  Service(const sinter::Executable& model, const Options& options);
  // Stops listening, and answers the requests that it has begun to read.
  ~Service();

  int port() const { return port_; }
  // Says from now on that it is not ready, so that a load balancer moves on. It still answers.
  void drain() { ready_ = false; }

 private:
  void add_routes();
  void listen();
  void require_model(const httplib::Request& request) const;
  std::string read_body(const httplib::Request& request, httplib::Response& response,
                        const httplib::ContentReader& reader) const;
  void infer(const httplib::Request& request, httplib::Response& response, std::string_view body);

  sinter::Executable model_;
  Options options_;
  Metrics metrics_;
  Scheduler scheduler_;
  std::atomic<bool> ready_ = true;
  httplib::Server http_;
  int port_ = 0;
  std::thread listener_;
};

}  // namespace server
