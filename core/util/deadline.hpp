#pragma once

#include <chrono>
#include <optional>

namespace kerncheck {

/// Thrown by Deadline::check. It is no error: the work in hand is dropped, and says nothing.
struct OutOfTime {};

/// While it lives, long computations in this thread stop at a given time. They call `check` now and
/// then, so that a run obeys --time even within one large case. Deadlines do not nest.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Deadline(std::optional<Clock::time_point> time) { current() = time; }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline() { lift(); }

  static void check() {
    if (current() && Clock::now() > *current()) throw OutOfTime{};
  }
  /// Lets the work in hand finish. It is called once that has met something wrong, which must not
  /// be lost for lack of time.
  static void lift() { current().reset(); }

 private:
  static std::optional<Clock::time_point>& current() {
    thread_local std::optional<Clock::time_point> time;
    return time;
  }
};

}  // namespace kerncheck
