// The `sinter` program: runs one command, and turns whatever goes wrong into a message and an exit status.
#include <csignal>

#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {
namespace {

Status execute(const PrintCommand& command) {
  write_result(command.text);
  return Status::success;
}

}  // namespace
}  // namespace sinter::cli

int main(int argc, char** argv) {
  using namespace sinter::cli;
  // A reader that has seen enough ends the program quietly, even if the parent ignores the signal.
  std::signal(SIGPIPE, SIG_DFL);
  Status status = Status::failure;
  try {
    const Command command = parse_command_line(argc, argv);
    const Progress progress("working");
    status = std::visit([](const auto& chosen) { return execute(chosen); }, command);
  } catch (const UsageError& error) {
    write_message("error", error.what());
    write_message("note", "'sinter --help' shows the usage");
    status = Status::usage;
  } catch (const sinter::Error& error) {
    write_message("error", error.what());
    if (error.code() == sinter::ErrorCode::unsupported) status = Status::unsupported;
  } catch (const std::bad_alloc&) {
    write_message("error", "out of memory");
  } catch (const std::exception& error) {
    write_message("error", error.what());
  } catch (...) {
    write_message("error", "an unknown exception was thrown");
  }
  return static_cast<int>(status);
}
