#include "sinter/examples/server/service.hpp"

#include <charconv>
#include <chrono>

#include <sys/socket.h>

#include "sinter/examples/server/protocol.hpp"
#include "sinter/examples/server/refusal.hpp"

namespace server {
namespace {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

constexpr const char* json_type = "application/json";

// Each connection holds a thread. These are beyond the ones that can be waiting for a run, so that a busy
// server still refuses requests and answers health checks.
constexpr int spare_connections = 64;
// A connection then ends, which gives its thread to one that waits.
constexpr int requests_per_connection = 100;

Status status_of(const sinter::Error& error) {
  switch (error.code()) {
    case sinter::ErrorCode::invalid_argument:
    case sinter::ErrorCode::type_mismatch:
    case sinter::ErrorCode::shape_mismatch:
    case sinter::ErrorCode::index_out_of_range: return bad_request;
    case sinter::ErrorCode::out_of_memory: return too_large;
    default: return internal_error;
  }
}

// Calls `handle`, and turns what it throws into the protocol's error reply.
template <typename Handler>
void reply(Response& response, const Handler& handle) {
  const auto refuse = [&](Status status, const std::exception& error) {
    response.status = status;
    if (status == unavailable) response.set_header("Retry-After", "1");
    response.set_content(error_message(error.what()), json_type);
  };
  try {
    handle();
    response.status = ok;
  } catch (const Refusal& refusal) {
    refuse(refusal.status(), refusal);
  } catch (const sinter::Error& error) {
    refuse(status_of(error), error);
  } catch (const std::exception& error) {
    refuse(internal_error, error);
  }
}

std::size_t json_length(const Request& request, std::size_t body_length) {
  if (!request.has_header(json_length_header)) return body_length;
  const std::string text = request.get_header_value(json_length_header);
  std::size_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc() || end != text.data() + text.size() || length > body_length) {
    malformed("{} must be a number from 0 to the body's length, {}", json_length_header, body_length);
  }
  return length;
}

}  // namespace

Service::Service(const sinter::Executable& model, const Options& options)
    : model_(model), options_(options), scheduler_(model, options, metrics_) {
  const int connections = options.workers * options.max_batch + options.max_queue + spare_connections;
  http_.new_task_queue = [connections] { return new httplib::ThreadPool(connections); };
  http_.set_keep_alive_max_count(requests_per_connection);
  http_.set_payload_max_length(options.max_request_bytes);
  http_.set_tcp_nodelay(true);
  add_routes();
  listen();
}

Service::~Service() {
  http_.stop();
  listener_.join();
}

void Service::listen() {
  // The library's default, SO_REUSEPORT, would let a second server take a share of this one's requests.
  const auto listening = std::make_shared<int>(-1);
  http_.set_socket_options([listening](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    *listening = socket;
  });
  port_ = options_.port == 0 ? http_.bind_to_any_port(options_.host) : options_.port;
  const bool bound = options_.port == 0 ? port_ > 0 : http_.bind_to_port(options_.host, port_);
  // The library's backlog of 5 would drop a burst of connections.
  if (!bound || ::listen(*listening, SOMAXCONN) != 0) {
    throw std::runtime_error(fmt::format("cannot listen on {}, port {}", options_.host, options_.port));
  }
  listener_ = std::thread([this] { http_.listen_after_bind(); });
  // Until then, `stop` would do nothing.
  while (!http_.is_running()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void Service::add_routes() {
  const auto get = [this](const std::string& path, const char* type, auto make_body) {
    http_.Get(path, [type, make_body](const Request& request, Response& response) {
      reply(response, [&] { response.set_content(make_body(request), type); });
    });
  };
  const auto readiness = [this] {
    if (!ready_) throw Refusal(unavailable, "the server is shutting down");
    return std::string(R"({"ready":true})");
  };
  const std::string model_path = "/v2/models/([^/]+)(?:/versions/([^/]+))?";

  get("/v2/?", json_type, [](const Request&) { return server_metadata(); });
  get("/v2/health/live", json_type, [](const Request&) { return std::string(R"({"live":true})"); });
  get("/v2/health/ready", json_type, [readiness](const Request&) { return readiness(); });
  get(model_path, json_type, [this](const Request& request) {
    require_model(request);
    return model_metadata(options_.name, model_.signature());
  });
  get(model_path + "/ready", json_type, [this, readiness](const Request& request) {
    require_model(request);
    return readiness();
  });
  get("/metrics", "text/plain; version=0.0.4",
      [this](const Request&) { return metrics_.text(scheduler_.queue_length()); });

  http_.Post(model_path + "/infer",
             [this](const Request& request, Response& response, const ContentReader& reader) {
               const auto start = std::chrono::steady_clock::now();
               reply(response, [&] { infer(request, response, read_body(request, response, reader)); });
               const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
               metrics_.count_reply(response.status, time.count());
             });

  // Left to the library, a body that is sent elsewhere would be read with no limit.
  const auto elsewhere = [this](const Request& request, Response& response, const ContentReader& reader) {
    reply(response, [&] {
      read_body(request, response, reader);
      throw Refusal(not_found, "there is no such route");
    });
  };
  const std::string any_path = R"([\s\S]*)";
  http_.Post(any_path, elsewhere)
      .Put(any_path, elsewhere)
      .Patch(any_path, elsewhere)
      .Delete(any_path, elsewhere);

  const httplib::Server::Handler explain = [](const Request&, Response& response) {
    if (!response.body.empty()) return;
    const char* reason =
        response.status == not_found ? "there is no such route" : "the HTTP request is malformed";
    response.set_content(error_message(reason), json_type);
  };
  http_.set_error_handler(explain);
}

void Service::require_model(const Request& request) const {
  if (request.matches[1] != options_.name || (request.matches[2].matched && request.matches[2] != "1")) {
    throw Refusal(not_found, fmt::format("the only model here is {}, version 1", options_.name));
  }
}

// The library limits only a length that is declared, not a chunked or compressed body. One that is refused is
// still read to its end, or its rest would be taken for the connection's next request.
std::string Service::read_body(const Request& request, Response& response,
                               const ContentReader& reader) const {
  if (request.is_multipart_form_data()) {
    reader([](const auto&) { return true; }, [](const char*, std::size_t) { return true; });
    throw Refusal(wrong_media_type, "the body must be JSON, not a form");
  }
  std::string body;
  std::int64_t length = 0;
  const bool complete = reader([&](const char* data, std::size_t size) {
    length += static_cast<std::int64_t>(size);
    if (length <= options_.max_request_bytes) body.append(data, size);
    return true;
  });
  if (length > options_.max_request_bytes || response.status == too_large) {
    throw Refusal(too_large, fmt::format("the body may have at most {} bytes", options_.max_request_bytes));
  }
  if (!complete) malformed("the body is cut short or wrongly encoded");
  return body;
}

void Service::infer(const Request& request, Response& response, std::string_view body) {
  require_model(request);
  const std::size_t length = json_length(request, body.size());
  const InferRequest message = read_request(body.substr(0, length), body.substr(length), model_.signature());
  const InferReply answer =
      write_reply(options_.name, message, scheduler_.run(message.inputs), model_.signature());
  if (answer.json_length) response.set_header(json_length_header, std::to_string(*answer.json_length));
  response.set_content(answer.body, answer.json_length ? "application/octet-stream" : json_type);
}

}  // namespace server
