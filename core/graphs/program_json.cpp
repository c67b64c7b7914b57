#include "core/graphs/program_json.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/util/error.hpp"

namespace kerncheck {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 3> kLeaves{"input", "constant", "weight"};

void to_json(Json& json, const Step& step) {
  json = {{"name", step.name}, {"dtype", info(step.dtype).name}, {"shape", step.shape}};
  if (step.is_leaf()) {
    json["leaf"] = kLeaves[static_cast<size_t>(step.leaf)];
    return;
  }
  json.update({{"op", step.op},
               {"inputs", step.inputs},
               {"options", Json::object()},
               {"spelling", step.spelling},
               {"context", step.context},
               {"returned", step.returned}});
  for (const auto& [name, option] : step.options)
    json["options"][name] = std::visit([](const auto& value) { return Json(value); }, option);
}

void from_json(const Json& json, Step& step) {
  json.at("name").get_to(step.name);
  step.dtype = parse_dtype(json.at("dtype").get<std::string>());
  json.at("shape").get_to(step.shape);
  if (json.contains("leaf")) {
    const auto* const leaf = std::ranges::find(kLeaves, json.at("leaf").get<std::string>());
    if (leaf == kLeaves.end()) throw InputError("a leaf cannot be {}", json.at("leaf").dump());
    step.leaf = static_cast<Step::Leaf>(leaf - kLeaves.begin());
    return;
  }
  json.at("op").get_to(step.op);
  json.at("inputs").get_to(step.inputs);
  json.at("spelling").get_to(step.spelling);
  json.at("context").get_to(step.context);
  json.at("returned").get_to(step.returned);
  for (const auto& [name, value] : json.at("options").items()) {
    step.options[name] = value.is_string()  ? Option(value.get<std::string>())
                         : value.is_array() ? Option(value.get<std::vector<int64_t>>())
                                            : Option(value.get<int64_t>());
  }
}

void to_json(Json& json, const Program& program) {
  json = {{"steps", program.steps}, {"mode", program.mode}, {"stepwise", program.stepwise}};
}

void from_json(const Json& json, Program& program) {
  json.at("steps").get_to(program.steps);
  json.at("mode").get_to(program.mode);
  json.at("stepwise").get_to(program.stepwise);
}

}  // namespace kerncheck
