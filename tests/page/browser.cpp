#include "sinter/tests/page/browser.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sinter/graph/types/files/mapped_file.hpp"

namespace sinter::test {
namespace {

using Json = nlohmann::json;

constexpr int patience_ms = 120'000;  // only a browser that hangs takes so long

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread changes the environment
  return value != nullptr ? value : "";
}

// Chromium reads commands from descriptor 3 and answers on 4, so it listens on no port.
[[noreturn]] void become_chromium(char* const* argv, int socket, const char* log) {
  const int spare = fcntl(socket, F_DUPFD_CLOEXEC, 5);
  const int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (setpgid(0, 0) == 0 && dup2(output, STDOUT_FILENO) != -1 && dup2(output, STDERR_FILENO) != -1 &&
      dup2(spare, 3) != -1 && dup2(spare, 4) != -1) {
    execv(argv[0], argv);
  }
  _exit(127);
}

std::string all_matching(const std::string& selector) {
  return fmt::format("[...document.querySelectorAll({})]", Json(selector).dump());
}

}  // namespace

std::optional<std::filesystem::path> find_chromium() {
  if (std::string named = variable("SINTER_CHROMIUM"); !named.empty()) return named;
  for (const char* name : {"chromium-headless-shell", "chromium", "google-chrome"}) {
    std::istringstream folders(variable("PATH"));
    for (std::string folder; std::getline(folders, folder, ':');) {
      std::filesystem::path program = std::filesystem::path(folder) / name;
      if (access(program.c_str(), X_OK) == 0) return program;
    }
  }
  return std::nullopt;
}

Browser::Browser(const std::filesystem::path& program, const std::filesystem::path& folder)
    : log_(folder / "chromium.log") {
  std::filesystem::create_directories(folder);
  // Chromium's sandbox does not start as root or in most containers. It sees only the test's own files, and
  // can resolve no host.
  std::vector<std::string> words = {program,
                                    "--headless",
                                    "--no-sandbox",
                                    "--disable-gpu",
                                    "--disable-dev-shm-usage",
                                    "--disable-background-networking",
                                    "--host-resolver-rules=MAP * ~NOTFOUND",
                                    "--remote-debugging-pipe",
                                    "--user-data-dir=" + (folder / "profile").string()};
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot make a socket pair");
  }
  process_ = fork();
  if (process_ == 0) become_chromium(argv.data(), ends[1], log_.c_str());
  close(ends[1]);
  socket_ = ends[0];
  try {
    const Json tab = call("Target.createTarget", {{"url", "about:blank"}});
    session_ = call("Target.attachToTarget", {{"targetId", tab["targetId"]}, {"flatten", true}})["sessionId"];
    for (const char* domain : {"Page", "Runtime", "Log", "Network"}) call(fmt::format("{}.enable", domain));
    call("Emulation.setDeviceMetricsOverride",
         {{"width", 1400}, {"height", 1000}, {"deviceScaleFactor", 1}, {"mobile", false}});
    call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
  } catch (...) {
    stop();
    throw;
  }
}

Browser::~Browser() { stop(); }

void Browser::stop() {
  close(socket_);
  if (process_ <= 0) return;
  kill(-process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

// Messages end with a null byte.
Json Browser::receive() {
  while (unread_.find('\0') == std::string::npos) {
    std::array<char, 1 << 16> chunk{};
    pollfd waiting{.fd = socket_, .events = POLLIN};
    const ssize_t size = poll(&waiting, 1, patience_ms) == 1 ? read(socket_, chunk.data(), chunk.size()) : 0;
    if (size <= 0) {
      throw std::runtime_error(
          fmt::format("Chromium does not answer. It said:\n{}", MappedFile(log_).text()));
    }
    unread_.append(chunk.data(), size);
  }
  const std::size_t end = unread_.find('\0');
  Json message = Json::parse(unread_.substr(0, end));
  unread_.erase(0, end + 1);
  if (message.contains("method")) note(message);
  return message;
}

void Browser::note(const Json& event) {
  const std::string method = event["method"];
  if (method == "Page.loadEventFired") loaded_ = true;
  if (method == "Network.requestWillBeSent") requests.push_back(event["params"]["request"]["url"]);
  if (method == "Page.javascriptDialogOpening") throw std::runtime_error("a dialog opened: " + event.dump());
  if (method == "Runtime.exceptionThrown" || method == "Runtime.consoleAPICalled" ||
      method == "Log.entryAdded") {
    complaints.push_back(event["params"].dump());
  }
}

Json Browser::call(const std::string& method, const Json& parameters) {
  Json command = {{"id", ++last_id_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) command["sessionId"] = session_;
  const std::string bytes = command.dump() + '\0';
  // If the browser has gone, receive() says why.
  send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  Json message = receive();
  while (message.value("id", 0) != last_id_) message = receive();
  if (message.contains("error")) throw std::runtime_error(method + ": " + message["error"].dump());
  return message["result"];
}

void Browser::navigate(const std::string& address) {
  loaded_ = false;
  call("Page.navigate", {{"url", address}});
  while (!loaded_) receive();
}

void Browser::open(const std::filesystem::path& file, const std::string& fragment) {
  navigate("about:blank");
  complaints.clear();
  requests.clear();
  navigate("file://" + file.string() + fragment);
  settle();
}

Json Browser::evaluate(const std::string& expression) {
  Json answer =
      call("Runtime.evaluate", {{"expression", expression}, {"returnByValue", true}, {"awaitPromise", true}});
  if (answer.contains("exceptionDetails"))
    throw std::runtime_error(expression + ": " + answer["result"].dump());
  return answer["result"]["value"];
}

// Waits until a whole frame has been drawn.
void Browser::settle() {
  evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
}

int Browser::count(const std::string& selector) { return evaluate(all_matching(selector) + ".length"); }

std::string Browser::text(const std::string& selector) {
  return evaluate(all_matching(selector) + ".map((element) => element.textContent).join('|')");
}

Browser::Point Browser::middle(const std::string& selector) {
  const Json point = evaluate(R"((([element]) => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    const point = [(left + right) / 2, (top + bottom) / 2];
    if (!element.contains(document.elementFromPoint(...point))) throw new Error('it cannot be seen');
    return point;
  }))" + fmt::format("({})", all_matching(selector)));
  return {point[0], point[1]};
}

void Browser::mouse(const std::string& type, Point at) {
  call("Input.dispatchMouseEvent", {{"type", type},
                                    {"x", at.x},
                                    {"y", at.y},
                                    {"button", "left"},
                                    {"buttons", type == "mouseReleased" ? 0 : 1},
                                    {"clickCount", 1}});
}

void Browser::click(const std::string& selector) {
  const Point point = middle(selector);
  drag(point, point);
}

void Browser::drag(Point from, Point to) {
  mouse("mousePressed", from);
  mouse("mouseMoved", to);
  mouse("mouseReleased", to);
  settle();
}

void Browser::scroll(Point at, double pixels, bool with_control) {
  call("Input.dispatchMouseEvent", {{"type", "mouseWheel"},
                                    {"x", at.x},
                                    {"y", at.y},
                                    {"deltaX", 0},
                                    {"deltaY", pixels},
                                    {"modifiers", with_control ? 2 : 0}});
  settle();
}

void Browser::press(const std::string& key) {
  call("Input.dispatchKeyEvent", {{"type", "keyDown"}, {"key", key}, {"text", key.size() == 1 ? key : ""}});
  call("Input.dispatchKeyEvent", {{"type", "keyUp"}, {"key", key}});
  settle();
}

void Browser::type(const std::string& text) {
  call("Input.insertText", {{"text", text}});
  settle();
}

}  // namespace sinter::test
