#pragma once

// What Python saw and measured while a user's quantized model ran on its example inputs. It holds
// no verdicts. python/kerncheck/models/trace.py writes it.

#include <string>
#include <vector>

#include "core/graphs/capabilities.hpp"
#include "core/results/model_summary.hpp"

namespace kerncheck {

/// One tensor of the run. Other parts of the trace refer to it by its place in the list.
struct TracedValue {
  std::string name;
  std::string op;  ///< Empty for a weight, an input or a constant.
  std::vector<size_t> inputs;
  std::vector<size_t> carriers;  ///< The inputs that it only copies from, where that was probed.
  std::string file;              ///< The user's line that made it, if there is one.
  int line = 0;
  double low = 0, high = 0;  ///< Its extreme values. Only a value with a range tag has them.
};

/// One tensor before and after it was quantized. Errors are root mean squares, as a share of the
/// tensor's own.
struct TracedRounding {
  size_t source = 0;  ///< The float tensor, or the stored codes.
  size_t result = 0;
  std::string format;
  double low = 0, high = 0;  ///< The range of the codes,
  double peak = 0;           ///< and the value that lay furthest outside it.
  double clipped = 0;        ///< The share of the values that lay outside it.
  double clipping_error = 0;
  double error = 0, predicted = 0;
  double span = 1;         ///< The share of the range that the values reach over.
  bool is_stored = false;  ///< It compares stored codes with the reference's weight.
  bool is_one_row = false;
};

/// A scale that some other part of the model contradicts.
struct TracedContradiction {
  std::vector<size_t> path;  ///< It ends at the op at fault.
  std::string subject;       ///< The tensor concerned.
  std::string reason;
  bool may_be_symptom = false;  ///< An earlier wrong scale would explain it.
};

/// A result beside what its own inputs should have given, with the same units as a rounding.
struct TracedComparison {
  size_t value = 0;
  std::string what;  ///< What it was compared with.
  double error = 0, predicted = 0;
};

struct TracedOperand {
  LayerOperand shown;
  /// The copies that lead to it, from the weight, the rounding or the arithmetic that made it.
  std::vector<size_t> route;
  /// Set if the quantizer's own rules asked for a format that it lacks: how that is known.
  std::string unmet_rule;
};

struct TracedLayer {
  ModelLayer shown;
  size_t value = 0;
  std::vector<TracedOperand> operands;
};

struct ModelTrace {
  std::string title;
  std::vector<TracedValue> values;
  std::vector<StepTags> tags;  ///< For each value: "weight", "activation" and "range".
  std::vector<TracedRounding> roundings;
  std::vector<TracedContradiction> contradictions;
  std::vector<TracedComparison> comparisons;
  std::vector<TracedLayer> layers;
  bool has_made_up_inputs = false;
};

}  // namespace kerncheck
