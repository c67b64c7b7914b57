#include "reports/json_report.hpp"

#include <nlohmann/json.hpp>

#include "reports/models/model_json.hpp"

namespace kerncheck {
namespace {

using Json = nlohmann::ordered_json;

Json source_of(const Site& site) {
  Json json = {{"file", site.file}, {"line", site.line}};
  for (const SourceLine& call : site.callers)
    json["callers"].push_back(source_of({call.file, call.line}));
  return json;
}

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
               {"also_seen_as", finding.also_seen_as},
               {"regime", finding.test.regime()},
               {"status", finding.in_report.known ? "known" : "new"},
               {"flaky", finding.intermittent},
               {"replay", finding.in_report.rerun},
               {"anchors", finding.in_report.anchors}};
  if (finding.in_report.known) json["reason"] = *finding.in_report.known;
  if (!finding.meets.empty()) json["meets"] = finding.meets;
  if (defect.judge != Judge::none) json["judge"] = name_of(defect.judge);
  if (!defect.exact.empty()) json["exact"] = defect.exact;
  if (!finding.first_error.empty()) json["first_error"] = finding.first_error;
  for (const auto& [name, slice] : finding.test.tensors) {
    json["starts"][name] = slice.layout.start;
    json["strides"][name] = slice.layout.strides;
  }
  if (const Program& program = finding.test.program; !program.steps.empty()) {
    json.update({{"ops", Json::array()},
                 {"graph", finding.listing},
                 {"mode", program.mode},
                 {"path", finding.path},
                 {"shows", finding.printed},
                 {"intermittent", finding.intermittent}});
    for (const Step& step : program.steps) {
      json["shapes"][step.name] = step.shape;
      if (!step.is_leaf()) json["ops"].push_back(step.op);
    }
  }
  if (!finding.model_arguments.empty()) json["path"] = finding.path;
  if (!defect.site.file.empty()) json["source"] = source_of(defect.site);
  if (!defect.other.file.empty()) json["other_source"] = source_of(defect.other);
  if (const std::optional<HostContext>& host = finding.defect.host) {
    json["host"] = {{"launch", host->launch},
                    {"configuration", host->configuration},
                    {"called_from", host->called_from},
                    {"other_called_from", host->other_called_from},
                    {"allocated_at", host->allocated_at},
                    {"freed_at", host->freed_at}};
  }
  if (finding.test.schedule != 0) json["schedule"] = finding.test.schedule;

  return json;
}

Json to_json(const Histogram& histogram) {
  Json json = Json::array();
  for (size_t bin = 0; bin < histogram.bins.size(); ++bin) {
    if (histogram.bins[bin] > 0) json.push_back({Histogram::edge(bin), histogram.bins[bin]});
  }
  return json;
}

// JSON has no infinity, so that of a noiseless signal comes as null.
Json to_json(const UlpStats& ulp) {
  return {{"measured", ulp.errors.count()},
          {"max", ulp.max},
          {"mean", ulp.mean()},
          {"p99_9", ulp.p999()},
          {"bias", ulp.bias()},
          {"sqnr_db", ulp.sqnr()},
          {"worst", ulp.worst},
          {"signal", ulp.signal},
          {"noise", ulp.noise},
          {"histogram", to_json(ulp.errors)}};
}

Json to_json(const OutputStats& stats) {
  Json json = {{"route", stats.route},
               {"elements", stats.elements},
               {"unconstrained", stats.unconstrained},
               {"discerning", stats.discerning},
               {"pinned", stats.pinned}};
  if (stats.widths.count() > 0)
    json["width_ulp"] = {{"median", stats.widths.quantile(0.5)},
                         {"p99", stats.widths.quantile(0.99)},
                         {"histogram", to_json(stats.widths)}};
  if (!stats.regimes.empty()) json["ulp"] = to_json(stats.ulp());
  for (const auto& [regime, ulp] : stats.regimes) json["regimes"][regime] = to_json(ulp);
  return json;
}

Json to_json(const GraphCoverage& graphs) {
  Json json = {{"graphs", graphs.graphs},
               {"refused", graphs.refused_cases()},
               {"inconclusive", graphs.inconclusive_cases()},
               {"stepwise", graphs.stepwise},
               {"why_refused", graphs.refused},
               {"why_inconclusive", graphs.inconclusive},
               {"ops", graphs.ops},
               {"spellings", graphs.spellings},
               {"known_spellings", graphs.known_spellings},
               {"skipped_spellings", graphs.skipped_spellings},
               {"pairs", graphs.pair_count()},
               {"pair_names", graphs.pairs}};
  for (const auto& [op, row] : graphs.table) {
    for (const std::string& tag : graphs.tags) {
      const TagCell cell = row.contains(tag) ? row.at(tag) : TagCell{};
      json["tags"][op][tag] = {{"verdict", cell.verdict()},       {"kept", cell.kept},
                               {"unspecified", cell.unspecified}, {"lost_at", cell.lost},
                               {"untrue_at", cell.untrue},        {"untried", cell.untried}};
    }
  }
  return json;
}

// An ordered object finds a key by searching, which is too slow for thousands.
Json to_json(const std::map<std::string, SuiteCell>& suite) {
  Json::object_t cells;
  for (const auto& [name, cell] : suite) {
    Json json = {{"cases", cell.cases}};
    if (cell.skipped.empty()) json["meets"] = cell.meets;
    if (!cell.skipped.empty()) json["skipped"] = cell.skipped;
    if (!cell.finding.empty()) json["finding"] = cell.finding;
    cells.emplace_back(name, std::move(json));
  }
  return cells;
}

void add_sources(Json& json, const TargetResult& target) {
  for (const auto& [file, numbers] : target.coverage.lines) {
    Json& source = json["sources"][file] = {{"ran", Json::array()}, {"not_run", Json::array()}};
    for (const auto& [number, ran] : numbers) source[ran ? "ran" : "not_run"].push_back(number);
  }
  for (const auto& [file, lines] : target.source_text) {
    Json::object_t text;
    for (const auto& [number, line] : lines) text.emplace_back(std::to_string(number), line);
    json["sources"][file]["text"] = std::move(text);
  }
}

// What merging and baselines need.
void add_bookkeeping(Json& json, const TargetResult& target) {
  json.update({{"failed_cases", target.coverage.failed},
               {"finished", !target.is_unfinished},
               {"merged", target.is_merged},
               {"fingerprint", target.fingerprint},
               {"versions", target.versions},
               {"dims_allowed", target.tops},
               {"only", target.only},
               {"saved_cases", target.coverage.cleared},
               {"replayed_cases", target.coverage.replayed},
               {"runs", Json::array()},
               {"fixed", Json::array()},
               {"unseen", Json::array()}});
  for (const auto& [seed, shard] : target.parts)
    json["runs"].push_back({{"seed", seed}, {"shard", shard.index}, {"shards", shard.count}});
  for (const auto& [signature, reason, is_fixed] : target.absent)
    json[is_fixed ? "fixed" : "unseen"].push_back({{"signature", signature}, {"reason", reason}});
}

Json to_json(const TargetResult& target) {
  Json json = {{"name", target.name},
               {"verdict", name_of(target.verdict())},
               {"cases", target.coverage.cases},
               {"seconds", target.seconds},
               {"findings", Json::array()},
               {"reasons", target.reasons()},
               {"notes", target.remarks()},
               {"contract", target.contract},
               {"loosened", target.loosened},
               {"oracle", target.oracle},
               {"max_ulp", target.max_ulp() ? Json(*target.max_ulp()) : Json()},
               {"engine", target.engine},
               {"device", target.device.name},
               {"device_description", target.device.description},
               {"checks", target.device.checks},
               {"not_checked", target.device.not_checked},
               {"dims_tried", Json::object()},
               {"outputs", Json::object()}};
  if (const int64_t count = target.coverage.specialisations; count > 0)
    json["specialisations"] = count;
  for (const auto& [profile, seen] : target.coverage.deviations)
    json["deviations"].push_back(
        {{"profile", profile}, {"cases", seen.cases}, {"example", seen.example}});
  if (const GiantCoverage& giant = target.coverage.giant;
      giant.cases > 0 || !giant.left_out.empty()) {
    json["giant"] = {{"cases", giant.cases},
                     {"blocks", giant.blocks},
                     {"judged", giant.judged},
                     {"largest", giant.largest},
                     {"largest_bytes", giant.largest_bytes},
                     {"left_out", giant.left_out}};
  }
  add_bookkeeping(json, target);
  if (!target.reference_arrays.empty()) json["reference_arrays"] = target.reference_arrays;
  if (target.graphs) json.update(to_json(*target.graphs));
  if (target.model) json["model"] = model_to_json(*target.model);
  for (const Finding& finding : target.findings) json["findings"].push_back(to_json(finding));
  for (const auto& [name, reach] : target.coverage.dims)
    json["dims_tried"][name] = {reach.low, reach.high};
  for (const auto& [name, stats] : target.coverage.outputs) json["outputs"][name] = to_json(stats);
  if (!target.coverage.largest.empty()) json["largest_together"] = target.coverage.largest;
  for (const auto& [name, power] : target.coverage.power) {
    for (const auto& [size_class, seen] : power.by_size) {
      json["power"][name].push_back({{"size_class", size_class},
                                     {"sizes", seen.sizes},
                                     {"error", seen.error},
                                     {"statistical", seen.is_statistical}});
    }
  }
  for (const auto& [name, stats] : target.coverage.reference)
    json["reference"][name] = to_json(stats);
  for (const auto& [name, ulp] : target.coverage.parity) json["parity"][name] = to_json(ulp);
  if (!target.coverage.suite.empty()) json["suite"] = to_json(target.coverage.suite);
  add_sources(json, target);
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
