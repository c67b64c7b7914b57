#pragma once

#include <functional>
#include <memory>

#include "targets/process.hpp"
#include "targets/runner.hpp"

namespace kerncheck {

/// Keeps a Runner in a child process, which is replaced after a fault, a hang or a long leak.
class Sandbox {
 public:
  /// Whose doing it is if the child dies during a case.
  enum class Death : uint8_t { is_ours, is_the_kernels };

  /// Tries `make` once, and passes on its InputError or Unsupported.
  Sandbox(std::function<std::unique_ptr<Runner>()> make, Death death, Limits limits);

  Outcome run(const Case& test, int patience);
  /// The next case gets a new child.
  void restart() { child_.reset(); }

 private:
  [[nodiscard]] std::unique_ptr<Child> start() const;
  std::optional<Defect> await(const Child& child, int patience) const;

  std::function<std::unique_ptr<Runner>()> make_;
  Death death_;
  Limits limits_;
  int64_t cases_ = 0;
  double first_bytes_ = 0, bytes_before_ = 0;  // The child's memory at its start, and lately.
  std::unique_ptr<Child> child_;
};

/// For a case that was stopped for its memory. Throws Unsupported if the user set no limit.
Defect out_of_memory(const Limits& limits);

/// Runs `question` in a child process, and passes on its InputError or Unsupported.
std::string ask_child(const std::function<std::string()>& question);

}  // namespace kerncheck
