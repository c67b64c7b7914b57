#pragma once

// Converts programs to and from JSON. Saved findings and the Python worker share this one format.

#include <nlohmann/json_fwd.hpp>

#include "core/graphs/program.hpp"

namespace kerncheck {

void to_json(nlohmann::json& json, const Step& step);
void from_json(const nlohmann::json& json, Step& step);
void to_json(nlohmann::json& json, const Program& program);
void from_json(const nlohmann::json& json, Program& program);

}  // namespace kerncheck
