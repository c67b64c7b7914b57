// Keys that the first release did not write may be absent.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/results/codec.hpp"
#include "core/util/files.hpp"
#include "core/util/shallow_json.hpp"
#include "reports/json_report.hpp"
#include "reports/models/model_json.hpp"

namespace kerncheck {
namespace {

using Saved = nlohmann::json;
using Texts = std::vector<std::string>;

int64_t whole(const Saved& json, double most = 0x1p53) {
  if (!json.is_number_integer() || std::abs(json.get<double>()) > most)
    throw InputError("{} is not a whole number within {:.0f}", json.dump().substr(0, 40), most);
  return json;
}

// The elements or entries of an optional key.
const Saved& under(const Saved& json, const char* key) {
  static const Saved none = Saved::object();
  return json.contains(key) ? json.at(key) : none;
}

int64_t whole_or_zero(const Saved& json, const char* key) {
  return json.contains(key) ? whole(json.at(key)) : 0;
}

std::map<std::string, int64_t> read_counts(const Saved& json) {
  std::map<std::string, int64_t> counts;
  for (const auto& [name, count] : json.items()) counts[name] = whole(count);
  return counts;
}

Histogram read_histogram(const Saved& json) {
  Histogram histogram;
  for (const Saved& bin : json) {
    Histogram one;
    one.add(bin.at(0));
    one.bins.back() = whole(bin.at(1));
    histogram.merge(one);
  }
  return histogram;
}

UlpStats read_ulp(const Saved& json) {
  UlpStats ulp{.errors = read_histogram(json.at("histogram")),
               .max = json.at("max"),
               .worst = json.at("worst")};
  const auto count = static_cast<double>(ulp.errors.count());
  ulp.sum = json.at("mean").get<double>() * count;
  ulp.signed_sum = json.at("bias").get<double>() * count;
  const Saved& decibels = json.at("sqnr_db");
  ulp.signal = json.value("signal", 1.0);
  ulp.noise =
      json.value("noise", decibels.is_null() ? 0 : std::pow(10, -decibels.get<double>() / 10));
  return ulp;
}

// The first release saved only ratios of noise to signal. The regime that lies furthest on the
// needed side is given the weight that makes the whole come out as it was.
void restore_weights(OutputStats& stats, double ratio) {
  const UlpStats sum = stats.ulp();
  const double excess = sum.noise - ratio * sum.signal;
  UlpStats& lever = std::ranges::min_element(stats.regimes, {}, [&](const auto& entry) {
                      return std::copysign(entry.second.noise, excess);
                    })->second;
  const double weight = excess / (ratio - lever.noise);
  if (!(weight > 0 && std::isfinite(weight))) return;
  lever.signal += weight;
  lever.noise += weight * lever.noise;
}

std::map<std::string, OutputStats> read_outputs(const Saved& outputs) {
  std::map<std::string, OutputStats> all;
  for (const auto& [name, json] : outputs.items()) {
    OutputStats& stats =
        all[name] = {whole(json.at("elements")), whole(json.at("unconstrained")),
                     whole(json.at("discerning")), whole(json.at("pinned")), json.at("route")};
    if (const Saved& widths = under(json, "width_ulp"); !widths.empty()) {
      stats.widths = read_histogram(
          widths.value("histogram", Saved{{widths.at("median"), 1}, {widths.at("p99"), 1}}));
    }
    for (const auto& [regime, ulp] : under(json, "regimes").items())
      stats.regimes[regime] = read_ulp(ulp);
    if (!stats.regimes.empty() && !json.at("ulp").contains("signal"))
      restore_weights(stats, read_ulp(json.at("ulp")).noise);
  }
  return all;
}

GraphCoverage read_graphs(const Saved& json) {
  GraphCoverage graphs{whole(json.at("graphs")),
                       whole(json.at("stepwise")),
                       read_counts(json.at("why_refused")),
                       read_counts(json.at("why_inconclusive")),
                       read_counts(json.at("ops")),
                       json.at("spellings"),
                       json.value("pair_names", std::set<std::string>{}),
                       whole(json.at("known_spellings")),
                       static_cast<size_t>(whole(json.at("pairs")))};
  for (const auto& [spelling, dtypes] : under(json, "skipped_spellings").items())
    dtypes.get_to(graphs.skipped_spellings[spelling]);
  for (const auto& [op, row] : under(json, "tags").items()) {
    for (const auto& [tag, cell] : row.items()) {
      if (std::ranges::count(graphs.tags, tag) == 0) graphs.tags.push_back(tag);
      graphs.table[op][tag] = {whole(cell.at("kept")), whole(cell.at("unspecified")),
                               cell.at("lost_at"), cell.at("untrue_at"),
                               cell.value("untried", std::set<int64_t>{})};
    }
  }
  return graphs;
}

Coverage read_coverage(const Saved& json) {
  Coverage coverage{.cases = whole(json.at("cases")),
                    .failed = whole_or_zero(json, "failed_cases"),
                    .outputs = read_outputs(json.at("outputs")),
                    .reference = read_outputs(under(json, "reference")),
                    .specialisations = whole_or_zero(json, "specialisations"),
                    .cleared = under(json, "saved_cases"),
                    .replayed = under(json, "replayed_cases")};
  for (const auto& [name, reach] : json.at("dims_tried").items())
    coverage.dims[name] = {whole(reach.at(0), 0x1p63), whole(reach.at(1), 0x1p63)};
  if (const auto giant = json.find("giant"); giant != json.end()) {
    coverage.giant = {whole(giant->at("cases")),  whole(giant->at("blocks")),
                      whole(giant->at("judged")), giant->at("largest"),
                      giant->at("largest_bytes"), giant->at("left_out")};
  }
  for (const auto& [name, size] : under(json, "largest_together").items())
    coverage.largest[name] = size;
  for (const auto& [name, classes] : under(json, "power").items()) {
    for (const Saved& seen : classes) {
      coverage.power[name].add(static_cast<int>(whole(seen.at("size_class"), 64)),
                               {seen.at("error"), seen.at("sizes"), seen.at("statistical")});
    }
  }
  for (const auto& [name, ulp] : under(json, "parity").items())
    coverage.parity[name] = read_ulp(ulp);
  for (const Saved& seen : under(json, "deviations"))
    coverage.deviations[seen.at("profile")] = {whole(seen.at("cases")), seen.at("example")};
  for (const auto& [name, cell] : under(json, "suite").items())
    coverage.suite[name] = {whole(cell.at("cases")), cell.value("meets", ""),
                            cell.value("finding", ""), cell.value("skipped", "")};
  return coverage;
}

void read_sources(const Saved& sources, TargetResult& target) {
  for (const auto& [file, source] : sources.items()) {
    for (const bool ran : {false, true}) {
      for (const Saved& number : under(source, ran ? "ran" : "not_run"))
        target.coverage.lines[file][static_cast<int>(whole(number, 1e9))] = ran;
    }
    for (const auto& [key, line] : under(source, "text").items()) {
      int number = 0;
      std::from_chars(key.data(), key.data() + key.size(), number);
      target.source_text[file][number] = line;
    }
  }
}

std::set<ShardRun> read_parts(const Saved& runs) {
  std::set<ShardRun> parts;
  for (const Saved& run : runs) {
    const Shard shard{whole(run.at("shard")), whole(run.at("shards"), Shard::kMaxCount)};
    if (shard.index < 0 || shard.index >= shard.count || !run.at("seed").is_number_unsigned())
      throw InputError("{} is no run", run.dump());
    parts.insert({run.at("seed"), shard});
  }
  return parts;
}

Texts without(Texts texts, const Texts& implied) {
  std::erase_if(texts,
                [&](const std::string& text) { return std::ranges::count(implied, text) > 0; });
  return texts;
}

TargetResult read_target(const Saved& json, const std::filesystem::path& folder) {
  TargetResult target{.name = json.at("name"),
                      .contract = json.at("contract"),
                      .engine = json.at("engine"),
                      .device = {json.at("device"), json.at("device_description"),
                                 json.at("checks"), json.at("not_checked")},
                      .coverage = read_coverage(json),
                      .seconds = json.at("seconds"),
                      .loosened = json.at("loosened"),
                      .oracle = json.at("oracle"),
                      .reference_arrays = json.value("reference_arrays", ""),
                      .fingerprint = json.value("fingerprint", ""),
                      .versions = under(json, "versions"),
                      .parts = read_parts(under(json, "runs")),
                      .only = json.value("only", Texts{}),
                      .is_unfinished = !json.value("finished", true),
                      .is_merged = json.value("merged", false)};
  if (json.contains("graphs")) target.graphs = read_graphs(json);
  if (json.contains("model")) target.model = model_from_json(json.at("model"));
  target.is_replay = target.engine.empty()
                         ? target.device.name == "cpu" || target.device.name == "gpu"
                         : target.engine == "graphs" && !target.graphs;
  for (const auto& [name, top] : under(json, "dims_allowed").items())
    target.tops[name] = whole(top, 0x1p63);
  read_sources(under(json, "sources"), target);
  for (const Saved& entry : json.at("findings")) {
    const std::string file = std::filesystem::path(entry.at("file").get<std::string>()).filename();
    Finding& finding = target.findings.emplace_back(load_finding(folder / "findings" / file));
    finding.in_report = {file, entry.value("replay", ""), entry.value("anchors", Texts{})};
    if (entry.contains("reason")) finding.in_report.known = entry.at("reason");
  }
  for (const bool is_fixed : {true, false}) {
    for (const Saved& entry : under(json, is_fixed ? "fixed" : "unseen"))
      target.absent.push_back({entry.at("signature"), entry.at("reason"), is_fixed});
  }
  // What follows from the rest is worked out again when it is asked for.
  target.doubts = without(json.at("reasons"), target.reasons());
  target.notes = without(json.at("notes"), target.remarks());
  return target;
}

}  // namespace

RunResult load_report(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "report.json";
  const std::string text = read_file(file, kMaxReportMib);
  return in_context(file.string() + " is not a readable report", [&] {
    try {
      const auto json = parse_shallow<Saved>(text, false);
      if (json.at("format") != kReportFormat) {
        throw InputError("it has format {}, and this kerncheck reads format {}",
                         json.at("format").dump(), kReportFormat);
      }
      RunResult run;
      if (json.at("seed").is_number_unsigned()) run.seed = json.at("seed").get<uint64_t>();
      for (const Saved& target : json.at("targets")) {
        run.targets.push_back(read_target(target, folder));
        run.targets.back().versions.try_emplace("kerncheck", json.at("version"));
      }
      return run;
    } catch (const Saved::exception& error) {
      throw InputError("{}", error.what());
    }
  });
}

}  // namespace kerncheck
