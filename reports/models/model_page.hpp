#pragma once

// The parts of the HTML report that show a quantized model.

#include <string>

#include "core/results/model_summary.hpp"

namespace kerncheck {

/// A figure with a column for each layer. It has the graph, coloured by format and with the lost
/// tags marked, above a plot of each layer's error.
std::string draw_model(const ModelView& view);
/// The table of layers for each view, and the figure for each view but the first.
std::string html_layers(const ModelSummary& model);

}  // namespace kerncheck
