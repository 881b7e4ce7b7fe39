// Where Sinter reports what is worth knowing but is no error. Without a sink it says nothing.
#pragma once

#include <functional>
#include <string_view>

namespace sinter {

enum class LogLevel { info, warning };

// Called on the thread that has something to say, so one that contexts share must be thread-safe.
using LogSink = std::function<void(LogLevel level, std::string_view message)>;

}  // namespace sinter
