#include "targets/virtual_gpu/case_log.hpp"

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck::virtual_gpu {

using Json = nlohmann::json;

constexpr int64_t kCasesPerTuningIfCached = 10;

Json CaseLog::settings_for(const Case& test) const {
  return {{"schedule", test.schedule},
          {"variant", test.variant},
          {"is_guided", feedback_ != nullptr && !test.is_giant},
          {"is_giant", test.is_giant}};
}

void CaseLog::guide(CoverageFeedback& feedback) {
  feedback_ = &feedback;
  feedback.counters.resize(runtime::kCoverageCounters);
}

void CaseLog::take_coverage(const Json& coverage) {
  for (const size_t entry : coverage.at("counters"))
    feedback_->counters.at(entry >> 8) = entry & 0xff;
  feedback_->comparisons.clear();
  for (const Json& one : coverage.at("comparisons"))
    feedback_->comparisons.push_back({one[0], one[1], one[2]});
}

void CaseLog::take(const Json& happened, Outcome& outcome) {
  if (happened.is_null()) return;  // The worker died.
  latest_launches_ = happened.at("launches");
  launches_ += latest_launches_;
  if (feedback_ && !happened.at("coverage").is_null()) take_coverage(happened.at("coverage"));
  writers_.clear();
  for (const auto& [name, site] : happened.at("writers").items())
    writers_[name] = {site.at("file"), site.at("line")};
  for (const auto& [kernel, offered] : happened.at("configurations").items()) {
    ++cases_that_tuned_[kernel];
    for (const auto& [name, was_tried] : offered.items())
      configurations_[kernel][name] |= was_tried.get<bool>();
  }
  // What the GPU saw comes first, since the function's own error may only follow from it.
  std::optional<Defect> found, suspected, failed_launch;
  for (const Json& event : happened.at("events")) {
    const std::string kind = event.at("event");
    if (kind == "doubt" && !found) throw Unsupported("{}", event.at("text").get<std::string>());
    if (kind == "finding" && !found) found = reader_.read(event).defect;
    if (kind == "suspect" && !suspected && !found) suspected = reader_.read(event).defect;
    if (kind == "withdraw") suspected.reset();
    if (kind == "refusal") failed_launch = reader_.read(event).defect;
    if (kind == "note" && outcome.defect) continue;
    if (kind == "note") outcome.notes.push_back(event.at("text"));
    if (kind == "lines") covered_.merge({.lines = event.at("lines").get<SourceLines>()});
  }
  if (!found && failed_launch && outcome.defect && outcome.defect->kind == kinds::kCrash) {
    failed_launch->site = outcome.defect->site;
    found = std::move(failed_launch);
  }
  if (suspected || found) outcome.defect = suspected ? suspected : found;
  if (happened.contains("refusal") && !suspected && !found)
    throw Refused("{}", happened.at("refusal").get<std::string>());
  ++cases_;
  HostContext host = outcome.defect ? outcome.defect->host.value_or(HostContext{}) : HostContext{};
  host.configuration = happened.at("chosen");
  host.arch = happened.at("arch");
  (outcome.defect ? outcome.defect->host : outcome.host) = std::move(host);
}

SampledOutcome CaseLog::take_sample(const Json& happened, Outcome outcome) {
  if (!happened.contains("sample"))
    throw Unsupported("its tensors did not fit, or the function took too much memory");
  const Json& totals = happened.at("sample");
  SampledOutcome sampled{.overflow = totals.at("overflow"),
                         .blocks = totals.at("blocks"),
                         .steps = totals.at("steps")};
  for (const auto& [kernel, offered] : happened.at("configurations").items()) {
    for (const auto& [name, was_tried] : offered.items()) {
      if (was_tried.get<bool>()) tried_in_giant_cases_[kernel].insert(name);
    }
  }
  try {
    take(happened, outcome);
  } catch (const Unsupported& reason) {
    if (sampled.blocks == 0) throw;
    sampled.why_no_values = reason.what();
    sampled.is_cut_short = true;
    return sampled;
  }
  sampled.defect = std::move(outcome.defect);
  for (auto& [name, values] : outcome.outputs) {
    const auto positions = outcome.outputs.find(name + " positions");
    if (positions == outcome.outputs.end()) continue;
    OutputSample& sample = sampled.outputs[name] = {{}, std::move(values)};
    for (int64_t i = 0; i < positions->second.size(); ++i)
      sample.positions.push_back(positions->second.integer(i));
  }
  return sampled;
}

void CaseLog::take_probe(const Json& happened, const Outcome& outcome) {
  has_probed_ = true;
  uses_kernels_ = outcome.defect || happened.is_null() ||
                  std::ranges::any_of(happened.at("events"), [](const Json& event) {
                    return event.at("event") == "finding" || event.at("event") == "doubt";
                  });
}

int64_t CaseLog::most_configurations() const {
  int64_t most = 1;
  for (const auto& [kernel, offered] : configurations_)
    most = std::max<int64_t>(most, std::ssize(offered));
  return most;
}

void CaseLog::add_lines(SourceLines& lines) const {
  for (const auto& [file, numbers] : covered_.lines) {
    for (const auto& [number, ran] : numbers) lines[file][number] |= ran;
  }
}

std::optional<Site> CaseLog::writer_of(const std::string& output) const {
  const auto found = writers_.find(output);
  return found == writers_.end() ? std::nullopt : std::optional(found->second);
}

void CaseLog::conclude(TargetResult& result) const {
  if (cases_ > 0 && launches_ == 0 && result.new_findings() == 0)
    result.add_doubt(
        "the function launched no kernel of its own; PyTorch's ops run on the CPU, so check it "
        "with the device cpu");
  if (has_probed_ && !uses_kernels_)
    result.add_doubt(
        "no result depends on the kernels that the function launches, so only PyTorch's own ops "
        "were judged");
  for (const auto& [kernel, offered] : configurations_) {
    const int64_t tried =
        std::ranges::count_if(offered, [](const auto& entry) { return entry.second; });
    if (result.new_findings() > 0) return;
    if (const auto giant = tried_in_giant_cases_.find(kernel);
        giant != tried_in_giant_cases_.end() && giant->second.size() < offered.size()) {
      result.add_note(
          fmt::format("giant cases tried only {} of the {} autotune configurations of {}",
                      giant->second.size(), offered.size(), kernel));
    }
    if (tried == std::ssize(offered)) {
      result.add_note(
          fmt::format("all {} autotune configurations of {} were tried", tried, kernel));
    } else {
      const bool is_bypassed = cases_that_tuned_.at(kernel) * kCasesPerTuningIfCached < cases_;
      result.add_doubt(fmt::format("only {} of the {} autotune configurations of {} were tried; {}",
                                   tried, offered.size(), kernel,
                                   is_bypassed
                                       ? "few cases reach its tuner, so if the launcher keeps the "
                                         "tuner's choice, clear that before each call"
                                       : "give it more time or runs"));
    }
  }
}

std::string likely_specialisation(const Case& test) {
  const auto kind_of = [](int64_t number) {
    return number == 1 ? '1' : number % 16 == 0 ? 'm' : 'o';
  };
  std::string key = "for ";
  for (const auto& [name, size] : test.dims)
    key += fmt::format("{}{} ", kind_of(size), std::bit_width(static_cast<uint64_t>(size - 1)));
  for (const auto& [name, slice] : test.tensors) {
    key += slice.layout.start * info(slice.tensor.dtype).bytes() % 16 == 0 ? 'a' : 'u';
    key += slice.is_dense() ? "" : join(slice.layout.strides, "", kind_of);
  }
  return key;
}

}  // namespace kerncheck::virtual_gpu
