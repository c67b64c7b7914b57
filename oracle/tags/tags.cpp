#include "oracle/tags/tags.hpp"

#include <algorithm>
#include <bit>

#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"
#include "oracle/judge/oracle.hpp"
#include "oracle/judge/output_verdict.hpp"
#include "oracle/tags/provenance.hpp"

namespace kerncheck {
namespace {

using Claim = TagDef::Claim;

// A random program as the tag rule sees it. Its values come from the interval oracle, and the
// sources of its elements from the ops' index maps.
class ProgramFlow : public TagFlow {
 public:
  ProgramFlow(const Case& test, const std::vector<StepTags>& seen, const Contract& contract)
      : TagFlow(seen), test_(test), steps_(test.program.steps), contract_(contract), from_(test) {}

 private:
  [[nodiscard]] const std::vector<size_t>& inputs(size_t step) const override {
    return steps_[step].inputs;
  }
  [[nodiscard]] std::span<const size_t> copied_from(size_t step) const override {
    const std::vector<size_t>& carriers = from_.carriers(step);
    if (carriers.empty() || steps_[carriers[0]].dtype != steps_[step].dtype) return {};
    return carriers;
  }
  [[nodiscard]] bool is_empty(size_t step) const override {
    return element_count(steps_[step].shape) == 0;
  }

  [[nodiscard]] bool is_constant(size_t step) const {
    return std::ranges::all_of(test_.program.behind(step), [&](size_t i) {
      return !steps_[i].is_leaf() || steps_[i].leaf == Step::Leaf::constant;
    });
  }

  bool refute(size_t step, const Tag& tag, TagVerdict& verdict) const override {
    if (claim() == Claim::range) return exceeds(step, tag, verdict);
    if (quantizes(step)) return false;
    if (!from_.passes_on(step)) return makes_new_values(step, tag, verdict);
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
             return quantizes(i) && carries(i, &tag) &&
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
    const double sign = claim() == Claim::quantized ? -1 : 1;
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
    if (from_.passes_on(step) && std::ranges::all_of(from_.carriers(step), gave_it)) return false;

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

  const Case& test_;
  const std::vector<Step>& steps_;
  const Contract& contract_;
  Provenance from_;
};

}  // namespace

std::vector<TagVerdict> judge_tags(const Case& test, const std::vector<TagDef>& tags,
                                   const std::vector<StepTags>& seen, const Contract& contract) {
  return ProgramFlow(test, seen, contract).judge(tags);
}

}  // namespace kerncheck
