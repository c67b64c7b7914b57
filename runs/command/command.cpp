#include "runs/command/command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <list>
#include <random>

#include "core/util/error.hpp"
#include "fuzz/search/interrupt.hpp"
#include "targets/process/child_process.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck {
namespace {

constexpr int kPollMilliseconds = 20;
// After an interruption, the command has this many polls in which to end by itself.
constexpr int kPollsOfGrace = 100;

// A local socket with no file, which only this user's processes may use.
class EventServer {
 public:
  explicit EventServer(const CommandListener& listener)
      : listener_(listener),
        name_(fmt::format("kerncheck-{}-{:x}", getpid(), std::random_device()())),
        socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{AF_UNIX};
    const size_t length = name_.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    if (bind(socket_, reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + length) != 0 ||
        listen(socket_, SOMAXCONN) != 0)
      throw Unsupported("cannot open a local socket: {}", std::strerror(errno));
  }
  EventServer(const EventServer&) = delete;
  EventServer& operator=(const EventServer&) = delete;
  ~EventServer() { close(socket_); }

  [[nodiscard]] const std::string& name() const { return name_; }

  // Returns whether anything came.
  bool serve(int milliseconds) {
    std::vector<pollfd> waiting{{socket_, POLLIN}};
    for (const Connection& one : connections_) waiting.push_back({one.socket, POLLIN});
    if (poll(waiting.data(), waiting.size(), milliseconds) <= 0) return false;
    size_t next = 1;
    connections_.remove_if(
        [&](Connection& one) { return waiting[next++].revents != 0 && !receive(one); });
    if (waiting[0].revents != 0) admit();
    return true;
  }

 private:
  struct Connection {
    int socket, process;
    std::string pending;
  };

  void admit() {
    const int peer = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    ucred who{};
    socklen_t size = sizeof who;
    if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 && who.uid == geteuid()) {
      connections_.push_back({peer, processes_++});
    } else {
      close(peer);
    }
  }

  // Returns false once the other end has closed.
  bool receive(Connection& from) {
    std::array<char, 1 << 16> bytes{};
    const ssize_t count = read(from.socket, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) return true;
    if (count <= 0) {
      close(from.socket);
      listener_.on_disconnect(from.process);
      return false;
    }
    size_t start = 0, end = from.pending.size();
    from.pending.append(bytes.data(), count);
    for (; (end = from.pending.find('\n', end)) != std::string::npos; start = ++end) {
      const auto answer = listener_.on_event(
          from.process, nlohmann::json::parse(from.pending.substr(start, end - start)));
      if (!answer) continue;
      const std::string line =
          nlohmann::json(*answer).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
          '\n';
      send(from.socket, line.data(), line.size(), MSG_NOSIGNAL);
    }
    from.pending.erase(0, start);
    return true;
  }

  const CommandListener& listener_;
  std::string name_;
  int socket_, processes_ = 0;
  std::list<Connection> connections_;
};

// While it lives, orphans of the command become this process's children, so that it can end them.
struct Orphanage {
  Orphanage() { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Orphanage(const Orphanage&) = delete;
  Orphanage& operator=(const Orphanage&) = delete;
  ~Orphanage() {
    end_all();
    prctl(PR_SET_CHILD_SUBREAPER, 0);
  }

  static void end_all() {
    for (bool found = true; std::exchange(found, false);) {
      for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const pid_t process =
            static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
        if (process <= 0 || waitpid(process, nullptr, WNOHANG) != 0)
          continue;  // Only a living child gives 0.
        kill(process, SIGKILL);
        waitpid(process, nullptr, 0);
        found = true;
      }
    }
  }
};

pid_t start_command(const std::vector<std::string>& words,
                    const virtual_gpu::Environment& environment) {
  std::array<int, 2> report{};  // It closes unwritten if the program starts.
  std::fflush(nullptr);
  const pid_t child = pipe2(report.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw Unsupported("cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGXFSZ, SIG_DFL);
    environment.apply();
    try {
      become(words);
    } catch (const std::exception&) {
      const int error = errno;
      _exit(write(report[1], &error, sizeof error) > 0 ? 127 : 126);
    }
  }
  close(report[1]);
  int error = 0;
  const bool has_failed = read(report[0], &error, sizeof error) > 0;
  close(report[0]);
  if (has_failed) throw InputError("cannot run {}: {}", words[0], std::strerror(error));
  return child;
}

}  // namespace

int run_on_virtual_gpu(const std::vector<std::string>& words, runtime::Settings settings,
                       const CommandListener& listener) {
  EventServer server(listener);
  settings.socket = server.name();
  const virtual_gpu::Environment environment(std::move(settings));
  const SignalGuard signals;
  const Orphanage orphanage;
  const pid_t command = start_command(words, environment);
  int status = 0;
  for (int polls = 0; waitpid(command, &status, WNOHANG) != command;) {
    if (interrupted() && polls++ % kPollsOfGrace == 0)
      kill(command, polls == 1 ? SIGTERM : SIGKILL);
    server.serve(kPollMilliseconds);
    listener.on_tick();
  }
  Orphanage::end_all();
  while (server.serve(0)) {
  }
  return status;
}

}  // namespace kerncheck
