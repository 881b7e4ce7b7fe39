#include "sinter/runtime/c_api.h"

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact.hpp"
#include "sinter/runtime/dlpack.hpp"

using namespace sinter;

namespace {

static_assert(SINTER_BOOL == static_cast<int>(DType::boolean) && SINTER_I64 == static_cast<int>(DType::i64) &&
              SINTER_U64 == static_cast<int>(DType::u64) && SINTER_BF16 == static_cast<int>(DType::bf16) &&
              SINTER_F64 == static_cast<int>(all_dtypes.back()));

thread_local std::string last_message;
thread_local const char* last_error = "";

SinterStatus report(SinterStatus status, const char* message) noexcept {
  try {
    last_message = message;
    last_error = last_message.c_str();
  } catch (const std::bad_alloc&) {
    last_error = "there is no memory for the message";
  }
  return status;
}

SinterStatus to_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::version_mismatch: return SINTER_INVALID_ARGUMENT;
    case ErrorCode::type_mismatch: return SINTER_TYPE_MISMATCH;
    case ErrorCode::shape_mismatch: return SINTER_SHAPE_MISMATCH;
    case ErrorCode::index_out_of_range: return SINTER_INDEX_OUT_OF_RANGE;
    case ErrorCode::invalid_file: return SINTER_INVALID_FILE;
    case ErrorCode::io: return SINTER_IO;
    case ErrorCode::unsupported: return SINTER_UNSUPPORTED;
    case ErrorCode::out_of_memory: return SINTER_OUT_OF_MEMORY;
    case ErrorCode::internal: break;
  }
  return SINTER_INTERNAL;
}

// Lets no exception through to C.
template <typename Action>
SinterStatus guarded(const Action& action) noexcept {
  try {
    action();
    return SINTER_OK;
  } catch (const Error& error) {
    return report(to_status(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(SINTER_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(SINTER_INTERNAL, error.what());
  }
}

template <typename T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "'{}' is null", name);
  return *pointer;
}

// Ports as C sees them. They point into the signature.
class PortTable {
 public:
  explicit PortTable(const std::vector<Port>& ports) : shapes_(ports.size()) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      auto& [extents, texts, sizes] = shapes_[i];
      for (const Dim& dim : ports[i].type.shape) {
        extents.push_back(dim.is_static() ? dim.value() : -1);
        texts.push_back(to_string(dim));
      }
      for (const std::string& text : texts) sizes.push_back(text.c_str());
      ports_.push_back({ports[i].name.c_str(), static_cast<std::int32_t>(ports[i].type.dtype), extents.size(),
                        extents.data(), sizes.data()});
    }
  }

  void give(const SinterPort** ports, std::size_t* count) const {
    required(ports, "ports") = ports_.data();
    required(count, "count") = ports_.size();
  }

 private:
  struct PortShape {
    Extents extents;
    std::vector<std::string> texts;
    std::vector<const char*> sizes;
  };

  std::vector<PortShape> shapes_;
  std::vector<SinterPort> ports_;
};

template <typename View>
void to_views(const SinterTensor* tensors, std::size_t count, std::string_view role,
              std::vector<View>& views) {
  views.clear();
  if (count > 0 && tensors == nullptr) fail(ErrorCode::invalid_argument, "'{}s' is null", role);
  for (std::size_t i = 0; i < count; ++i) {
    const SinterTensor& tensor = tensors[i];
    if (tensor.dtype < SINTER_BOOL || tensor.dtype > SINTER_F64)
      fail(ErrorCode::invalid_argument, "{} {} has the unknown dtype {}", role, i, tensor.dtype);
    if (tensor.memory != SINTER_HOST && tensor.memory != SINTER_DEVICE)
      fail(ErrorCode::invalid_argument, "{} {} is in the unknown memory {}", role, i, tensor.memory);
    if (tensor.rank > 0 && tensor.extents == nullptr)
      fail(ErrorCode::invalid_argument, "the extents of {} {} are null", role, i);
    views.push_back({static_cast<DType>(tensor.dtype), std::span(tensor.extents, tensor.rank), tensor.data,
                     tensor.memory == SINTER_HOST ? Memory::host : Memory::device});
  }
}

void give_shape(const std::vector<Extents>& shapes, std::size_t output, std::int64_t* extents,
                std::size_t rank) {
  if (output >= shapes.size())
    fail(ErrorCode::invalid_argument, "there is no output {}: the graph has {}", output, shapes.size());
  if (rank != shapes[output].size())
    fail(ErrorCode::invalid_argument, "output {} has rank {}, not {}", output, shapes[output].size(), rank);
  if (rank > 0) std::ranges::copy(shapes[output], &required(extents, "extents"));
}

StopCondition::Clock::time_point deadline_after(std::int64_t timeout_ns) {
  constexpr auto never = StopCondition::Clock::time_point::max();
  if (timeout_ns < 0) return never;
  const auto now = StopCondition::Clock::now();
  return now + std::min<StopCondition::Clock::duration>(std::chrono::nanoseconds(timeout_ns), never - now);
}

}  // namespace

struct SinterExecutable {
  explicit SinterExecutable(Executable loaded)
      : executable(std::move(loaded)),
        inputs(executable.signature().inputs),
        outputs(executable.signature().outputs) {}

  Executable executable;
  PortTable inputs;
  PortTable outputs;
};

struct SinterContext {
  Context context;
  // Kept, so that a run allocates nothing.
  std::vector<TensorView> inputs;
  std::vector<MutableTensorView> outputs;
};

struct SinterCancellation {
  std::stop_source source;
};

const char* sinter_last_error() { return last_error; }

SinterStatus sinter_executable_load(const char* path, int device, SinterExecutable** executable) {
  return guarded([&] {
    required(executable, "executable") = nullptr;
    *executable = new SinterExecutable(load_artifact(&required(path, "path"), {.device = device}));
  });
}

void sinter_executable_free(SinterExecutable* executable) { delete executable; }

SinterStatus sinter_executable_inputs(const SinterExecutable* executable, const SinterPort** ports,
                                      size_t* count) {
  return guarded([&] { required(executable, "executable").inputs.give(ports, count); });
}

SinterStatus sinter_executable_outputs(const SinterExecutable* executable, const SinterPort** ports,
                                       size_t* count) {
  return guarded([&] { required(executable, "executable").outputs.give(ports, count); });
}

SinterStatus sinter_executable_output_shape(const SinterExecutable* executable, const SinterTensor* inputs,
                                            size_t input_count, size_t output, int64_t* extents,
                                            size_t rank) {
  return guarded([&] {
    std::vector<TensorView> views;
    to_views(inputs, input_count, "input", views);
    std::vector<Extents> shapes;
    shapes.reserve(views.size());
    for (const TensorView& view : views) shapes.emplace_back(view.extents.begin(), view.extents.end());
    give_shape(required(executable, "executable").executable.output_shapes(shapes), output, extents, rank);
  });
}

SinterStatus sinter_context_create(const SinterExecutable* executable, int threads, int64_t max_arena_bytes,
                                   SinterContext** context) {
  return guarded([&] {
    required(context, "context") = nullptr;
    ContextOptions options{.threads = threads};
    if (max_arena_bytes != 0) options.max_arena_bytes = max_arena_bytes;
    *context = new SinterContext{required(executable, "executable").executable.make_context(options)};
  });
}

void sinter_context_free(SinterContext* context) { delete context; }

SinterStatus sinter_context_run(SinterContext* context, const SinterTensor* inputs, size_t input_count,
                                const SinterTensor* outputs, size_t output_count) {
  return sinter_context_try_run(context, inputs, input_count, outputs, output_count, -1, nullptr);
}

SinterStatus sinter_context_try_run(SinterContext* context, const SinterTensor* inputs, size_t input_count,
                                    const SinterTensor* outputs, size_t output_count, int64_t timeout_ns,
                                    const SinterCancellation* cancellation) {
  const StopCondition stop{deadline_after(timeout_ns),
                           cancellation == nullptr ? std::stop_token() : cancellation->source.get_token()};
  bool completed = false;
  const SinterStatus status = guarded([&] {
    SinterContext& self = required(context, "context");
    to_views(inputs, input_count, "input", self.inputs);
    to_views(outputs, output_count, "output", self.outputs);
    completed = self.context.try_run(self.inputs, self.outputs, stop);
    self.context.synchronize();
  });
  if (status != SINTER_OK || completed) return status;
  return stop.token.stop_requested() ? report(SINTER_CANCELLED, "the run was cancelled")
                                     : report(SINTER_DEADLINE_EXCEEDED, "the run passed its deadline");
}

SinterStatus sinter_context_output_shape(const SinterContext* context, size_t output, int64_t* extents,
                                         size_t rank) {
  return guarded(
      [&] { give_shape(required(context, "context").context.output_shapes(), output, extents, rank); });
}

SinterStatus sinter_cancellation_create(SinterCancellation** cancellation) {
  return guarded([&] {
    required(cancellation, "cancellation") = nullptr;
    *cancellation = new SinterCancellation;
  });
}

SinterStatus sinter_cancellation_request(SinterCancellation* cancellation) {
  return guarded([&] { required(cancellation, "cancellation").source.request_stop(); });
}

void sinter_cancellation_free(SinterCancellation* cancellation) { delete cancellation; }

SinterStatus sinter_tensor_from_dlpack(const void* dl_tensor, SinterTensor* tensor) {
  return guarded([&] {
    const MutableTensorView view =
        mutable_view_of(required(static_cast<const DLTensor*>(dl_tensor), "dl_tensor"));
    required(tensor, "tensor") = {static_cast<std::int32_t>(view.dtype), view.extents.size(),
                                  view.extents.data(), view.data,
                                  view.memory == Memory::host ? SINTER_HOST : SINTER_DEVICE};
  });
}
