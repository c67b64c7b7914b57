#pragma once

// What the reports show of a user's quantized model: its layers, their formats and their errors.

#include <string>
#include <vector>

namespace kerncheck {

/// One operand of a product.
struct LayerOperand {
  std::string name;
  std::string role;         ///< "weight", "activation" or "constant"
  std::string format;       ///< Such as "int8"; or "float".
  std::string granularity;  ///< Such as "per tensor"; empty for a float.
  double clipped = 0;       ///< The share of its values that lay outside the range.
  std::string lost_at;      ///< The op that lost its tag, if one did.

  [[nodiscard]] bool is_float() const { return format == "float"; }
};

/// One product of a model, such as a matmul or a convolution. Errors are root mean squares, as a
/// share of that of the exact product of the layer's own inputs.
struct ModelLayer {
  std::string name, op;
  std::vector<LayerOperand> operands;
  std::vector<size_t> after;  ///< The earlier layers that feed it with no other layer between.
  double error = 0;
  double predicted = 0;  ///< By the step sizes. It is 0 if nothing is quantized.
  double clipped = 0;    ///< The largest share that was clipped, of an operand or the result.
  /// The error leaves out the rounding of an operand whose float values are unknown.
  bool is_partial = false;
  std::vector<std::string> findings;  ///< The signatures of those that show here.
};

/// A model in one form, such as "as given" or "as optimised".
struct ModelView {
  std::string title;
  std::vector<ModelLayer> layers;  ///< In the order in which they run.
};

struct ModelSummary {
  std::vector<ModelView> views;  ///< At least one, and the user's own first.
};

}  // namespace kerncheck
