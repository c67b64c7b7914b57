#include "oracle/tags.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/lowering.hpp"
#include "oracle/judge.hpp"
#include "oracle/provenance.hpp"
#include "oracle/verdicts.hpp"

namespace kerncheck {
namespace {

using Claim = TagDef::Claim;
using Fate = TagVerdict::Fate;

// A range is that of the codes, which may stop one step short of the values: tanh's ends at
// 127/128.
constexpr double kRangeSlack = 1.0 / 64;

class TagJudge {
 public:
  TagJudge(const Case& test, const std::vector<Tagging>& seen, const Contract& contract)
      : test_(test), steps_(test.program.steps), seen_(seen), contract_(contract), from_(test) {}

  void judge(const TagDef& tag, std::vector<TagVerdict>& verdicts) {
    tag_ = &tag;
    std::vector<bool> untrue(steps_.size());
    for (size_t step = 0; step < steps_.size(); ++step) {
      const std::vector<size_t>& inputs = steps_[step].inputs;
      if (element_count(steps_[step].shape) == 0) continue;
      const Tag* own = on(step);
      const auto gave_it = [&](size_t input) { return carries(input, own); };
      // What was untrue before is not this op's fault.
      untrue[step] = std::ranges::any_of(inputs, [&](size_t i) { return gave_it(i) && untrue[i]; });
      if (untrue[step] || inputs.empty()) continue;
      TagVerdict verdict{step, &tag, Fate::unspecified};
      const Tag* required = required_on(step);
      // At a quantization point tags are made and used up.
      const bool is_own = seen_[step].quantizes && std::ranges::none_of(inputs, gave_it);
      if (carries(step, required)) {
        verdict.fate = Fate::kept;
      } else if (own && !is_own && refute(step, *own, verdict)) {
        untrue[step] = true;
        verdict.fate = Fate::untrue;
        verdict.path = path_to(step, own);
      } else if (required && may_be_missed(step) && !(own && tag.claim == Claim::range)) {
        verdict.fate = Fate::lost;
        verdict.path = path_to(step, required);
      } else if (std::ranges::none_of(inputs, [&](size_t input) { return on(input) != nullptr; })) {
        continue;
      }
      verdicts.push_back(std::move(verdict));
    }
  }

 private:
  [[nodiscard]] const Tag* on(size_t step) const {
    const auto found = seen_[step].tags.find(tag_->name);
    return found == seen_[step].tags.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool carries(size_t step, const Tag* tag) const {
    return tag && on(step) && on(step)->text == tag->text;
  }

  // A propagator sees ops and not indices, so it need keep only what all that could be read carry.
  [[nodiscard]] const Tag* required_on(size_t step) const {
    const std::vector<size_t>& carriers = from_.carriers(step);
    if (carriers.empty() || steps_[carriers[0]].dtype != steps_[step].dtype) return nullptr;
    const Tag* tag = on(carriers[0]);
    return std::ranges::all_of(carriers, [&](size_t i) { return carries(i, tag); }) ? tag : nullptr;
  }
  [[nodiscard]] bool may_be_missed(size_t step) const {
    return !seen_[step].quantizes && tag_->claim != Claim::quantized;
  }

  [[nodiscard]] bool is_constant(size_t step) const {
    return std::ranges::all_of(test_.program.behind(step), [&](size_t i) {
      return !steps_[i].is_leaf() || steps_[i].leaf == Step::Leaf::constant;
    });
  }

  bool refute(size_t step, const Tag& tag, TagVerdict& verdict) const {
    if (tag_->claim == Claim::intent) return false;
    if (tag_->claim == Claim::range) return exceeds(step, tag, verdict);
    if (seen_[step].quantizes) return false;
    if (!from_.hands_on(step)) return makes_new_values(step, tag, verdict);
    for (int64_t position = 0; const Provenance::Steps sources : from_.sources(step)) {
      const auto source = static_cast<size_t>(std::countr_zero(sources));
      if (std::has_single_bit(sources) && !is_constant(source) &&
          !ever_carried(source, step, tag)) {
        verdict.position = position;
        verdict.reason = fmt::format("{} comes from {}, which does not have it",
                                     element(step, position), steps_[source].name);
        return true;
      }
      ++position;
    }
    return false;
  }

  // A source's elements have a tag if it has, or if a step that hands them on has quantized them.
  [[nodiscard]] bool ever_carried(size_t source, size_t step, const Tag& tag) const {
    return carries(source, &tag) || std::ranges::any_of(test_.program.behind(step), [&](size_t i) {
             const auto holds = [&](Provenance::Steps from) { return (from >> source & 1) != 0; };
             return seen_[i].quantizes && carries(i, &tag) &&
                    std::ranges::any_of(from_.sources(i), holds);
           });
  }

  [[nodiscard]] std::vector<Acceptance> values_of(size_t step) const {
    const Step& own = steps_[step];
    if (own.is_leaf()) {
      const Tensor& tensor = test_.tensors.at(own.name).tensor;
      std::vector<Acceptance> values(tensor.size());
      for (int64_t i = 0; Acceptance & value : values) value.low = value.high = tensor.value(i++);
      return values;
    }
    Case test{.tensors = test_.tensors};
    test.tensors[own.name].tensor = {own.dtype, own.shape};
    return Oracle(lower(test_.program, step, false), contract_).acceptances(test, own.name);
  }

  // Some arithmetic only picks among its inputs and zero, as a maximum does, and a negation leaves
  // values on their grid. An op that makes a tag with no input's help may be a quantizer.
  bool makes_new_values(size_t step, const Tag& tag, TagVerdict& verdict) const {
    std::vector<Acceptance> old;
    for (const size_t input : steps_[step].inputs) {
      if (carries(input, &tag)) std::ranges::copy(values_of(input), std::back_inserter(old));
    }
    if (old.empty()) return false;
    old.emplace_back();
    const double sign = tag_->claim == Claim::quantized ? -1 : 1;
    for (int64_t position = 0; const Acceptance& value : values_of(step)) {
      const auto may_be = [&](const Acceptance& other) {
        const auto [low, high] = std::minmax({sign * other.low, sign * other.high});
        return !(other.high < value.low || value.high < other.low) ||
               !(high < value.low || value.high < low);
      };
      if (std::ranges::none_of(old, may_be)) {
        verdict.position = position;
        verdict.reason = fmt::format("{} is a new value", element(step, position));
        return true;
      }
      ++position;
    }
    return false;
  }

  // By the element that is furthest out, whatever its rounding errors.
  bool exceeds(size_t step, const Tag& tag, TagVerdict& verdict) const {
    const auto gave_it = [&](size_t input) {
      return (from_.used(step) >> input & 1) == 0 || carries(input, &tag);
    };
    if (from_.hands_on(step) && std::ranges::all_of(from_.carriers(step), gave_it)) return false;

    double furthest = kRangeSlack * (tag.high - tag.low);
    for (int64_t position = 0; const Acceptance& value : values_of(step)) {
      const double beyond = std::max(value.low - tag.high, tag.low - value.high);
      if (!value.nan && std::isfinite(beyond) && beyond > furthest) {
        furthest = beyond;
        verdict.position = position;
        verdict.reason =
            fmt::format("{} is {:.3g}", element(step, position), (value.low + value.high) / 2);
      }
      ++position;
    }
    return !verdict.reason.empty();
  }

  [[nodiscard]] std::string element(size_t step, int64_t position) const {
    return oracle::element_name(steps_[step].name, {steps_[step].dtype, steps_[step].shape},
                                position);
  }

  [[nodiscard]] std::vector<size_t> path_to(size_t step, const Tag* tag) const {
    const std::vector<size_t>& inputs = steps_[step].inputs;
    const auto before = std::ranges::find_if(inputs, [&](size_t i) { return carries(i, tag); });
    std::vector<size_t> path =
        before == inputs.end() ? std::vector<size_t>{} : path_to(*before, tag);
    path.push_back(step);
    return path;
  }

  const Case& test_;
  const std::vector<Step>& steps_;
  const std::vector<Tagging>& seen_;
  const Contract& contract_;
  Provenance from_;
  const TagDef* tag_ = nullptr;
};

}  // namespace

std::vector<TagVerdict> judge_tags(const Case& test, const std::vector<TagDef>& tags,
                                   const std::vector<Tagging>& seen, const Contract& contract) {
  TagJudge judge(test, seen, contract);
  std::vector<TagVerdict> verdicts;
  for (const TagDef& tag : tags) judge.judge(tag, verdicts);
  return verdicts;
}

}  // namespace kerncheck
