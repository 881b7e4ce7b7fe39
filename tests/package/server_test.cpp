// The example server, on a free port of the loopback address.
#include <atomic>
#include <future>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "sinter/codegen/compile.hpp"
#include "sinter/examples/server/protocol.hpp"
#include "sinter/examples/server/service.hpp"
#include "sinter/graph/ops.hpp"

namespace sinter {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

constexpr const char* infer_path = "/v2/models/m/infer";

// y = table[ids] * scale, for ids of [batch,seq] and scale of [batch,1]. Runs wait while it is held.
class Served {
 public:
  explicit Served(server::Options options = {}) {
    Graph cx;
    const auto ids = cx.input("ids", {cx.dim("batch"), cx.dim("seq")}, DType::i32);
    const auto scale = tap(cx.input("scale", {cx.dim("batch"), 1}), [this](const Tensor&) {
      ++runs;
      held.wait(true);
    });
    (gather(cx.constant(Tensor::of<float>({4}, {10, 20, 30, 40})), ids) * scale).retrieve("y");
    options.name = "m";
    options.port = 0;
    options.threads = 1;
    port_ = service.emplace(compile(cx), options).port();
  }
  ~Served() { release(); }

  void release() {
    held = false;
    held.notify_all();
  }

  httplib::Client client() const { return httplib::Client("127.0.0.1", port_); }

  httplib::Response get(const std::string& path) const { return client().Get(path).value(); }

  // The status is -1 if there was no reply.
  httplib::Response post(const std::string& body, const httplib::Headers& headers = {}) const {
    const httplib::Result result = client().Post(infer_path, headers, body, "application/json");
    return result ? *result : httplib::Response();
  }

  std::future<httplib::Response> start(const json& request) const {
    return std::async(std::launch::async, [this, request] { return post(request.dump()); });
  }

  bool reports(const std::string& line) const {
    return get("/metrics").body.find("\n" + line + "\n") != std::string::npos;
  }

  std::atomic<bool> held = false;
  std::atomic<int> runs = 0;
  std::optional<server::Service> service;

 private:
  int port_ = 0;
};

template <typename Condition>
bool eventually(const Condition& holds) {
  for (int i = 0; i < 20'000 && !holds(); ++i) std::this_thread::sleep_for(1ms);
  return holds();
}

json one_row(const std::vector<int>& ids, double scale) {
  return {{"inputs",
           {{{"name", "ids"}, {"datatype", "INT32"}, {"shape", {1, ids.size()}}, {"data", ids}},
            {{"name", "scale"}, {"datatype", "FP32"}, {"shape", {1, 1}}, {"data", json::array({scale})}}}}};
}

std::vector<double> values(const httplib::Response& reply) {
  if (reply.status != 200) return {};
  return json::parse(reply.body)["outputs"][0]["data"].get<std::vector<double>>();
}

void check_refused(const httplib::Response& reply, int status, const std::string& words) {
  INFO(reply.body);
  CHECK(reply.status == status);
  CHECK(json::parse(reply.body)["error"].get<std::string>().find(words) != std::string::npos);
}

TEST_CASE("it describes itself and its model") {
  Served served;
  CHECK(json::parse(served.get("/v2").body)["extensions"][0] == "binary_tensor_data");
  CHECK(json::parse(served.get("/v2/models/m/versions/1").body)["inputs"][1] ==
        json::parse(R"({"name": "scale", "datatype": "FP32", "shape": [-1, 1]})"));
  check_refused(served.get("/v2/models/other"), 404, "the only model here is m");
  check_refused(served.get("/v2/models/m/versions/2/ready"), 404, "version 1");
  check_refused(served.get("/v3"), 404, "no such route");
  check_refused(served.client().Put("/v3", "x", "text/plain").value(), 404, "no such route");

  CHECK(served.get("/v2/health/ready").status == 200);
  CHECK(served.get("/v2/models/m/ready").status == 200);
  served.service->drain();
  CHECK(served.get("/v2/health/ready").status == 503);
  CHECK(served.get("/v2/health/live").status == 200);
  CHECK(values(served.post(one_row({1}, 1).dump())) == std::vector{20.0});
}

TEST_CASE("tensors come and go as JSON or as bytes") {
  const Served served;
  const httplib::Response nested = served.post(R"({"id": "a", "inputs": [
    {"name": "scale", "datatype": "FP32", "shape": [2, 1], "data": [0.5, 2]},
    {"name": "ids", "datatype": "INT32", "shape": [2, 2], "data": [[0, 1], [2, -1]]}]})");
  CHECK(json::parse(nested.body) == json::parse(R"({"id": "a", "model_name": "m", "model_version": "1",
    "outputs": [{"name": "y", "datatype": "FP32", "shape": [2, 2], "data": [5, 10, 60, 80]}]})"));

  const std::string text = R"({"parameters": {"binary_data_output": true}, "inputs": [
    {"name": "ids", "datatype": "INT32", "shape": [1, 1], "parameters": {"binary_data_size": 4}},
    {"name": "scale", "datatype": "FP32", "shape": [1, 1], "data": [2]}]})";
  const httplib::Headers headers = {{server::json_length_header, std::to_string(text.size())}};
  const httplib::Response binary = served.post(text + std::string("\3\0\0\0", 4), headers);
  REQUIRE(binary.status == 200);
  const std::size_t length = std::stoul(binary.get_header_value(server::json_length_header));
  CHECK(binary.body.substr(length) == std::string("\0\0\xa0\x42", 4));  // 80.0f

  check_refused(served.post(text + "abc", headers), 400, "ends within");
  check_refused(served.post(text + "abcde", headers), 400, "belong to no input");
  for (const char* wrong : {"-1", "1x", "99999"}) {
    check_refused(served.post(text, {{server::json_length_header, wrong}}), 400, "must be a number");
  }
}

TEST_CASE("a malformed request gets its reason, and the service goes on") {
  const Served served;
  const auto with = [&](const char* place, const char* value, const char* words) {
    json request = one_row({0, 1}, 1);
    request[json::json_pointer(place)] = json::parse(value);
    check_refused(served.post(request.dump()), 400, words);
  };
  with("", "[]", "expected an object");
  with("/id", "7", "\"id\" must be of type string");
  with("/inputs", "[]", "ids");
  with("/inputs/0/name", R"("other")", "no input named other");
  with("/inputs/1/name", R"("ids")", "given twice");
  with("/inputs/0/datatype", R"("INT64")", "must be INT32");
  with("/inputs/0/shape", "[2]", "has 1 axes");
  with("/inputs/0/shape", "[1, -2]", "must hold integers");
  with("/inputs/0/shape", "[1000000000, 1000000000]", "do not fill");
  with("/inputs/0/shape", "[2, 1]", "batch");
  with("/inputs/0/data", "[[0], [1]]", "do not fill");
  with("/inputs/0/data", "[0, 1.5]", "element 1 of input ids is no INT32");
  with("/inputs/0/data", "[0, 4294967296]", "is no INT32");
  with("/inputs/0/data", "[0, 4]", "index");
  with("/inputs/1/data", "[1e300]", "is no FP32");
  with("/inputs/1/data", "[3e38]", "ask for binary_data");
  with("/outputs", R"([{"name": "z"}])", "no output named z");
  with("/outputs", R"([{"name": "y", "parameters": {"classification": 1}}])", "not supported");
  check_refused(served.post("{\"inputs\": \xff"), 400, "not JSON");
  check_refused(served.post(R"({"inputs":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
                400, "expected an object");
  const httplib::MultipartFormDataItems form = {{"a", "b", "", ""}};
  check_refused(served.client().Post(infer_path, form).value(), 415, "form");
  CHECK(values(served.post(one_row({0, 1}, 1).dump())) == std::vector{10.0, 20.0});
}

TEST_CASE("an oversized body is refused however it is sent, and the connection goes on") {
  const Served served({.max_request_bytes = 1000});
  const std::string large = one_row({0}, 1).dump() + std::string(100'000, ' ');
  httplib::Client client = served.client();
  client.set_keep_alive(true);
  check_refused(client.Post(infer_path, large, "application/json").value(), 413, "at most 1000 bytes");

  const httplib::ContentProviderWithoutLength chunks = [&](std::size_t, httplib::DataSink& sink) {
    sink.write(large.data(), large.size());
    sink.done();
    return true;
  };
  check_refused(client.Post(infer_path, chunks, "application/json").value(), 413, "at most 1000 bytes");
  client.set_compress(true);
  check_refused(client.Post(infer_path, large, "application/json").value(), 413, "at most 1000 bytes");
  CHECK(values(client.Post(infer_path, one_row({0}, 1).dump(), "application/json").value()) ==
        std::vector{10.0});
}

TEST_CASE("waiting requests of one shape run together, and a full queue refuses more") {
  Served served({.max_batch = 8, .max_queue = 3});
  served.held = true;
  auto first = served.start(one_row({0}, 1));
  CHECK(eventually([&] { return served.runs == 1; }));
  auto a = served.start(one_row({0, 1}, 2));
  auto longer = served.start(one_row({3, 2, 1}, 1));
  auto b = served.start(one_row({2, 3}, 3));
  CHECK(eventually([&] { return served.reports("sinter_queue_length 3"); }));
  check_refused(served.post(one_row({0}, 1).dump()), 503, "queue is full");

  served.release();
  CHECK(values(first.get()) == std::vector{10.0});
  CHECK(values(a.get()) == std::vector{20.0, 40.0});
  CHECK(values(longer.get()) == std::vector{40.0, 30.0, 20.0});
  CHECK(values(b.get()) == std::vector{90.0, 120.0});
  CHECK(served.runs == 3);
  CHECK(served.reports("sinter_batch_requests_sum 4\nsinter_batch_requests_count 3"));
  CHECK(served.reports("sinter_requests_total{status=\"200\"} 4"));
  CHECK(served.reports("sinter_requests_total{status=\"503\"} 1"));
}

TEST_CASE("a request that fails a batch fails alone") {
  const Served served({.max_batch = 2, .batch_wait_us = 10'000'000});
  auto bad = served.start(one_row({9}, 1));
  auto good = served.start(one_row({1}, 1));
  check_refused(bad.get(), 400, "index");
  CHECK(values(good.get()) == std::vector{20.0});
  CHECK(served.reports("sinter_batch_requests_sum 2\nsinter_batch_requests_count 1"));
}

TEST_CASE("a shutdown answers what is running and what is queued") {
  Served served;
  served.held = true;
  auto running = served.start(one_row({0}, 1));
  auto queued = served.start(one_row({1}, 1));
  CHECK(eventually([&] { return served.runs == 1 && served.reports("sinter_queue_length 1"); }));
  std::thread shutdown([&] { served.service.reset(); });
  std::this_thread::sleep_for(50ms);
  served.release();
  shutdown.join();
  CHECK(values(running.get()) == std::vector{10.0});
  CHECK(values(queued.get()) == std::vector{20.0});
}

TEST_CASE("it does not start with a model that it cannot batch, or on a port that is taken") {
  Graph cx;
  sum(cx.input("x", {cx.dim("batch"), 3}), 0).retrieve("total");
  const Executable model = compile(cx);
  CHECK_THROWS_WITH(server::Service(model, {.port = 0, .max_batch = 2}),
                    doctest::Contains("total is f32[3]"));
  const server::Service first(model, {.port = 0});
  CHECK_THROWS_WITH(server::Service(model, {.port = first.port()}), doctest::Contains("cannot listen"));
}

}  // namespace
}  // namespace sinter
