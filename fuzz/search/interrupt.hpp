#pragma once

// Lets a search notice Ctrl-C between cases, and wind up with its report written.

#include <csignal>

namespace kerncheck {

/// While it lives, SIGINT and SIGTERM do not end the process, but make `interrupted` return true. A
/// forked child inherits that.
class SignalGuard {
 public:
  SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard();

 private:
  sighandler_t interrupt_, terminate_;
};

/// Whether one of those signals has come.
bool interrupted();

}  // namespace kerncheck
