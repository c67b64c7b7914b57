#include "targets/graphs/graph_target.hpp"

#include "core/graphs/program_json.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "targets/graphs/tags_json.hpp"
#include "targets/python/packet.hpp"

namespace kerncheck {

NLOHMANN_JSON_SERIALIZE_ENUM(TagDef::Claim, {{TagDef::Claim::intent, "intent"},
                                             {TagDef::Claim::name, "name"},
                                             {TagDef::Claim::range, "range"},
                                             {TagDef::Claim::quantized, "quantized"}})
NLOHMANN_JSON_SERIALIZE_ENUM(GraphCapabilities::Family,
                             {{GraphCapabilities::Family::values, "values"},
                              {GraphCapabilities::Family::tags, "tags"},
                              {GraphCapabilities::Family::qdq, "qdq"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TagDef, name, claim, if_lost, if_untrue)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GraphCapabilities::Mode, name, weight, fuses, backward)

static void from_json(const nlohmann::json& json, DType& dtype) {
  dtype = parse_dtype(json.get<std::string>());
}

static void from_json(const nlohmann::json& json, GraphCapabilities& capabilities) {
  json.at("family").get_to(capabilities.family);
  json.at("versions").get_to(capabilities.versions);
  json.at("spellings").get_to(capabilities.spellings);
  json.at("dtypes").get_to(capabilities.dtypes);
  json.at("contexts").get_to(capabilities.contexts);
  json.at("modes").get_to(capabilities.modes);
  json.at("tags").get_to(capabilities.tags);
  json.at("sources").get_to(capabilities.sources);
  json.at("has_strides").get_to(capabilities.has_strides);
  json.at("tall_weight").get_to(capabilities.tall_weight);
  json.at("most_ops").get_to(capabilities.most_ops);
  json.at("inputs_per_graph").get_to(capabilities.inputs_per_graph);
  json.at("builds_per_shrink").get_to(capabilities.builds_per_shrink);
}

using python::Packet;

// A compiler's first graph takes a minute on a busy machine.
constexpr double kGraphSeconds = 180;

GraphTarget::GraphTarget(GraphTargetSpec spec, std::shared_ptr<python::Interpreter> interpreter,
                         Limits limits)
    : spec_(std::move(spec)), interpreter_(std::move(interpreter)), limits_(limits) {
  Packet question = request("describe");
  question.head.erase("seconds");
  const std::string& where = spec_.python.where;
  interpreter_->ask(question, where).sound(where).get_to(capabilities_);
}

Packet GraphTarget::request(const char* task, const Case* test) const {
  Packet packet = Packet::about(
      "graph", {spec_.python.function, spec_.file.parent_path(), spec_.python.arrays});
  packet.head.update({{"task", task},
                      {"target", spec_.file.empty() ? spec_.name : ""},
                      {"seconds", kGraphSeconds}});
  if (!test) return packet;
  packet.head["graph"] = test->program;
  for (const auto& [name, slice] : test->tensors) packet.head["leaves"][name] = packet.add(slice);
  return packet;
}

std::vector<std::string> GraphTarget::spellings(const Program& program, size_t step) {
  // The step and its inputs are all that a spelling may depend on.
  Program part;
  Step own = program.steps[step];
  for (size_t& input : own.inputs) {
    Step& operand = part.steps.emplace_back(program.steps[input]);
    operand.inputs.clear();
    input = part.steps.size() - 1;
  }
  part.steps.push_back(std::move(own));
  Packet question = request("spell");
  question.head["graph"] = part;
  Packet reply = interpreter_->ask(question, spec_.python.where);
  // An op that crashes when it is looked for will show that again when it is run.
  if (reply.defect()) {
    question.head["blindly"] = true;
    reply = interpreter_->ask(question);
  }
  const python::Json& answer = reply.sound(spec_.name);
  const Step& asked = program.steps[step];
  const auto dtype_of = [&](size_t input) { return info(program.steps[input].dtype).name; };
  for (const std::string spelling : answer.at("no_kernel")) {
    skipped_spellings_[asked.op + '/' + spelling].insert(
        fmt::format("({}) -> {}", join(asked.inputs, ", ", dtype_of), info(asked.dtype).name));
  }
  return answer.at("spellings");
}

GraphOutcome GraphTarget::run(const Case& test) {
  if (++cases_ % Limits::kCasesPerLeakCheck == 0) interpreter_->renew(Limits::kLeakBytes);
  Packet question = request("run", &test);
  question.head.update({{"seconds", limits_.seconds.value_or(kGraphSeconds)},
                        {"bytes", limits_.bytes.value_or(Limits::kSafeBytes)}});
  const Packet reply = interpreter_->ask(question, spec_.python.where);
  if (reply.head.contains("too_large"))
    return {.defect = Defect{kinds::kOutOfMemory, "it passed the limit on a case's memory"}};
  GraphOutcome outcome{reply.tensors(), reply.head.value("taggings", std::vector<StepTags>{}),
                       reply.head.value("changed", std::vector<std::string>{}), reply.defect(),
                       reply.head.value("refusal", "")};
  if (outcome.defect) outcome.defect->culprit = reply.head.value("culprit", "");
  return outcome;
}

GraphScript GraphTarget::script(const Case& test, const Defect& defect,
                                const DefectEvidence& evidence) {
  Packet question = request("script", &test);
  question.head["evidence"] = {{"kind", defect.kind},
                               {"summary", defect.summary},
                               {"step", evidence.step},
                               {"position", evidence.position},
                               {"gradient_of", evidence.gradient_of},
                               {"tag", evidence.tag},
                               {"low", fmt::format("{}", evidence.low)},
                               {"high", fmt::format("{}", evidence.high)},
                               {"nan", evidence.nan},
                               {"intermittent", evidence.intermittent},
                               {"wrong", question.add(evidence.wrong)}};
  const Packet reply = interpreter_->ask(question);
  return {reply.sound(spec_.name).at("text"), reply.head.at("listing")};
}

std::pair<bool, std::string> GraphTarget::try_script(const std::string& text) {
  Packet question = request("confirm");
  question.head["text"] = text;
  const Packet reply = interpreter_->ask(question);
  if (const auto stop = reply.defect()) return {false, stop->summary};
  return {reply.head.at("shows"), reply.head.at("printed")};
}

}  // namespace kerncheck
