#pragma once

#include <functional>
#include <memory>

#include "targets/process/child_process.hpp"
#include "targets/process/guarded_runner.hpp"

namespace kerncheck {

/// Keeps a GuardedRunner in a child process, so that a crash or a hang costs one case. The child is
/// replaced after either, and after it has leaked much memory.
class Sandbox {
 public:
  /// Who is to blame if the child dies during a case. A C function can crash it, which is a
  /// finding; a GPU kernel cannot, so that is inconclusive.
  enum class Death : uint8_t { is_ours, is_the_kernels };

  /// Tries `make` once, and passes on its InputError or Unsupported.
  Sandbox(std::function<std::unique_ptr<GuardedRunner>()> make, Death death, Limits limits);

  Outcome run(const Case& test, int patience);
  /// See Target::relaunch.
  std::optional<Outcome> relaunch(const Case& test, int patience);
  /// The next case gets a new child.
  void restart() { child_.reset(); }

 private:
  [[nodiscard]] std::unique_ptr<ChildProcess> start() const;
  std::optional<Outcome> ask(char request, const Case& test, int patience);
  std::optional<Defect> await(const ChildProcess& child, int patience) const;

  std::function<std::unique_ptr<GuardedRunner>()> make_;
  Death death_;
  Limits limits_;
  int64_t cases_ = 0;
  double first_bytes_ = 0, bytes_before_ = 0;  // The child's memory at its start, and lately.
  std::unique_ptr<ChildProcess> child_;
};

/// For a case that was stopped for its memory. Throws Unsupported if the user set no limit.
Defect out_of_memory(const Limits& limits);

/// Runs `question` in a child process, and passes on its InputError or Unsupported.
std::string ask_child(const std::function<std::string()>& question);

}  // namespace kerncheck
