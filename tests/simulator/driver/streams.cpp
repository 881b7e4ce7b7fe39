// Streams and events.
#include "sinter/tests/simulator/driver/state.hpp"

namespace sinter::simulator {
namespace {

constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_disable_timing = 2;
constexpr std::uintptr_t legacy_stream_handle = 1;

Mark end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->tasks_done + stream->pending.size()};
}

// A task waits only for older ones, so this recurses at most once for each stream.
void advance(const Mark& mark) {
  Stream& stream = *mark.stream;
  while (stream.tasks_done < mark.tasks && !stream.pending.empty()) {
    for (const Mark& earlier : stream.pending.front().after) advance(earlier);
    try {
      if (stream.context->error.status == Status::success) stream.pending.front().work();
    } catch (const Failure& failure) {
      stream.context->error = failure;
    }
    stream.pending.pop_front();
    ++stream.tasks_done;
  }
}

void wait_for(const Mark& mark) {
  ++counters().synchronizations;
  advance(mark);
  require_healthy(*mark.stream->context);
}

}  // namespace

const std::shared_ptr<Stream>& find_stream(Stream* handle) {
  if (reinterpret_cast<std::uintptr_t>(handle) <= legacy_stream_handle)
    return current_context().streams.front();
  const std::shared_ptr<Stream>& stream = state().streams.at(handle);
  require(!stream->destroyed, Status::invalid_handle, "the stream's context has been released");
  require_healthy(*stream->context);
  return stream;
}

Mark enqueue(const std::shared_ptr<Stream>& stream, std::function<void()> work, std::vector<Mark> after) {
  const std::shared_ptr<Stream>& legacy = stream->context->streams.front();
  for (const std::shared_ptr<Stream>& other : stream->context->streams) {
    const bool implied = (stream == legacy) != (other == legacy) && stream->blocking && other->blocking;
    if (implied && !other->pending.empty()) after.push_back(end_of(other));
  }
  stream->pending.push_back({std::move(after), std::move(work)});
  return end_of(stream);
}

void finish_all(Context& context) {
  for (const std::shared_ptr<Stream>& stream : context.streams) advance(end_of(stream));
}

Status cuCtxSynchronize() {
  return call([] {
    ++counters().synchronizations;
    finish_all(current_context());
    current_context();
  });
}

Status cuStreamCreate(Stream** stream, unsigned flags) {
  return call([&] {
    Context& context = current_context();
    require(flags <= stream_non_blocking, Status::invalid_value, "the flags are not a stream's");
    std::erase_if(context.streams, [](const auto& old) { return old->destroyed && old->pending.empty(); });
    context.streams.push_back(std::make_shared<Stream>(Stream{.context = &context, .blocking = flags == 0}));
    *stream = state().streams.add(context.streams.back());
    ++counters().live_streams;
  });
}

Status cuStreamDestroy_v2(Stream* stream) {
  return call([&] {
    state().streams.at(stream)->destroyed = true;
    state().streams.remove(stream);
    --counters().live_streams;
  });
}

Status cuStreamSynchronize(Stream* stream) {
  return call([&] { wait_for(end_of(find_stream(stream))); });
}

Status cuStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
  return call([&] {
    require(flags == 0, Status::not_supported, "the flags are not modelled");
    const Mark& mark = state().events.at(event)->mark;
    if (mark.stream != nullptr) enqueue(find_stream(stream), [] {}, {mark});
  });
}

Status cuEventCreate(Event** event, unsigned flags) {
  return call([&] {
    const Event made = {.timed = (flags & event_disable_timing) == 0, .context = &current_context()};
    *event = state().events.add(std::make_shared<Event>(made));
    ++counters().live_events;
  });
}

Status cuEventDestroy_v2(Event* event) {
  return call([&] {
    state().events.remove(event);
    --counters().live_events;
  });
}

Status cuEventRecord(Event* event, Stream* stream) {
  return call([&] {
    Event& recorded = *state().events.at(event);
    const std::shared_ptr<Stream>& queue = find_stream(stream);
    require(recorded.context == queue->context, Status::invalid_handle,
            "the event and the stream have different contexts");
    recorded.time = std::make_shared<std::chrono::steady_clock::time_point>();
    recorded.mark = enqueue(queue, [time = recorded.time] { *time = std::chrono::steady_clock::now(); });
  });
}

Status cuEventSynchronize(Event* event) {
  return call([&] {
    const Mark& mark = state().events.at(event)->mark;
    if (mark.stream != nullptr) wait_for(mark);
  });
}

Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  const auto time_of = [](Event* handle) {
    const Event& event = *state().events.at(handle);
    require_healthy(*event.context);
    require(event.timed && event.time != nullptr, Status::invalid_handle, "the event has recorded no time");
    require(event.mark.stream->tasks_done >= event.mark.tasks, Status::not_ready,
            "nothing has waited for the event");
    return *event.time;
  };
  return call([&] {
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

}  // namespace sinter::simulator
