#pragma once

#include <string>
#include <vector>

namespace kerncheck {

/// One line of `kerncheck doctor`: something that running a target may depend on, such as nvcc.
struct Prerequisite {
  std::string name;
  bool present;
  std::string detail;  ///< Its version or abilities, or else why it is missing.
};

std::vector<Prerequisite> survey_machine();

}  // namespace kerncheck
