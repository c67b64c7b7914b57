#pragma once

#include <chrono>

#include "core/results/result.hpp"
#include "runs/command/command.hpp"
#include "targets/virtual_gpu/stacks.hpp"

namespace kerncheck {

/// Gathers the events of a command's virtual GPUs into a result, with a target for each kernel.
class Collector {
 public:
  /// `announce` is given each new finding, and returns what a test that met it should show.
  Collector(std::string command, int arch, uint64_t seed,
            std::function<std::string(const Finding&)> announce);

  std::optional<std::string> take(int process, const nlohmann::json& event);
  void disconnect(int process);

  /// A line about the launch that has run longest, if that is long.
  [[nodiscard]] std::string progress() const;
  /// What is known so far.
  [[nodiscard]] RunResult result() const;
  /// `status` is the command's, as `waitpid` gives it.
  RunResult finish(int status);

 private:
  using Clock = std::chrono::steady_clock;

  /// What one process is in the middle of.
  struct Process {
    std::string running;
    Clock::time_point since;
    int64_t block = 0, blocks = 0;
    std::vector<Finding> suspects;
  };

  TargetResult& target(const std::string& name);
  std::string add(Finding finding);
  std::string uphold(Process& process);

  std::string command_;
  int arch_;
  uint64_t seed_;
  std::function<std::string(const Finding&)> announce_;
  virtual_gpu::FindingReader reader_;
  std::map<int, Process> processes_;
  std::map<std::string, TargetResult> targets_;
  std::map<std::string, std::string> answers_;  // By target and signature.
  std::vector<std::string> reasons_for_idleness_;
  bool has_new_finding_ = false;
};

}  // namespace kerncheck
