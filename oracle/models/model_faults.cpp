#include "oracle/models/model_faults.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/util/text.hpp"
#include "oracle/tags/tag_flow.hpp"

namespace kerncheck {
namespace {

// Rounding to the nearest code errs by at most half a step, which is 1.8 times the prediction.
constexpr double kFarAbove = 4;
// A calibrated range clips some of any other input, and may do so by design: Qwix averages the
// ranges of a batch. So a range is untrue only if clipping costs this share of a tensor,
constexpr double kGreatHarm = 0.25;
// or this share, with values that are several times as large as the range allows.
constexpr double kHarm = 0.1;
constexpr double kFarOutside = 3;
// Made-up inputs are further from the calibration's, so those shares are this much larger.
constexpr double kMadeUpAllowance = 1.5;
// A scale is too large if the values reach over less than this share of the range.
constexpr double kLeastSpan = 1.0 / 16;
// A tensor with more error than this is worth a note, even if its step size predicts that.
constexpr double kMostlyNoise = 0.5;
// JSON has no NaN, so a trace has this in its place.
constexpr double kNotANumber = 1e30;

// A model as the tag rule sees it. Only a range can be refuted, and by the values that it had.
class ModelFlow : public TagFlow {
 public:
  explicit ModelFlow(const ModelTrace& trace) : TagFlow(trace.tags), values_(trace.values) {}

 private:
  [[nodiscard]] const std::vector<size_t>& inputs(size_t step) const override {
    return values_[step].inputs;
  }
  [[nodiscard]] std::span<const size_t> copied_from(size_t step) const override {
    return values_[step].carriers;
  }
  [[nodiscard]] bool is_empty(size_t /*step*/) const override { return false; }
  bool refute(size_t step, const Tag& tag, TagVerdict& verdict) const override {
    const TracedValue& value = values_[step];
    const double above = value.high - tag.high, below = tag.low - value.low;
    if (claim() != TagDef::Claim::range ||
        std::max(above, below) <= kRangeSlack * (tag.high - tag.low))
      return false;
    verdict.reason =
        fmt::format("{} leaves the range [{:.3g}, {:.3g}] on a tensor that holds {:.3g}", value.op,
                    tag.low, tag.high, above > below ? value.high : value.low);
    return true;
  }

  const std::vector<TracedValue>& values_;
};

std::string percent(double share) { return fmt::format("{:.3g}%", 100 * share); }

class FaultFinder {
 public:
  explicit FaultFinder(const ModelTrace& trace)
      : trace_(trace), values_(trace.values), verdicts_(ModelFlow(trace).judge(tags_)) {}

  ModelFaults find() {
    for (size_t layer = 0; layer < trace_.layers.size(); ++layer) {
      for (size_t which = 0; which < trace_.layers[layer].operands.size(); ++which)
        judge_operand(layer, which);
    }
    for (const TagVerdict& verdict : verdicts_) judge_range(verdict);
    for (const TracedContradiction& one : trace_.contradictions) {
      add(kinds::kTagUntrue, one.path, one.subject, one.reason).may_be_symptom = one.may_be_symptom;
    }
    for (const TracedRounding& rounding : trace_.roundings) judge_rounding(rounding);
    for (const TracedComparison& comparison : trace_.comparisons) judge_comparison(comparison);
    drop_symptoms();
    if (!noisy_.empty()) {
      found_.notes.push_back(
          fmt::format("the steps are so coarse that over {} is noise in {} of the quantized "
                      "tensors, first in {}",
                      percent(kMostlyNoise), noisy_.size(), noisy_[0]));
    }
    if (!seem_too_wide_.empty()) {
      found_.doubts.push_back(
          fmt::format("the range seems far too wide for {} of the quantized tensors, first for {}; "
                      "give a batch of real inputs, which can tell",
                      seem_too_wide_.size(), seem_too_wide_[0]));
    }
    if (!clipping_.empty()) {
      const auto& [error, name] = *std::ranges::max_element(clipping_);
      found_.notes.push_back(fmt::format(
          "clipping costs more than rounding in {} of the quantized tensors, and most in "
          "{} with {}; a calibration on other inputs explains that much",
          clipping_.size(), name, percent(error)));
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string label(size_t number) const {
    const TracedValue& value = values_[number];
    return value.op.empty() ? value.name : fmt::format("{} ({})", value.op, value.name);
  }

  // `at` is the value whose op is at fault, which is by default the last on the path.
  ModelFault& add(const char* kind, const std::vector<size_t>& path, const std::string& subject,
                  std::string summary, std::optional<size_t> at = {}) {
    const TracedValue& culprit = values_[at.value_or(path.back())];
    const std::string op = culprit.op.empty() ? "input" : culprit.op;
    return found_.faults.emplace_back(
        ModelFault{.defect = {.kind = kind,
                              .summary = std::move(summary),
                              .site = {culprit.file, culprit.line},
                              .tensor = subject,
                              .culprit = fmt::format("{}:{}", op, subject)},
                   .path = join(path, " -> ", [&](size_t number) { return label(number); }),
                   .value = path.back(),
                   .op = op,
                   .spoils_values = true});
  }

  // The op that lost a tag for good. Where the rule requires none, as after two weights are joined,
  // that is the op after the last value with the tag, which may be the product itself.
  [[nodiscard]] size_t loser(const TracedLayer& layer, const TracedOperand& operand) const {
    const std::vector<size_t>& route = operand.route;
    for (size_t i = route.size(); i-- > 0;) {
      if (std::ranges::any_of(verdicts_, [&](const TagVerdict& verdict) {
            return verdict.step == route[i] && verdict.fate == TagVerdict::Fate::lost &&
                   verdict.tag->name == operand.shown.role;
          }))
        return route[i];
      if (trace_.tags[route[i]].tags.contains(operand.shown.role))
        return i + 1 < route.size() ? route[i + 1] : layer.value;
    }
    // An activation may have lost its tag further back, even behind arithmetic.
    size_t first = route[0];
    for (bool goes_on = true; goes_on;) {
      const std::vector<size_t>& inputs = values_[first].inputs;
      const auto earlier = std::ranges::find_if(inputs, [&](size_t i) { return lacks_tag(i); });
      goes_on = earlier != inputs.end();
      if (goes_on) first = *earlier;
    }
    return lacks_tag(first) ? first : layer.value;
  }

  // Whether a value comes from a tagged activation, and is not tagged as one.
  [[nodiscard]] bool lacks_tag(size_t number) const {
    if (untagged_.empty()) {
      std::vector<bool> varies(values_.size());
      for (size_t i = 0; i < values_.size(); ++i) {
        const bool is_tagged = trace_.tags[i].tags.contains("activation");
        varies[i] = is_tagged ||
                    std::ranges::any_of(values_[i].inputs, [&](size_t j) { return varies[j]; });
        untagged_.push_back(varies[i] && !is_tagged);
      }
    }
    return untagged_[number];
  }

  void judge_operand(size_t number, size_t which) {
    const TracedLayer& layer = trace_.layers[number];
    const TracedOperand& operand = layer.operands[which];
    if (operand.unmet_rule.empty()) return;
    const LayerOperand& shown = operand.shown;
    const size_t at = loser(layer, operand);
    std::vector<size_t> path = operand.route;
    if (at < path[0]) path.insert(path.begin(), at);
    path.push_back(layer.value);
    const std::string fate = shown.is_float() ? "stays float" : "passes for an activation";
    ModelFault& fault = add(
        kinds::kTagLost, path, shown.name,
        at == layer.value ? fmt::format("the {} {} {} in {}, though {}", shown.role, shown.name,
                                        fate, label(at), operand.unmet_rule)
                          : fmt::format("{} drops the tag of the {} {}, so it {} in {}, though {}",
                                        values_[at].op, shown.role, shown.name, fate,
                                        label(layer.value), operand.unmet_rule),
        at);
    if (at != layer.value && shown.role == "weight")
      fault.defect.hint = "store the weight in the form that the product reads";
    fault.operand = {number, which};
    fault.spoils_values = false;
  }

  // An untrue range does harm only where a tensor is quantized to it.
  void judge_range(const TagVerdict& verdict) {
    if (verdict.fate != TagVerdict::Fate::untrue) return;
    const Tag& range = trace_.tags[verdict.step].tags.at("range");
    std::vector<bool> has_it(values_.size());
    has_it[verdict.step] = true;
    for (size_t i = verdict.step + 1; i < values_.size(); ++i) {
      const auto own = trace_.tags[i].tags.find("range");
      has_it[i] = own != trace_.tags[i].tags.end() && own->second.text == range.text &&
                  std::ranges::any_of(values_[i].inputs, [&](size_t j) { return has_it[j]; });
    }
    const auto use = std::ranges::find_if(trace_.roundings, [&](const TracedRounding& rounding) {
      return has_it[rounding.source] && rounding.clipped > 0;
    });
    if (use == trace_.roundings.end()) return;
    add(kinds::kTagUntrue, verdict.path, values_[verdict.step].name,
        fmt::format("{}, so {} of its values are clipped", verdict.reason, percent(use->clipped)));
  }

  void judge_rounding(const TracedRounding& one) {
    const double allowance = trace_.has_made_up_inputs ? kMadeUpAllowance : 1;
    const bool is_far_outside = std::abs(one.peak) > kFarOutside * std::max(one.high, -one.low);
    // Made-up inputs may well pass a range that suits the real ones, though not by far.
    const double great_harm = trace_.has_made_up_inputs ? HUGE_VAL : kGreatHarm;
    const double harm = is_far_outside ? allowance * kHarm : great_harm;
    const bool is_too_wide = one.span < kLeastSpan && one.error > kHarm;
    const std::string& name = values_[one.source].name;
    const std::string errors = fmt::format("an error of {} where the step size predicts {}",
                                           percent(one.error), percent(one.predicted));
    const std::string range = fmt::format("the {} range [{:.3g}, {:.3g}] of {}", one.format,
                                          one.low, one.high, label(one.source));
    std::vector path{one.source};
    if (one.result != one.source) path.push_back(one.result);
    const size_t at = values_[one.source].op.empty() || one.is_stored ? one.result : one.source;
    const double unexplained =
        std::sqrt(std::max(one.error * one.error - one.clipping_error * one.clipping_error, 0.0));
    if (one.is_stored) {
      if (unexplained <= kFarAbove * one.predicted &&
          one.clipping_error <= std::max(kHarm, kFarAbove * one.predicted) &&
          one.span >= kLeastSpan)
        return;
      add(kinds::kTagUntrue, path, name,
          fmt::format("the scale of {} does not give the reference's weight: {}", name, errors),
          at);
    } else if (one.low >= kNotANumber) {
      add(kinds::kTagUntrue, path, name,
          fmt::format("the scale of {} is not a number", label(one.source)), at);
    } else if (one.clipping_error > std::max(harm, kFarAbove * one.predicted)) {
      add(kinds::kTagUntrue, path, name,
          fmt::format("{} clips {} of its values, as far out as {:.3g}: {}", range,
                      percent(one.clipped), one.peak, errors),
          at)
          .may_be_symptom = true;
    } else if (is_too_wide && (trace_.has_made_up_inputs || one.is_one_row)) {
      seem_too_wide_.push_back(name);
    } else if (is_too_wide) {
      add(kinds::kWrongValue, path, name,
          fmt::format("{} is far too wide: its values reach over {} of it, with an error of {}",
                      range, percent(one.span), percent(one.error)),
          at)
          .may_be_symptom = true;
    } else if (unexplained > kFarAbove * one.predicted) {
      add(kinds::kWrongValue, path, name,
          fmt::format("quantizing {} to {} gives {}", label(one.source), one.format, errors),
          one.result);
    } else if (one.error > kMostlyNoise) {
      noisy_.push_back(name);
    } else if (one.clipping_error > kFarAbove * one.predicted) {
      clipping_.emplace_back(one.clipping_error, name);
    }
  }

  void judge_comparison(const TracedComparison& one) {
    if (one.error <= kFarAbove * one.predicted) return;
    add(kinds::kWrongValue, {one.value}, values_[one.value].name,
        fmt::format("{} differs from {} by {}, where rounding predicts {}", label(one.value),
                    one.what, percent(one.error), percent(one.predicted)))
        .may_be_symptom = true;
  }

  // Behind a wrong scale, tensors leave the ranges that they were calibrated for.
  void drop_symptoms() {
    std::vector<ModelFault> all = std::exchange(found_.faults, {});
    std::ranges::stable_sort(all, {}, &ModelFault::value);
    std::vector<bool> is_spoilt(values_.size());
    auto fault = all.begin();
    for (size_t i = 0; i < values_.size(); ++i) {
      is_spoilt[i] = std::ranges::any_of(values_[i].inputs, [&](size_t j) { return is_spoilt[j]; });
      for (; fault != all.end() && fault->value == i; ++fault) {
        if (is_spoilt[i] && fault->may_be_symptom) {
          ++found_.symptoms;
          continue;
        }
        if (fault->spoils_values) is_spoilt[i] = true;
        found_.faults.push_back(std::move(*fault));
      }
    }
  }

  const ModelTrace& trace_;
  const std::vector<TracedValue>& values_;
  const std::vector<TagDef> tags_{{"weight", TagDef::Claim::name},
                                  {"activation", TagDef::Claim::intent},
                                  {"range", TagDef::Claim::range}};
  std::vector<TagVerdict> verdicts_;
  mutable std::vector<bool> untagged_;
  std::vector<std::string> noisy_, seem_too_wide_;
  std::vector<std::pair<double, std::string>> clipping_;
  ModelFaults found_;
};

}  // namespace

ModelFaults find_model_faults(const ModelTrace& trace) { return FaultFinder(trace).find(); }

}  // namespace kerncheck
