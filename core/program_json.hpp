#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/program.hpp"

namespace kerncheck {

// One form serves saved findings and the Python worker.
void to_json(nlohmann::json& json, const Step& step);
void from_json(const nlohmann::json& json, Step& step);
void to_json(nlohmann::json& json, const Program& program);
void from_json(const nlohmann::json& json, Program& program);

}  // namespace kerncheck
