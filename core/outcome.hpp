#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "core/tensor.hpp"

namespace kerncheck {

using Outputs = std::map<std::string, Tensor, std::less<>>;

/// What a target did with a case: its outputs, or the defect that stopped it.
struct Outcome {
  Outputs outputs;
  std::optional<Defect> defect;
  std::vector<std::string> notes;  ///< What the report must say of how it was run.
  std::string hint;                ///< A liberty that the run took, which may explain a defect.
};

/// What a run tells a guided search.
struct Feedback {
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
