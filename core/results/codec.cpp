#include "core/results/codec.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include <cmath>

#include "core/graphs/lowering.hpp"
#include "core/graphs/program_json.hpp"
#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/shallow_json.hpp"
#include "core/util/text.hpp"

namespace kerncheck {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceLine, file, line)

static void to_json(Json& json, const Site& site) {
  json = {{"file", site.file}, {"line", site.line}, {"thread", site.thread}};
  if (!site.callers.empty()) json["callers"] = site.callers;
}

static void from_json(const Json& json, Site& site) {
  site = {json.at("file"), json.at("line"), json.at("thread"),
          json.value("callers", std::vector<SourceLine>{})};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Defect, kind, summary, site, tensor, hint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(HostContext, command, launch, called_from,
                                                other_called_from, allocated_at, freed_at,
                                                saved_launch, configuration, arch, caller)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Histogram, bins)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UlpStats, errors, max, sum, signed_sum, signal, noise, worst)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutputStats, elements, unconstrained, discerning, pinned, route,
                                   widths, regimes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DimRange, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileDeviation, cases, example, example_work)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SuiteCell, cases, meets, finding, skipped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sensitivity, error, sizes, is_statistical)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Power, by_size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GiantCoverage, cases, blocks, judged, largest, largest_bytes,
                                   left_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Coverage, giant, cases, failed, dims, outputs, reference, parity,
                                   notes, deviations, specialisations, suite, lines, cleared,
                                   replayed, power, largest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorMap, shape, wrong)

// Contents are hexadecimal bytes, since JSON numbers would lose NaNs and the sign of zero.
static void to_json(Json& json, const Tensor& tensor) {
  std::string hex;
  hex.reserve(tensor.bytes.size() * 2);
  for (const uint8_t byte : tensor.bytes) {
    hex += "0123456789abcdef"[byte >> 4];
    hex += "0123456789abcdef"[byte & 15];
  }
  json = {{"dtype", info(tensor.dtype).name}, {"shape", tensor.shape}, {"data", hex}};
  if (tensor.period != 0) json["period"] = tensor.period;
}

static void from_json(const Json& json, Tensor& tensor) {
  tensor.dtype = parse_dtype(json.at("dtype").get<std::string>());
  json.at("shape").get_to(tensor.shape);
  if (std::ranges::any_of(tensor.shape, [](int64_t extent) { return extent < 0; })) {
    throw InputError("the shape {} has a negative size", bracketed(tensor.shape));
  }
  const auto& hex = json.at("data").get_ref<const std::string&>();
  tensor.period = json.value("period", int64_t{0});
  if (tensor.period < 0 || tensor.period > tensor.size())
    throw InputError("the shape {} cannot have a period of {}", bracketed(tensor.shape),
                     tensor.period);
  const int64_t digits = element_count({tensor.stored_size(), info(tensor.dtype).bytes(), 2});
  if (!hex.empty() && std::ssize(hex) != digits) {
    throw InputError("the shape {} needs {} digits of data, not {}", bracketed(tensor.shape),
                     digits, hex.size());
  }
  tensor.bytes.resize(hex.size() / 2);
  for (size_t i = 0; i < tensor.bytes.size(); ++i) {
    const char* pair = &hex[2 * i];
    if (std::from_chars(pair, pair + 2, tensor.bytes[i], 16).ptr != pair + 2) {
      throw InputError("a tensor's data is not hexadecimal");
    }
  }
}

static void to_json(Json& json, const TensorSlice& slice) {
  json = slice.tensor;
  json["start"] = slice.layout.start;
  json["strides"] = slice.layout.strides;
  json["regime"] = slice.regime;
}

static void from_json(const Json& json, TensorSlice& slice) {
  json.get_to(slice.tensor);
  json.at("start").get_to(slice.layout.start);
  json.at("strides").get_to(slice.layout.strides);
  json.at("regime").get_to(slice.regime);
  if (slice.layout.strides.size() != slice.tensor.shape.size()) {
    throw InputError("the strides {} do not match the shape {}", bracketed(slice.layout.strides),
                     bracketed(slice.tensor.shape));
  }
}

static void to_json(Json& json, const Case& test) {
  json = {{"dims", test.dims}, {"tensors", test.tensors}};
  if (!test.program.steps.empty()) json["graph"] = test.program;
  if (test.schedule != 0) json["schedule"] = test.schedule;
  if (test.variant != 0) json["variant"] = test.variant;
  if (test.is_giant) json["giant"] = true;
}

static void from_json(const Json& json, Case& test) {
  json.at("dims").get_to(test.dims);
  json.at("tensors").get_to(test.tensors);
  test.schedule = json.value("schedule", uint64_t{0});
  test.variant = json.value("variant", uint64_t{0});
  test.is_giant = json.value("giant", false);
  for (const auto& [name, slice] : test.tensors) {
    if (slice.tensor.period != 0 && !test.is_giant)
      throw InputError("{} has a period, but its case is not giant", name);
  }
  if (!json.contains("graph")) return;
  json.at("graph").get_to(test.program);
  require_sound_program(test);
}

static void to_json(Json& json, const Outcome& outcome) {
  json["outputs"] = outcome.outputs;
  json["hint"] = outcome.hint;
  if (outcome.defect) json["defect"] = *outcome.defect;
}

static void from_json(const Json& json, Outcome& outcome) {
  json.at("outputs").get_to(outcome.outputs);
  json.at("hint").get_to(outcome.hint);
  if (json.contains("defect")) outcome.defect = json.at("defect").get<Defect>();
}

static void to_json(Json& json, const Finding& finding) {
  json = finding.defect;
  json["format"] = kFindingFormat;
  json["signature"] = finding.defect.signature();
  json["also_seen_as"] = finding.also_seen_as;
  json["case"] = finding.test;
  json["found_at"] = finding.found_at;
  json["target"] = {{"name", finding.target_name}, {"file", finding.target_file.string()}};
  json["contract"] = finding.contract;
  json["device"] = finding.device;
  json["meets"] = finding.meets;
  json["judge"] = name_of(finding.defect.judge);
  if (!finding.defect.exact.empty()) json["exact"] = finding.defect.exact;
  if (!finding.first_error.empty()) json["first_error"] = finding.first_error;
  if (!finding.defect.other.file.empty()) json["other_site"] = finding.defect.other;
  if (!finding.defect.errors.wrong.empty()) json["errors"] = finding.defect.errors;
  if (finding.limits.seconds)
    json["case_microseconds"] = std::llround(*finding.limits.seconds * 1e6);
  if (finding.limits.bytes) json["case_bytes"] = std::llround(*finding.limits.bytes);
  json["intermittent"] = finding.intermittent;
  if (finding.defect.is_from_relaunch) json["relaunched"] = true;
  if (finding.defect.host) json["host"] = *finding.defect.host;
  if (!finding.model_arguments.empty()) json["model_arguments"] = finding.model_arguments;
  if (finding.test.program.steps.empty() && finding.model_arguments.empty()) return;
  json.update({{"culprit", finding.defect.culprit},
               {"path", finding.path},
               {"listing", finding.listing},
               {"script", finding.script},
               {"printed", finding.printed},
               {"versions", finding.versions}});
}

static void from_json(const Json& json, Finding& finding) {
  if (json.at("format") != kFindingFormat) {
    throw InputError("it has format {}, and this kerncheck reads format {}",
                     json.at("format").dump(), kFindingFormat);
  }
  json.at("case").get_to(finding.test);
  json.get_to(finding.defect);
  json.at("also_seen_as").get_to(finding.also_seen_as);
  json.at("found_at").get_to(finding.found_at);
  json.at("target").at("name").get_to(finding.target_name);
  finding.target_file = json.at("target").at("file").get<std::string>();
  json.at("contract").get_to(finding.contract);
  json.at("device").get_to(finding.device);
  finding.meets = json.value("meets", "");
  for (const Judge judge : {Judge::intervals, Judge::rerun, Judge::simulated_rounding}) {
    if (json.value("judge", "") == name_of(judge)) finding.defect.judge = judge;
  }
  finding.defect.exact = json.value("exact", "");
  finding.first_error = json.value("first_error", "");
  finding.defect.other = json.value("other_site", Site{});
  finding.defect.errors = json.value("errors", ErrorMap{});
  finding.defect.errors.require_sound();
  if (json.contains("case_microseconds"))
    finding.limits.seconds = json.at("case_microseconds").get<double>() / 1e6;
  if (json.contains("case_bytes")) finding.limits.bytes = json.at("case_bytes").get<double>();
  finding.intermittent = json.value("intermittent", false);
  finding.defect.is_from_relaunch = json.value("relaunched", false);
  if (json.contains("host")) finding.defect.host = json.at("host").get<HostContext>();
  finding.model_arguments = json.value("model_arguments", "");
  if (finding.test.program.steps.empty() && finding.model_arguments.empty()) return;
  json.at("culprit").get_to(finding.defect.culprit);
  json.at("path").get_to(finding.path);
  json.at("listing").get_to(finding.listing);
  json.at("script").get_to(finding.script);
  json.at("printed").get_to(finding.printed);
  json.at("versions").get_to(finding.versions);
}

void save_finding(const Finding& finding, const std::filesystem::path& path) {
  Json json = finding;
  const auto folder = std::filesystem::absolute(path).parent_path();
  json["target"]["file_from_here"] =
      finding.target_file.empty() ? "" : proximate(finding.target_file, folder).string();
  write_file(path, json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
}

Finding load_finding(const std::filesystem::path& path) {
  return parse_finding(read_file(path, kMaxFindingMib), path);
}

Finding parse_finding(std::string_view text, const std::filesystem::path& path) {
  return in_context(path.string() + " is not a readable finding", [&] {
    try {
      if (path.filename() == "report.json")
        throw InputError("it is a report; findings are in findings/");
      const Json json = parse_shallow<Json>(text, true);
      auto finding = json.get<Finding>();
      // A finding may move with its project, as in another checkout, or alone.
      const auto beside =
          path.parent_path() / json.at("target").at("file_from_here").get<std::string>();
      if (is_regular_file(beside)) {
        finding.target_file = weakly_canonical(beside);
      } else if (auto around = find_around(absolute(path).parent_path(), finding.target_file)) {
        finding.target_file = std::move(*around);
      }
      return finding;
    } catch (const Json::exception& error) {
      throw InputError("{}", error.what());
    }
  });
}

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  Json::to_cbor(Json(value), bytes);
  return bytes;
}

template <class T>
T unpack(std::string_view bytes) {
  return Json::from_cbor(bytes).get<T>();
}

std::string case_key(const Finding& finding) {
  return fmt::format("{} #{:08x}", finding.defect.signature(),
                     stable_hash(pack(finding.test)) >> 32);
}

template std::string pack(const Case&);
template std::string pack(const Outcome&);
template std::string pack(const Finding&);
template std::string pack(const Coverage&);
template Case unpack(std::string_view);
template Outcome unpack(std::string_view);
template Finding unpack(std::string_view);
template Coverage unpack(std::string_view);

}  // namespace kerncheck
