#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/finding.hpp"
#include "core/tensor/tensor.hpp"

namespace kerncheck {

/// Tensors by name.
using Outputs = std::map<std::string, Tensor, std::less<>>;

/// What a target did with a case: its outputs, or the defect that stopped it.
struct Outcome {
  Outputs outputs;
  std::optional<Defect> defect;
  std::vector<std::string> notes;   ///< What the report must say of how it was run.
  std::string hint;                 ///< A liberty that the run took, which may explain a defect.
  std::optional<HostContext> host;  ///< For a defect that is found in the outputs.
};

/// Some elements of one output.
struct OutputSample {
  std::vector<int64_t> positions;  ///< In row-major order.
  Tensor values;                   ///< One for each position.
};

/// What a target did with a sample of a giant case's blocks.
struct SampledOutcome {
  std::optional<Defect> defect;
  std::map<std::string, OutputSample>
      outputs;  ///< What those blocks wrote, as far as no other block could have changed it.
  std::string why_no_values;  ///< Set if an output is left out.
  bool is_cut_short = false;  ///< For that reason, later launches did not run either.
  std::string overflow;  ///< Names 32-bit arithmetic that overflowed, and may explain a defect.
  int64_t blocks = 0;
  uint64_t steps = 0;  ///< Warp instructions.
};

/// What the latest case did inside the kernel: how often each branch ran, and which values were
/// compared. libFuzzer mutates towards cases that change these.
struct CoverageFeedback {
  /// The operands of a comparison. Making `value` equal `wanted` might take another path.
  struct Comparison {
    uint64_t value;
    uint64_t wanted;
    bool is_equality;
  };

  std::vector<uint8_t> counters;  ///< Saturating; sized by the target.
  std::vector<Comparison> comparisons;
};

}  // namespace kerncheck
