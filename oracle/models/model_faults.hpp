#pragma once

// Decides what is wrong in a traced model: lost tags, untrue ranges and scales, and errors far
// above what the step sizes predict.

#include <optional>
#include <string>
#include <vector>

#include "core/results/finding.hpp"
#include "oracle/models/model_trace.hpp"

namespace kerncheck {

struct ModelFault {
  Defect defect;
  std::string path;
  size_t value = 0;  ///< Where it shows.
  std::string op;    ///< The op at fault.
  /// For a lost tag: the layer and the operand that stayed float.
  std::optional<std::pair<size_t, size_t>> operand;
  bool spoils_values = false;   ///< Later tensors differ from those that were calibrated on.
  bool may_be_symptom = false;  ///< An earlier fault that spoils values would explain it.
};

struct ModelFaults {
  std::vector<ModelFault> faults;  ///< In the order of the run.
  int64_t symptoms = 0;            ///< Those that are left out, since an earlier one explains them.
  std::vector<std::string> notes, doubts;
};

ModelFaults find_model_faults(const ModelTrace& trace);

}  // namespace kerncheck
