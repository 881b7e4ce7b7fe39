// Headless Chromium, which a test drives with the mouse and the keyboard through the DevTools protocol.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <sys/types.h>

namespace sinter::test {

// The program that SINTER_CHROMIUM names, or else one on the PATH.
std::optional<std::filesystem::path> find_chromium();

// One tab. Every function throws if the browser fails or does not answer.
class Browser {
 public:
  struct Point {
    double x = 0;
    double y = 0;
  };

  // The browser keeps its profile and its log in `folder`.
  Browser(const std::filesystem::path& program, const std::filesystem::path& folder);
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  // Loads a file afresh, and forgets the complaints and requests so far.
  void open(const std::filesystem::path& file, const std::string& fragment = "");
  // The value of a JavaScript expression, once it has settled.
  nlohmann::json evaluate(const std::string& expression);

  // These look at the elements that match a CSS selector. `text` joins theirs with '|'.
  int count(const std::string& selector);
  std::string text(const std::string& selector);
  // Of the first, which has to be in sight and on top there.
  Point middle(const std::string& selector);

  void click(const std::string& selector);
  void drag(Point from, Point to);
  void scroll(Point at, double pixels, bool with_control);
  // A character, or a key's name such as "Enter".
  void press(const std::string& key);
  void type(const std::string& text);

  // Exceptions, console messages, dialogs and violations of the page's policy.
  std::vector<std::string> complaints;
  // Every address that was asked for, the page's own included.
  std::vector<std::string> requests;

 private:
  nlohmann::json call(const std::string& method, const nlohmann::json& parameters = nlohmann::json::object());
  nlohmann::json receive();
  void note(const nlohmann::json& event);
  void navigate(const std::string& address);
  void mouse(const std::string& type, Point at);
  void settle();
  void stop();

  std::filesystem::path log_;
  pid_t process_ = -1;
  int socket_ = -1;
  std::string unread_;
  std::string session_;
  int last_id_ = 0;
  bool loaded_ = false;
};

}  // namespace sinter::test
