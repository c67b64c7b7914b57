#include "targets/process/child_process.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <utility>

namespace kerncheck {
namespace {

// `transfer` is send or recv, either of which may move only a part.
template <class Byte, class Transfer>
bool transfer_all(Byte* data, size_t size, Transfer&& transfer) {
  while (size > 0) {
    const ssize_t moved = transfer(data, size);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    data += moved;
    size -= static_cast<size_t>(moved);
  }
  return true;
}

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int wait_for(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

// Starts a process that leads a new process group, and only waits to kill that group when this
// process dies. So not even SIGKILL lets a grandchild outlive a run.
pid_t start_group_keeper() {
  const pid_t parent = getpid();
  const pid_t keeper = checked(fork(), "fork");
  setpgid(keeper, 0);  // Both do this, so that it is done before either goes on.
  if (keeper != 0) return keeper;
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  closefrom(0);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  while (getppid() == parent) sigwaitinfo(&all, nullptr);
  kill(0, SIGKILL);
  _exit(1);
}

// A child that calls exit() must not run its parent's exit handlers. libFuzzer's would save a crash
// file.
void skip_inherited_exit_handlers() {
  on_exit(
      [](int status, void* /*unused*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

}  // namespace

void Channel::send(char kind, std::string_view body) const {
  const uint64_t header = body.size() << 8 | static_cast<unsigned char>(kind);
  const auto put = [&](const char* data, size_t size) {
    return ::send(descriptor_, data, size, MSG_NOSIGNAL);
  };
  // A short message goes in one piece, so that its reader is woken once.
  const std::string_view start = body.substr(0, 1 << 16);
  const std::string first =
      std::string(reinterpret_cast<const char*>(&header), sizeof header).append(start);
  transfer_all(first.data(), first.size(), put);
  transfer_all(body.data() + start.size(), body.size() - start.size(), put);
}

bool Channel::wait(std::chrono::milliseconds limit) const {
  pollfd request{descriptor_, POLLIN, 0};
  return poll(&request, 1, static_cast<int>(limit.count())) > 0;
}

std::optional<Message> Channel::receive() const {
  const auto get = [&](char* data, size_t size) { return recv(descriptor_, data, size, 0); };
  uint64_t header = 0;
  if (!transfer_all(reinterpret_cast<char*>(&header), sizeof header, get)) return std::nullopt;
  Message message{static_cast<char>(header), std::string(header >> 8, '\0')};
  if (!transfer_all(message.body.data(), message.body.size(), get)) return std::nullopt;
  return message;
}

int Channel::inheritable() const { return checked(dup(descriptor_), "dup"); }

ChildProcess::ChildProcess(const std::function<void(const Channel&)>& body, Code code)
    : Channel(-1), output_(checked(memfd_create("output", MFD_CLOEXEC), "memfd_create")) {
  if (code == Code::foreign) group_ = start_group_keeper();
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  std::fflush(nullptr);
  const pid_t parent = getpid();
  pid_ = checked(fork(), "fork");
  if (group_ > 0) setpgid(pid_, group_);
  close(ends[pid_ == 0 ? 0 : 1]);
  descriptor_ = ends[pid_ == 0 ? 1 : 0];
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // It died too soon for that.
  const rlimit no_core_files{};
  if (code == Code::foreign) setrlimit(RLIMIT_CORE, &no_core_files);
  skip_inherited_exit_handlers();
  dup2(output_, STDOUT_FILENO);
  dup2(output_, STDERR_FILENO);
  // The child must never unwind into its parent's callers.
  try {
    body(*this);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    _exit(1);
  }
  _exit(0);
}

ChildProcess::~ChildProcess() {
  signal(SIGKILL);
  finish();
  close(descriptor_);
  close(output_);
}

void ChildProcess::signal(int number) const {
  if (pid_ > 0) kill(pid_, number);
}

bool ChildProcess::has_ended() const {
  siginfo_t state{};
  return waitid(P_PID, pid_, &state, WEXITED | WNOHANG | WNOWAIT) < 0 || state.si_pid != 0;
}

int ChildProcess::finish() {
  const int status = pid_ > 0 ? wait_for(std::exchange(pid_, -1)) : 0;
  if (group_ > 0) {
    kill(-group_, SIGKILL);
    wait_for(std::exchange(group_, -1));
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string ChildProcess::output() const {
  std::string text(static_cast<size_t>(lseek(output_, 0, SEEK_END)), '\0');
  text.resize(checked(static_cast<int>(pread(output_, text.data(), text.size(), 0)), "pread"));
  return text;
}

void ChildProcess::forget_output() {
  if (ftruncate(STDERR_FILENO, 0) == 0) lseek(STDERR_FILENO, 0, SEEK_SET);
}

double ChildProcess::resident_bytes() const {
  double size = 0, resident = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> size >> resident;
  return resident * getpagesize();
}

void become(const std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  checked(execvp(arguments[0], arguments.data()), arguments[0]);
}

CommandResult run_command(const std::vector<std::string>& words,
                          const std::filesystem::path& folder) {
  ChildProcess child([&](const Channel& /*parent*/) {
    std::filesystem::current_path(folder);
    become(words);
  });
  const int status = child.finish();
  return {status, child.output()};
}

}  // namespace kerncheck
