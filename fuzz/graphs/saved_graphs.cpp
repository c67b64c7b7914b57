// The part of GraphRunner that deals with saved findings: fitting their graphs to the target, and
// running them again.

#include <algorithm>

#include "core/util/error.hpp"
#include "fuzz/graphs/graph_shrinker.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
Case GraphRunner::adapt(Case test) {
  const GraphCapabilities& has = capabilities();
  Program& program = test.program;
  if (program.steps.empty()) throw InputError("the finding is about a kernel, and holds no graph");
  auto mode = std::ranges::find(has.modes, program.mode, &GraphCapabilities::Mode::name);
  if (mode == has.modes.end())
    mode = std::ranges::max_element(has.modes, {}, &GraphCapabilities::Mode::weight);
  program.mode = mode->name;
  program.stepwise |= !mode->fuses;
  for (Step& step : program.steps) {
    if (std::ranges::count(has.contexts, step.context) == 0) step.context.clear();
    if (step.leaf == Step::Leaf::weight && has.family != GraphCapabilities::Family::tags)
      step.leaf = Step::Leaf::input;
  }
  if (const auto reason = domain_of(program, has).refuse_values(test))
    throw Unsupported("the graph's ops do not allow this case: {}", *reason);
  const auto whole = settled(test, has, spellings_for());
  if (!whole) throw Unsupported("this target has no way to write the graph");
  return *whole;
}

std::optional<Finding> GraphRunner::reproduce(const Finding& saved, const Case& test,
                                              int shrink_effort, TargetResult& result) {
  if (test.program != saved.test.program)
    result.notes.emplace_back("the graph ran in this target's own spellings and mode");
  if (saved.versions != capabilities().versions)
    result.notes.push_back("the finding was made with " + saved.versions);
  const GraphCaseResult checked = check(test);
  if (!checked.refusal.empty()) throw Unsupported("the graph was refused: {}", checked.refusal);
  if (!checked.doubt.empty()) throw Unsupported("{}", checked.doubt);
  ++result.coverage.cases;
  const bool is_about_tags =
      saved.defect.kind == kinds::kTagLost || saved.defect.kind == kinds::kTagUntrue;
  if (checked.faults.empty() && is_about_tags && capabilities().tags.empty())
    throw Unsupported(
        "the values are right, but the finding is about tags, and this target has none");
  if (checked.faults.empty() && saved.intermittent)
    throw Unsupported("this run was right, but only some were wrong; run the script from --emit");
  if (checked.faults.empty()) return std::nullopt;
  auto fault = std::ranges::find(checked.faults, saved.defect.signature(),
                                 [](const GraphDefect& other) { return other.defect.signature(); });
  if (fault == checked.faults.end()) {
    fault = checked.faults.begin();
    result.notes.push_back("the saved finding was " + saved.defect.signature());
  }
  if (shrink_effort == 0) return confirm(test, *fault);
  GraphShrinker shrinker(*this, test, *fault, shrink_effort);
  shrinker.remove_steps();
  return shrinker.finish();
}

}  // namespace kerncheck
