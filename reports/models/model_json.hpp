#pragma once

// The `model` entry of report.json.

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "core/results/model_summary.hpp"

namespace kerncheck {

nlohmann::ordered_json model_to_json(const ModelSummary& model);
/// Throws InputError if the layers do not form a graph.
std::shared_ptr<const ModelSummary> model_from_json(const nlohmann::json& json);

}  // namespace kerncheck
