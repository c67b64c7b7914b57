#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck {

/// What a Channel carries: a letter that says what kind of message it is, and its bytes.
struct Message {
  char kind = 0;
  std::string body;
};

/// One end of a connection between two processes.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  /// Does nothing if the other end is gone; `receive` then says so.
  void send(char kind, std::string_view body = "") const;
  /// Whether `receive` would return at once. A signal ends the wait early.
  [[nodiscard]] bool wait(std::chrono::milliseconds limit) const;
  /// Nothing once the other end is gone.
  [[nodiscard]] std::optional<Message> receive() const;

  /// Keeps this end open across an exec, and returns its number.
  [[nodiscard]] int inheritable() const;

 protected:
  int descriptor_;
};

/// A forked copy of this process, for work that may crash, hang or call exit. It dies with this
/// object, and with this process.
class ChildProcess : public Channel {
 public:
  /// Whose code the child runs. Foreign code may start processes of its own, and they all die with
  /// the child. For that it gets its own process group, which signals from the terminal do not
  /// reach.
  enum class Code : uint8_t { foreign, ours };

  explicit ChildProcess(const std::function<void(const Channel&)>& body, Code code = Code::foreign);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  void signal(int number) const;
  [[nodiscard]] bool has_ended() const;
  /// Waits for it to end. Returns its exit code, or 128 plus the signal that killed it.
  int finish();
  /// What it has written to its standard output and error.
  [[nodiscard]] std::string output() const;
  /// Called in a child that may write without end: drops what it has written.
  static void forget_output();
  [[nodiscard]] double resident_bytes() const;

 private:
  pid_t pid_ = -1;
  pid_t group_ = -1;  // That of the keeper of the child's process group, if it has one.
  int output_ = -1;
};

/// The exit status of a program that has ended, and all that it printed.
struct CommandResult {
  int status = 0;
  std::string output;
};

/// Replaces this process with a program, with no shell.
void become(const std::vector<std::string>& words);

/// Runs a program with no shell.
CommandResult run_command(const std::vector<std::string>& words,
                          const std::filesystem::path& folder);

}  // namespace kerncheck
