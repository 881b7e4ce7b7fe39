// Times requests through Sinter's C API and ONNX Runtime's, in turns, after checking that they agree.
// docs/serving.md tells how to build and run it.
#if __has_include(<onnxruntime_c_api.h>)  // it is not built otherwise, but the linter reads every source

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>
#include <onnxruntime_c_api.h>

#include "sinter/runtime/c_api.h"

namespace {

using Clock = std::chrono::steady_clock;
using Request = std::function<void()>;
using Sizes = std::map<std::string, std::int64_t>;

constexpr int rounds = 3;
constexpr float tolerance = 1e-4F;  // of an output's largest magnitude, as in contender.py

void check(SinterStatus status) {
  if (status != SINTER_OK) throw std::runtime_error(sinter_last_error());
}

struct Buffer {
  const char* name = nullptr;
  std::vector<std::int64_t> extents;
  std::vector<float> floats;
  std::vector<std::int64_t> integers;  // instead

  SinterTensor tensor() {
    if (floats.empty()) return {SINTER_I64, extents.size(), extents.data(), integers.data()};
    return {SINTER_F32, extents.size(), extents.data(), floats.data()};
  }
};

// Floats are normal. Integers are 1, which is a valid token, mask and segment.
std::vector<Buffer> make_buffers(std::span<const SinterPort> ports, const Sizes& sizes) {
  std::mt19937 random;
  std::vector<Buffer> buffers;
  for (const SinterPort& port : ports) {
    Buffer& buffer = buffers.emplace_back(Buffer{port.name});
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < port.rank; ++axis) {
      if (port.extents[axis] < 0 && !sizes.contains(port.sizes[axis]))
        throw std::runtime_error(fmt::format("give {}=SIZE", port.sizes[axis]));
      count *= buffer.extents.emplace_back(port.extents[axis] < 0 ? sizes.at(port.sizes[axis])
                                                                  : port.extents[axis]);
    }
    if (port.dtype == SINTER_I64) {
      buffer.integers.assign(count, 1);
    } else {
      buffer.floats.resize(count);
      std::ranges::generate(buffer.floats, [&] { return std::normal_distribution<float>()(random); });
    }
  }
  return buffers;
}

// One thread's buffers, which both runtimes use in place.
struct Client {
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
};

Request sinter_request(const SinterExecutable* model, int threads, Client& client) {
  SinterContext* made = nullptr;
  check(sinter_context_create(model, threads, 0, &made));
  std::vector<SinterTensor> inputs(client.inputs.size());
  std::vector<SinterTensor> outputs(client.outputs.size());
  std::ranges::transform(client.inputs, inputs.begin(), &Buffer::tensor);
  std::ranges::transform(client.outputs, outputs.begin(), &Buffer::tensor);
  return [=, context = std::shared_ptr<SinterContext>(made, sinter_context_free)] {
    check(sinter_context_run(context.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  };
}

// One session for all clients, as its makers advise. It lasts as long as the process.
class Peer {
 public:
  Peer(const char* library, const char* model, int threads) {
    void* handle = dlopen(library, RTLD_NOW);
    void* entry = handle == nullptr ? nullptr : dlsym(handle, "OrtGetApiBase");
    if (entry == nullptr) throw std::runtime_error(fmt::format("cannot load ONNX Runtime from {}", library));
    const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
    version = base->GetVersionString();
    api_ = base->GetApi(ORT_API_VERSION);
    if (api_ == nullptr) throw std::runtime_error("ONNX Runtime's library is older than its header");
    OrtEnv* environment = nullptr;
    OrtSessionOptions* options = nullptr;
    check(api_->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "requests", &environment));
    check(api_->CreateSessionOptions(&options));
    check(api_->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api_->SetIntraOpNumThreads(options, threads));
    check(api_->CreateSession(environment, model, options, &session_));
    check(api_->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory_));
  }

  Request request(Client& client) const {
    OrtIoBinding* binding = nullptr;
    OrtRunOptions* options = nullptr;
    check(api_->CreateIoBinding(session_, &binding));
    check(api_->CreateRunOptions(&options));
    for (Buffer& input : client.inputs) check(api_->BindInput(binding, input.name, wrap(input)));
    for (Buffer& output : client.outputs) check(api_->BindOutput(binding, output.name, wrap(output)));
    return [=, this] { check(api_->RunWithBinding(session_, options, binding)); };
  }

  std::string version;

 private:
  void check(const OrtStatus* status) const {
    if (status != nullptr) throw std::runtime_error(api_->GetErrorMessage(status));
  }

  OrtValue* wrap(Buffer& buffer) const {
    OrtValue* value = nullptr;
    check(api_->CreateTensorWithDataAsOrtValue(
        memory_, buffer.tensor().data, 4 * buffer.floats.size() + 8 * buffer.integers.size(),
        buffer.extents.data(), buffer.extents.size(),
        buffer.floats.empty() ? ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
        &value));
    return value;
  }

  const OrtApi* api_ = nullptr;
  OrtSession* session_ = nullptr;
  OrtMemoryInfo* memory_ = nullptr;
};

struct Contender {
  std::string title;
  std::vector<Request> clients;
  std::vector<double> latencies;
  double seconds = 0;

  // Each client sends its next request as soon as it has a reply.
  void time(double duration) {
    std::vector<std::vector<double>> taken(clients.size());
    const Clock::time_point start = Clock::now();
    const auto since_start = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    std::vector<std::jthread> threads;
    threads.reserve(clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
      threads.emplace_back([&, i] {
        std::vector<double> own;
        for (double before = since_start(); before < duration; before = since_start()) {
          clients[i]();
          own.push_back(since_start() - before);
        }
        taken[i] = std::move(own);
      });
    }
    threads.clear();
    seconds += since_start();
    for (const std::vector<double>& each : taken) latencies.insert(latencies.end(), each.begin(), each.end());
  }

  void print() {
    std::ranges::sort(latencies);
    const auto percentile = [&](std::size_t p) { return 1e6 * latencies[latencies.size() * p / 100]; };
    fmt::print("{:<20} {:>9} requests {:>11.1f} a second, median {:.2f} us, p99 {:.2f} us\n", title,
               latencies.size(), static_cast<double>(latencies.size()) / seconds, percentile(50),
               percentile(99));
  }
};

void check_agreement(const Request& ours, const Request& theirs, Client& client) {
  ours();
  const std::vector<Buffer> results = client.outputs;
  for (Buffer& output : client.outputs) std::ranges::fill(output.floats, NAN);
  theirs();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Buffer& expected = client.outputs[i];
    float largest = 0;
    for (const float value : expected.floats) largest = std::max(largest, std::abs(value));
    const auto close = [&](float a, float b) { return std::abs(a - b) <= tolerance * largest; };
    if (!std::ranges::equal(results[i].floats, expected.floats, close) ||
        results[i].integers != expected.integers)
      throw std::runtime_error(fmt::format("the runtimes disagree on '{}'", expected.name));
  }
}

void compare(std::span<char*> words) {
  const int clients = std::stoi(words[4]);
  const int threads = std::stoi(words[5]);
  const double seconds = std::stod(words[6]);
  if (clients < 1 || threads < 1 || !(seconds >= 0.1))
    throw std::runtime_error("CLIENTS and THREADS must be at least 1, and SECONDS at least 0.1");
  Sizes sizes;
  for (const std::string word : words.subspan(7))
    sizes[word.substr(0, word.find('='))] = std::stoll(word.substr(word.find('=') + 1));

  SinterExecutable* model = nullptr;
  check(sinter_executable_load(words[3], 0, &model));
  const auto buffers = [&](auto list_ports) {
    const SinterPort* ports = nullptr;
    std::size_t count = 0;
    check(list_ports(model, &ports, &count));
    return make_buffers({ports, count}, sizes);
  };
  std::vector<Client> owned(clients, {buffers(sinter_executable_inputs), buffers(sinter_executable_outputs)});
  const Peer peer(words[1], words[2], threads);
  Contender ours{"Sinter"};
  Contender theirs{"ONNX Runtime " + peer.version};
  for (Client& client : owned) {
    ours.clients.push_back(sinter_request(model, threads, client));
    theirs.clients.push_back(peer.request(client));
    check_agreement(ours.clients.back(), theirs.clients.back(), client);
  }
  for (int round = 0; round < rounds; ++round) {
    for (Contender* contender : {&ours, &theirs}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));  // until the other's threads stop spinning
      for (const Request& warm_up : contender->clients) warm_up();
      contender->time(seconds / rounds);
    }
  }
  ours.print();
  theirs.print();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 7) {
    std::fputs(
        "usage: sinter_requests LIBONNXRUNTIME MODEL.onnx ARTIFACT CLIENTS THREADS SECONDS [NAME=SIZE...]\n",
        stderr);
    return 2;
  }
  try {
    compare({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sinter_requests: %s\n", error.what());
    return 1;
  }
}

#endif
