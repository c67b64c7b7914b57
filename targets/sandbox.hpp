#pragma once

#include <functional>
#include <memory>

#include "targets/process.hpp"
#include "targets/runner.hpp"

namespace kerncheck {

/// Keeps a Runner in a child process, which is replaced after a fault or a hang.
class Sandbox {
 public:
  /// Whose doing it is if the child dies during a case.
  enum class Death : uint8_t { is_ours, is_the_kernels };

  /// Tries `make` once, and passes on its InputError or Unsupported.
  Sandbox(std::function<std::unique_ptr<Runner>()> make, Death death);

  Outcome run(const Case& test, int patience);
  /// The next case gets a new child.
  void restart() { child_.reset(); }

 private:
  [[nodiscard]] std::unique_ptr<Child> start() const;

  std::function<std::unique_ptr<Runner>()> make_;
  Death death_;
  std::unique_ptr<Child> child_;
};

/// Runs `question` in a child process, and passes on its InputError or Unsupported.
std::string ask_child(const std::function<std::string()>& question);

}  // namespace kerncheck
