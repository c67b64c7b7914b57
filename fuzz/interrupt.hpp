#pragma once

#include <csignal>

namespace kerncheck {

/// While it lives, SIGINT and SIGTERM only set a flag. A child inherits that.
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
