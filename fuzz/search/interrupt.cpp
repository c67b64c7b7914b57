#include "fuzz/search/interrupt.hpp"

namespace kerncheck {
namespace {

volatile std::sig_atomic_t signalled = 0;

void note(int /*signal*/) { signalled = 1; }

}  // namespace

SignalGuard::SignalGuard()
    : interrupt_(std::signal(SIGINT, note)), terminate_(std::signal(SIGTERM, note)) {}

SignalGuard::~SignalGuard() {
  if (interrupted()) return;  // A second Ctrl-C must not stop the report from being written.
  std::signal(SIGINT, interrupt_);
  std::signal(SIGTERM, terminate_);
}

bool interrupted() { return signalled != 0; }

}  // namespace kerncheck
