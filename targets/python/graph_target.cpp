#include "targets/python/graph_target.hpp"

#include "core/program_json.hpp"
#include "targets/python/packet.hpp"

namespace kerncheck {

NLOHMANN_JSON_SERIALIZE_ENUM(TagDef::Claim, {{TagDef::Claim::intent, "intent"},
                                             {TagDef::Claim::name, "name"},
                                             {TagDef::Claim::range, "range"},
                                             {TagDef::Claim::quantized, "quantized"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Repertoire::Family, {{Repertoire::Family::values, "values"},
                                                  {Repertoire::Family::tags, "tags"},
                                                  {Repertoire::Family::qdq, "qdq"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TagDef, name, claim, if_lost, if_untrue)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tag, text, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tagging, tags, quantizes, blame)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Repertoire::Mode, name, weight, fuses)

static void from_json(const nlohmann::json& json, DType& dtype) {
  dtype = parse_dtype(json.get<std::string>());
}

static void from_json(const nlohmann::json& json, Repertoire& repertoire) {
  json.at("family").get_to(repertoire.family);
  json.at("versions").get_to(repertoire.versions);
  json.at("spellings").get_to(repertoire.spellings);
  json.at("dtypes").get_to(repertoire.dtypes);
  json.at("contexts").get_to(repertoire.contexts);
  json.at("modes").get_to(repertoire.modes);
  json.at("tags").get_to(repertoire.tags);
  json.at("sources").get_to(repertoire.sources);
  json.at("has_strides").get_to(repertoire.has_strides);
  json.at("tall_weight").get_to(repertoire.tall_weight);
  json.at("most_ops").get_to(repertoire.most_ops);
  json.at("inputs_per_graph").get_to(repertoire.inputs_per_graph);
  json.at("builds_per_shrink").get_to(repertoire.builds_per_shrink);
}

namespace python {

// A compiler's first graph takes a minute on a busy machine.
constexpr double kGraphSeconds = 180;

GraphTarget::GraphTarget(GraphSubject subject, std::shared_ptr<Interpreter> interpreter,
                         Limits limits)
    : subject_(std::move(subject)), interpreter_(std::move(interpreter)), limits_(limits) {
  Packet question = request("describe");
  question.head.erase("seconds");
  const std::string& where = subject_.python.where;
  interpreter_->ask(question, where).sound(where).get_to(repertoire_);
}

Packet GraphTarget::request(const char* task, const Case* test) const {
  Packet packet = Packet::about(
      "graph", {subject_.python.function, subject_.file.parent_path(), subject_.python.arrays});
  packet.head.update({{"task", task},
                      {"target", subject_.file.empty() ? subject_.name : ""},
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
  Packet reply = interpreter_->ask(question, subject_.python.where);
  // An op that crashes when it is looked for will show that again when it is run.
  if (reply.defect()) {
    question.head["blindly"] = true;
    reply = interpreter_->ask(question);
  }
  return reply.sound(subject_.name).at("spellings");
}

GraphOutcome GraphTarget::run(const Case& test) {
  if (++cases_ % Limits::kCasesPerLeakCheck == 0) interpreter_->renew(Limits::kLeakBytes);
  Packet question = request("run", &test);
  question.head.update({{"seconds", limits_.seconds.value_or(kGraphSeconds)},
                        {"bytes", limits_.bytes.value_or(Limits::kSafeBytes)}});
  const Packet reply = interpreter_->ask(question, subject_.python.where);
  if (reply.head.contains("too_large"))
    return {.defect = Defect{kinds::kOutOfMemory, "it passed the limit on a case's memory"}};
  GraphOutcome outcome{reply.tensors(), reply.head.value("taggings", std::vector<Tagging>{}),
                       reply.head.value("changed", std::vector<std::string>{}), reply.defect(),
                       reply.head.value("refusal", "")};
  if (outcome.defect) outcome.defect->culprit = reply.head.value("culprit", "");
  return outcome;
}

Script GraphTarget::script(const Case& test, const Defect& defect, const Evidence& evidence) {
  Packet question = request("script", &test);
  question.head["evidence"] = {{"kind", defect.kind},
                               {"summary", defect.summary},
                               {"step", evidence.step},
                               {"position", evidence.position},
                               {"tag", evidence.tag},
                               {"low", fmt::format("{}", evidence.low)},
                               {"high", fmt::format("{}", evidence.high)},
                               {"nan", evidence.nan},
                               {"intermittent", evidence.intermittent},
                               {"wrong", question.add(evidence.wrong)}};
  const Packet reply = interpreter_->ask(question);
  return {reply.sound(subject_.name).at("text"), reply.head.at("listing")};
}

std::pair<bool, std::string> GraphTarget::try_script(const std::string& text) {
  Packet question = request("confirm");
  question.head["text"] = text;
  const Packet reply = interpreter_->ask(question);
  if (const auto stop = reply.defect()) return {false, stop->summary};
  return {reply.head.at("shows"), reply.head.at("printed")};
}

}  // namespace python
}  // namespace kerncheck
