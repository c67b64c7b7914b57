#include "fuzz/models/model_check.hpp"

#include <algorithm>
#include <chrono>

#include "core/util/text.hpp"
#include "fuzz/models/model_view.hpp"
#include "targets/graphs/tags_json.hpp"
#include "targets/python/packet.hpp"

namespace kerncheck {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedValue, name, op, inputs, carriers, file, line, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedRounding, source, result, format, low, high, peak, clipped,
                                   clipping_error, error, predicted, span, is_stored, is_one_row)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedContradiction, path, subject, reason, may_be_symptom)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedComparison, value, what, error, predicted)

static void from_json(const python::Json& json, TracedOperand& operand) {
  operand = {{json.at("name"), json.at("role"), json.at("format"), json.at("granularity"),
              json.at("clipped")},
             json.at("route"),
             json.at("unmet_rule")};
}

static void from_json(const python::Json& json, TracedLayer& layer) {
  layer = {{.name = json.at("name"),
            .op = json.at("op"),
            .error = json.at("error"),
            .predicted = json.at("predicted"),
            .clipped = json.at("clipped"),
            .is_partial = json.at("is_partial")},
           json.at("value"),
           json.at("operands")};
}

static void from_json(const python::Json& json, ModelTrace& trace) {
  trace = {json.at("title"),          json.at("values"),
           json.at("tags"),           json.at("roundings"),
           json.at("contradictions"), json.at("comparisons"),
           json.at("layers"),         json.at("has_made_up_inputs")};
}

namespace {

python::Json ask_for_trace(const ModelRequest& request, python::Interpreter& interpreter) {
  python::Packet reply = interpreter.ask({{{"action", "model"},
                                           {"model", request.model},
                                           {"inputs", request.inputs},
                                           {"reference", request.reference}}});
  if (const auto stop = reply.defect()) throw Unsupported("running the model: {}", stop->summary);
  return std::move(reply.head);
}

void add_findings(TargetResult& result, std::vector<ModelFault>& faults, const std::string& where,
                  const std::string& arguments) {
  for (ModelFault& fault : faults) {
    const std::string signature = fault.defect.signature();
    if (std::ranges::any_of(result.findings,
                            [&](const Finding& known) { return known.shows_as(signature); }))
      continue;
    fault.defect.summary.insert(0, where);
    result.findings.push_back({.defect = fault.defect,
                               .target_name = result.name,
                               .device = result.device.name,
                               .path = fault.path,
                               .model_arguments = arguments,
                               .versions = result.device.description});
  }
}

}  // namespace

ModelCheck check_model(const ModelRequest& request, const std::string& name,
                       const std::string& arguments, python::Interpreter& interpreter) {
  using namespace kinds;
  const auto start = std::chrono::steady_clock::now();
  python::Json reply;
  try {
    reply = ask_for_trace(request, interpreter);
  } catch (const Unsupported& reason) {
    return {{.name = name, .doubts = {reason.what()}}};
  }
  TargetResult result{.name = name,
                      .engine = "tags",
                      .device = {"cpu",
                                 reply.at("versions"),
                                 {kTagLost, kTagUntrue, kWrongValue},
                                 {"other inputs", "gradients", "GPU back ends"}},
                      .oracle = "provenance",
                      .fingerprint = fmt::format("{:016x}", stable_hash(reply.dump()))};
  for (const std::string doubt : reply.at("doubts")) result.add_doubt(doubt);
  for (const std::string note : reply.at("notes")) result.add_note(note);

  ModelSummary summary;
  int64_t symptoms = 0;
  for (const ModelTrace trace : reply.at("traces")) {
    ModelFaults found = find_model_faults(trace);
    summary.views.push_back(view_of(trace, found.faults));
    add_findings(result, found.faults, summary.views.size() > 1 ? trace.title + ", " : "",
                 arguments);
    for (const std::string& note : found.notes) result.add_note(note);
    for (const std::string& doubt : found.doubts) result.add_doubt(doubt);
    symptoms += found.symptoms;
  }
  if (symptoms > 0) {
    result.add_note(fmt::format(
        "errors that come after a finding, which would explain them, are not reported: {}",
        symptoms));
  }
  const std::vector<ModelLayer>& layers = summary.views.at(0).layers;
  if (std::ranges::all_of(layers, [](const ModelLayer& layer) {
        return std::ranges::all_of(layer.operands, &LayerOperand::is_float);
      }))
    result.add_doubt("no product has a quantized operand, so the model does not seem quantized");
  result.coverage.cases = std::ssize(layers);
  result.model = std::make_shared<const ModelSummary>(std::move(summary));
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const bool hides_nothing = symptoms == 0 && result.doubts.empty();
  return {std::move(result), hides_nothing};
}

}  // namespace kerncheck
