#include "reports/json_report.hpp"

#include <nlohmann/json.hpp>

namespace kerncheck {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Finding& finding) {
  const Defect& defect = finding.defect;
  Json json = {{"kind", defect.kind},
               {"signature", defect.signature()},
               {"summary", defect.summary},
               {"file", finding_path(finding).string()},
               {"dims", finding.test.dims},
               {"starts", Json::object()},
               {"strides", Json::object()},
               {"hint", defect.hint},
               {"also_seen_as", finding.also_seen_as}};
  for (const auto& [name, slice] : finding.test.tensors) {
    json["starts"][name] = slice.layout.start;
    json["strides"][name] = slice.layout.strides;
  }
  if (!defect.site.file.empty())
    json["source"] = {{"file", defect.site.file}, {"line", defect.site.line}};
  return json;
}

Json to_json(const TargetResult& target) {
  Json json = {{"name", target.name},
               {"verdict", name_of(target.verdict())},
               {"cases", target.coverage.cases},
               {"seconds", target.seconds},
               {"findings", Json::array()},
               {"reasons", target.doubts},
               {"notes", target.notes},
               {"contract", target.contract},
               {"engine", target.engine},
               {"device", target.device.name},
               {"checks", target.device.checks},
               {"not_checked", target.device.not_checked},
               {"dims_tried", Json::object()},
               {"outputs", Json::object()}};
  for (const Finding& finding : target.findings) json["findings"].push_back(to_json(finding));
  for (const auto& [name, reach] : target.coverage.dims)
    json["dims_tried"][name] = {reach.low, reach.high};
  for (const auto& [name, stats] : target.coverage.outputs) {
    json["outputs"][name] = {{"elements", stats.elements},
                             {"unconstrained", stats.unconstrained},
                             {"discerning", stats.discerning}};
  }
  return json;
}

}  // namespace

std::filesystem::path finding_path(const Finding& finding) {
  return std::filesystem::path("findings") / finding.file_name();
}

std::string format_json(const RunResult& run) {
  Json json = {{"format", kReportFormat},
               {"version", KERNCHECK_VERSION},
               {"verdict", name_of(run.verdict())},
               {"seed", run.seed ? Json(*run.seed) : Json()},
               {"targets", Json::array()}};
  for (const TargetResult& target : run.targets) json["targets"].push_back(to_json(target));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace kerncheck
