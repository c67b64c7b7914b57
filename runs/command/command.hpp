#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/protocol.hpp"

namespace kerncheck {

/// What is told of the events that a command's virtual GPUs send. Processes are numbered as they
/// connect.
struct CommandListener {
  /// Returns the answer, if the event takes one.
  std::function<std::optional<std::string>(int process, const nlohmann::json& event)> on_event;
  std::function<void(int process)> on_disconnect;
  std::function<void()> on_tick;  ///< Several times a second.
};

/// Runs a command on the virtual GPU, with this process's standard streams, and ends whatever it
/// leaves running. Returns its status as `waitpid` gives it. Throws InputError if it cannot be
/// started.
int run_on_virtual_gpu(const std::vector<std::string>& words, runtime::Settings settings,
                       const CommandListener& listener);

}  // namespace kerncheck
