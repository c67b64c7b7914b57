#include <algorithm>
#include <chrono>

#include "core/error.hpp"
#include "fuzz/graphs/search.hpp"
#include "fuzz/graphs/shrinker.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

void run_saved(GraphExaminer& examiner, const Finding& saved, bool shrinks, TargetResult& result) {
  const Case test = adopted(examiner, saved.test);
  if (test.program != saved.test.program)
    result.notes.emplace_back("the graph ran in this target's own spellings and mode");
  if (saved.versions != examiner.repertoire().versions)
    result.notes.push_back("the finding was made with " + saved.versions);
  const Examination examination = examiner.examine(test);
  if (!examination.refusal.empty())
    throw Unsupported("the graph was refused: {}", examination.refusal);
  if (!examination.doubt.empty()) throw Unsupported("{}", examination.doubt);
  ++result.coverage.cases;
  if (examination.faults.empty() && saved.defect.kind.starts_with("tag-") &&
      examiner.repertoire().tags.empty())
    throw Unsupported(
        "the values are right, but the finding is about tags, and this target has none");
  if (examination.faults.empty() && saved.intermittent)
    throw Unsupported("this run was right, but only some were wrong; run the script from --emit");
  if (examination.faults.empty()) return;
  auto fault = std::ranges::find(examination.faults, saved.defect.signature(),
                                 [](const Fault& other) { return other.defect.signature(); });
  if (fault == examination.faults.end()) {
    fault = examination.faults.begin();
    result.notes.push_back("the saved finding was " + saved.defect.signature());
  }
  GraphShrinker shrinker(examiner, test, *fault, 10);
  if (shrinks) shrinker.remove_steps();
  result.findings.push_back(shrinks ? shrinker.finish() : examiner.confirm(test, *fault));
}

}  // namespace

Case adopted(GraphExaminer& examiner, Case test) {
  const Repertoire& has = examiner.repertoire();
  Program& program = test.program;
  if (program.steps.empty()) throw InputError("the finding is about a kernel, and holds no graph");
  auto mode = std::ranges::find(has.modes, program.mode, &Repertoire::Mode::name);
  if (mode == has.modes.end())
    mode = std::ranges::max_element(has.modes, {}, &Repertoire::Mode::weight);
  program.mode = mode->name;
  program.stepwise |= !mode->fuses;
  for (Step& step : program.steps) {
    if (std::ranges::count(has.contexts, step.context) == 0) step.context.clear();
    if (step.leaf == Step::Leaf::weight && has.family != Repertoire::Family::tags)
      step.leaf = Step::Leaf::input;
  }
  if (const auto reason = domain_of(program, has).refuse_values(test))
    throw Unsupported("the graph's ops do not allow this case: {}", *reason);
  const auto whole = settled(test, has, examiner.speller());
  if (!whole) throw Unsupported("this target has no way to write the graph");
  return *whole;
}

TargetResult replay(GraphExaminer& examiner, const Finding& saved, bool shrinks) {
  const auto start = std::chrono::steady_clock::now();
  TargetResult result = examiner.blank_result();
  result.graphs.reset();
  result.is_replay = true;
  try {
    run_saved(examiner, saved, shrinks, result);
  } catch (const Unsupported& reason) {
    result.doubts.emplace_back(reason.what());
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kerncheck
