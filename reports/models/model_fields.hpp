#pragma once

// Puts a quantized model's layers into words, for every kind of report.

#include "core/results/model_summary.hpp"
#include "reports/fields.hpp"
#include "reports/matrix.hpp"

namespace kerncheck {

/// "int8 per channel", or "float".
std::string describe_format(const LayerOperand& operand);
/// A share as a percentage of two digits, as in "0.42%".
std::string format_percent(double share);

/// Counts the weights and the activations of each format.
void add_model_fields(Fields& fields, const ModelSummary& model);
/// A row for each layer.
Table layer_table(const ModelView& view);
/// That of the model as the user gave it. It is empty for any other result.
Table layer_table(const TargetResult& result);

}  // namespace kerncheck
