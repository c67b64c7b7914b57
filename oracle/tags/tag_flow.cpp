#include "oracle/tags/tag_flow.hpp"

#include <algorithm>

namespace kerncheck {

std::vector<TagVerdict> TagFlow::judge(const std::vector<TagDef>& tags) {
  std::vector<TagVerdict> verdicts;
  for (const TagDef& tag : tags) {
    tag_ = &tag;
    judge_one(verdicts);
  }
  return verdicts;
}

void TagFlow::judge_one(std::vector<TagVerdict>& verdicts) const {
  using Claim = TagDef::Claim;
  using Fate = TagVerdict::Fate;
  std::vector<bool> untrue(seen_.size());
  for (size_t step = 0; step < seen_.size(); ++step) {
    if (is_empty(step)) continue;
    const std::vector<size_t>& before = inputs(step);
    const Tag* own = on(step);
    const auto gave_it = [&](size_t input) { return carries(input, own); };
    // What was untrue before is not this op's fault.
    untrue[step] = std::ranges::any_of(before, [&](size_t i) { return gave_it(i) && untrue[i]; });
    if (untrue[step] || before.empty()) continue;
    TagVerdict verdict{step, tag_, Fate::unspecified};
    const Tag* required = required_on(step);
    // At a quantization point tags are made and used up.
    const bool is_own = quantizes(step) && std::ranges::none_of(before, gave_it);
    const bool may_be_missed = !quantizes(step) && claim() != Claim::quantized;
    if (carries(step, required)) {
      verdict.fate = Fate::kept;
    } else if (own && !is_own && claim() != Claim::intent && refute(step, *own, verdict)) {
      untrue[step] = true;
      verdict.fate = Fate::untrue;
      verdict.path = path_to(step, own);
    } else if (required && may_be_missed && !(own && claim() == Claim::range)) {
      verdict.fate = Fate::lost;
      verdict.path = path_to(step, required);
    } else if (std::ranges::none_of(before, [&](size_t input) { return on(input) != nullptr; })) {
      continue;
    }
    verdicts.push_back(std::move(verdict));
  }
}

const Tag* TagFlow::on(size_t step) const {
  const auto found = seen_[step].tags.find(tag_->name);
  return found == seen_[step].tags.end() ? nullptr : &found->second;
}

bool TagFlow::carries(size_t step, const Tag* tag) const {
  const Tag* own = on(step);
  return tag && own && own->text == tag->text;
}

// A quantizer sees ops and not index values, so a tag is required only if every input that the step
// could read from has it.
const Tag* TagFlow::required_on(size_t step) const {
  const std::span<const size_t> carriers = copied_from(step);
  if (carriers.empty()) return nullptr;
  const Tag* tag = on(carriers[0]);
  return std::ranges::all_of(carriers, [&](size_t i) { return carries(i, tag); }) ? tag : nullptr;
}

std::vector<size_t> TagFlow::path_to(size_t step, const Tag* tag) const {
  std::vector<size_t> path{step};
  while (true) {
    const std::vector<size_t>& before = inputs(path.back());
    const auto giver = std::ranges::find_if(before, [&](size_t i) { return carries(i, tag); });
    if (giver == before.end()) break;
    path.push_back(*giver);
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace kerncheck
