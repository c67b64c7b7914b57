// `kerncheck doctor`: says what this machine has for running targets.

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "targets/prerequisites.hpp"

namespace kerncheck::cli {

int doctor(const Options& /*options*/) {
  fmt::print("kerncheck {}\n", KERNCHECK_VERSION);
  for (const auto& [name, present, detail] : survey_machine()) {
    fmt::print("{:<5} {:<4} {}\n", name, present ? "yes" : "no", detail);
  }
  return 0;
}

}  // namespace kerncheck::cli
