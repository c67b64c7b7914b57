#include "reports/models/model_fields.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace kerncheck {
namespace {

std::string count_formats(const ModelView& view, const std::string& role) {
  std::map<std::string, int64_t> counts;
  for (const ModelLayer& layer : view.layers) {
    for (const LayerOperand& operand : layer.operands) {
      if (operand.role == role) ++counts[describe_format(operand)];
    }
  }
  if (counts.empty()) return "none";
  return join(counts, "; ",
              [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); });
}

std::string describe_operands(const ModelLayer& layer, bool are_weights) {
  std::vector<std::string> parts;
  for (const LayerOperand& operand : layer.operands) {
    if ((operand.role == "weight") != are_weights) continue;
    const std::string text = describe_format(operand) + (operand.lost_at.empty() ? "" : ", LOST");
    if (parts.empty() || parts.back() != text) parts.push_back(text);
  }
  return parts.empty() ? "-" : join(parts, "; ");
}

}  // namespace

std::string describe_format(const LayerOperand& operand) {
  return operand.granularity.empty() ? operand.format : operand.format + ' ' + operand.granularity;
}

std::string format_percent(double share) {
  if (share < 1e-5) return share > 0 ? "<0.001%" : "0";
  return share < 0.1 ? fmt::format("{:.2g}%", 100 * share) : fmt::format("{:.0f}%", 100 * share);
}

void add_model_fields(Fields& fields, const ModelSummary& model) {
  for (const ModelView& view : model.views) {
    add_field(fields, "model",
              fmt::format("{}: {}\nweights      {}\nactivations  {}", view.title,
                          counted(std::ssize(view.layers), "layer"), count_formats(view, "weight"),
                          count_formats(view, "activation")));
  }
}

Table layer_table(const ModelView& view) {
  Table table{{"layer", "op", "weight", "activations", "error", "predicted", "clipped"}};
  for (const ModelLayer& layer : view.layers) {
    const bool is_measured = layer.predicted > 0;
    table.rows.push_back(
        {layer.name, layer.op, describe_operands(layer, true), describe_operands(layer, false),
         is_measured ? format_percent(layer.error) + (layer.is_partial ? "+" : "") : "-",
         is_measured ? format_percent(layer.predicted) : "-",
         is_measured ? format_percent(layer.clipped) : "-"});
  }
  return table;
}

Table layer_table(const TargetResult& result) {
  return result.model ? layer_table(result.model->views[0]) : Table{};
}

}  // namespace kerncheck
