#include "fuzz/graphs/graph_runner.hpp"

#include <algorithm>

#include "core/graphs/culprit.hpp"
#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "fuzz/graphs/graph_coverage.hpp"
#include "fuzz/graphs/graph_search.hpp"
#include "oracle/gradients/adjoint.hpp"
#include "oracle/judge/compliance.hpp"
#include "oracle/tags/tags.hpp"

namespace kerncheck {
namespace {

using Family = GraphCapabilities::Family;
using Fate = TagVerdict::Fate;

// Frameworks round to the tensors' dtype after each op, and their compilers reorder.
constexpr const char* kDefaultContract = "storage";
constexpr int kReruns = 4;

std::vector<size_t> judged_with(const Program& program, size_t step) {
  return program.stepwise ? std::vector{step} : program.behind(step);
}

bool is_as_declared(const Step& step, const Outputs& outputs) {
  const Tensor& got = outputs.at(step.name);
  return got.shape == step.shape && got.dtype == step.dtype;
}

GraphDefect wrong_value(const Outputs& outputs, const Mismatch& mismatch, size_t step) {
  const Tensor& got = outputs.at(mismatch.output);
  const auto [low, high, nan] = mismatch.accepted;
  GraphDefect fault{describe(outputs, mismatch), {step, mismatch.position, "", low, high, nan}};
  if (mismatch.accepted.accepts(got.value(mismatch.position))) {
    fault.evidence.wrong = Tensor::zeros(got.dtype, {});
    fault.evidence.wrong.set_bits(0, got.bits(mismatch.position));
  }
  return fault;
}

std::string describe_path(const Program& program, const std::vector<size_t>& path) {
  return join(path, " -> ", [&](size_t number) {
    const Step& step = program.steps[number];
    if (step.is_leaf()) return step.name;
    return fmt::format("{}{}{} ({})", step.op, step.context.empty() ? "" : " under ", step.context,
                       step.name);
  });
}

}  // namespace

GraphRunner::GraphRunner(GraphTargetSpec spec, const TargetOptions& options)
    : CaseRunner(options),
      contract_(find_contract(options.contract.empty() ? kDefaultContract : options.contract)),
      target_(std::move(spec), options.interpreter, options.limits),
      python_inputs_(options.interpreter->inputs()) {
  if (options.device == DeviceChoice::gpu || options.device == DeviceChoice::virtual_gpu)
    throw Unsupported("graphs run only on the CPU");
}

std::unique_ptr<Search> GraphRunner::make_search(const SearchPlan& plan,
                                                 const SearchListener& listener) {
  return std::make_unique<GraphSearch>(*this, plan, listener);
}

void GraphRunner::add_target_coverage(TargetResult& result) const {
  if (result.graphs) result.graphs->skipped_spellings = target_.skipped_spellings();
}

SpellingLookup GraphRunner::spellings_for() {
  return [this](const Program& program, size_t step) { return target_.spellings(program, step); };
}

TargetResult GraphRunner::blank_result() const {
  using namespace kinds;
  const GraphCapabilities& has = capabilities();
  TargetResult result{.name = target_.spec().name,
                      .engine = "graphs",
                      .device = {"cpu", has.versions, {kCrash}},
                      .oracle = has.family == Family::tags ? "provenance" : "spec",
                      .graphs = GraphCoverage{}};
  result.fingerprint =
      fingerprint_of({target_.spec().file, target_.spec().python.source_file()}, python_inputs_);
  result.versions["mpfr"] = mpfr_version_text();
  auto& [device, versions, checks, not_checked] = result.device;
  if (has.family != Family::values) checks.insert(checks.end(), {kTagLost, kTagUntrue});
  if (has.family == Family::tags) {
    not_checked.emplace_back("values");
  } else {
    checks.insert(checks.end(), {kWrongValue, kWrongShape});
    result.contract = contract_.name;
    if (contract_.fast_math) result.loosened.push_back(fmt::format("contract {}", contract_.name));
    if (!has.has_strides) not_checked.emplace_back("starts and strides");
  }
  not_checked.emplace_back(has.modes[0].backward ? "forward values" : "gradients");
  not_checked.emplace_back("GPU back ends");
  for (const TagDef& tag : has.tags) result.graphs->tags.push_back(tag.name);
  for (size_t i = 0; !has.tags.empty() && i < has.contexts.size(); ++i)
    result.graphs->table["under " + has.contexts[i]] = {};
  for (const auto& [op, names] : has.spellings) {
    result.graphs->known_spellings += std::ssize(names);
    result.graphs->ops[op] = 0;
    if (!has.tags.empty() && (find_op(op).only_moves() || find_op(op).selects))
      result.graphs->table[op] = {};
  }
  return result;
}

std::optional<Judgement> GraphRunner::judge_step(const Case& test, const Outputs& outputs,
                                                 size_t step, const Contract& contract) const {
  const Program& program = test.program;
  const Step& result = program.steps[step];
  if (!is_as_declared(result, outputs)) return std::nullopt;
  Case own;
  for (const size_t number : program.stepwise ? result.inputs : program.behind(step)) {
    const Step& source = program.steps[number];
    if (source.is_leaf()) own.tensors[source.name] = test.tensors.at(source.name);
    if (source.is_leaf() || !program.stepwise) continue;
    if (!is_as_declared(source, outputs)) return std::nullopt;
    own.tensors[source.name].tensor = outputs.at(source.name);
  }
  own.tensors[result.name].tensor = {result.dtype, result.shape};
  const Graph graph = lower(program, step, program.stepwise);
  return Oracle(graph, contract, options().memory)
      .judge(own, outputs, options().mpfr_only ? Rigor::mpfr : Rigor::confirm);
}

void GraphRunner::grade(const Case& test, const GraphCaseResult& checked, SuiteCell& cell) const {
  const std::string& why_not = checked.refusal.empty() ? checked.doubt : checked.refusal;
  if (!why_not.empty()) {
    ++cell.cases;
    if (cell.meets.empty()) cell.skipped = why_not;
    return;
  }
  std::optional<Defect> defect;
  if (!checked.faults.empty()) defect = checked.faults[0].defect;
  if (capabilities().family == Family::tags) {
    ++cell.cases;
    if (defect && cell.finding.empty()) cell.finding = defect->signature();
    cell.meets = cell.finding.empty() ? "tags" : "none";
    cell.skipped.clear();
    return;
  }
  Adjoint adjoint;
  std::vector<size_t> results = test.program.results();
  if (capabilities().modes[0].backward && !checked.outputs.empty()) {
    adjoint = differentiate(test);
    results.clear();
    for (const Adjoint::Gradient& gradient : adjoint.gradients) results.push_back(gradient.step);
  }
  enter_case(cell, defect, [&](const Contract& contract) {
    if (checked.outputs.empty()) return Compliance::no;
    Compliance best = Compliance::vacuously;
    for (const size_t step : results) {
      const auto judgement = judge_step(adjoint.gradients.empty() ? test : adjoint.test,
                                        checked.outputs, step, contract);
      if (!judgement || judgement->mismatch) return Compliance::no;
      best = std::max(best, compliance_of(*judgement));
    }
    return best;
  });
}

void GraphRunner::judge_values(const Case& test, const GraphOutcome& outcome, size_t step,
                               GraphCaseResult& checked, GraphCoverage* coverage) const {
  const Program& program = test.program;
  const Step& result = program.steps[step];
  const Tensor& got = outcome.outputs.at(result.name);
  const std::vector<size_t> judged = judged_with(program, step);
  // A wrong operand is a fault already.
  if (program.stepwise && std::ranges::any_of(result.inputs, [&](size_t input) {
        return !program.steps[input].is_leaf() &&
               !is_as_declared(program.steps[input], outcome.outputs);
      }))
    return;
  GraphDefect fault{{kinds::kWrongShape}, {step}};
  if (!is_as_declared(result, outcome.outputs)) {
    fault.defect.summary =
        fmt::format("{} is {}{}, but must be {}{}", result.name, info(got.dtype).name,
                    bracketed(got.shape), info(result.dtype).name, bracketed(result.shape));
  } else {
    const Judgement judgement = *judge_step(test, outcome.outputs, step, contract_);
    const OutputStats& stats = judgement.outputs.at(result.name);
    const bool says_nothing = stats.elements > 0 && stats.is_vacuous();
    checked.is_wide |= says_nothing || 2 * stats.unconstrained > stats.elements;
    if (!says_nothing) checked.doubt.clear();
    for (size_t i = 0; coverage && !says_nothing && i < judged.size(); ++i) {
      count_as_checked(program, judged[i], *coverage);
      if (capabilities().family == Family::qdq && !program.stepwise && !judgement.mismatch)
        count_as_kept(program, judged[i], *coverage);
    }
    if (!judgement.mismatch) return;
    fault = wrong_value(outcome.outputs, *judgement.mismatch, step);
  }
  fault.defect.culprit = program.stepwise ? culprit_of({&result, 1})
                                          : culprit_of(program.steps, !outcome.changed.empty());
  if (!outcome.changed.empty()) {
    fault.defect.kind = kinds::kTagUntrue;
    fault.evidence.tag = outcome.changed[0];
    fault.defect.summary = fmt::format("the optimiser changes the {} of a quantized value, and {}",
                                       join(outcome.changed, " and "), fault.defect.summary);
    std::vector<size_t> ops = judged;
    std::erase_if(ops, [&](size_t number) { return program.steps[number].is_leaf(); });
    fault.path = describe_path(program, ops);
  }
  checked.faults.push_back(std::move(fault));
}

void GraphRunner::judge_gradients(const Case& test, const GraphOutcome& outcome,
                                  GraphCaseResult& checked, GraphCoverage* coverage) const {
  const Adjoint adjoint = differentiate(test);
  for (const auto& [input, step] : adjoint.gradients) {
    GraphCaseResult own{.doubt = checked.doubt};
    judge_values(adjoint.test, outcome, step, own, nullptr);
    checked.doubt = own.doubt;
    for (GraphDefect& fault : own.faults) {
      fault.defect.culprit = culprit_of(test.program.steps);
      fault.evidence.step = test.program.steps.size() - 1;
      fault.evidence.gradient_of = input;
      checked.faults.push_back(std::move(fault));
    }
  }
  for (size_t step = 0; coverage && checked.doubt.empty() && step < test.program.steps.size();
       ++step)
    count_as_checked(test.program, step, *coverage);
}

void GraphRunner::judge_tags(const Case& test, const GraphOutcome& outcome,
                             GraphCaseResult& checked, GraphCoverage* coverage) const {
  const Program& program = test.program;
  checked.doubt.clear();
  for (const TagVerdict& verdict :
       kerncheck::judge_tags(test, capabilities().tags, outcome.step_tags, contract_)) {
    const Step& step = program.steps[verdict.step];
    const TagDef& tag = *verdict.tag;
    const auto& blame = outcome.step_tags[verdict.step].blame;
    const std::string culprit = blame.contains(tag.name) ? blame.at(tag.name) : step.op;
    const bool is_lost = verdict.fate == Fate::lost;
    if (coverage) count_tag_verdict(program, verdict, culprit, *coverage);
    if (!verdict.is_fault()) continue;
    const Tag& value = outcome.step_tags[verdict.path[0]].tags.at(tag.name);
    GraphDefect& fault = checked.faults.emplace_back(
        GraphDefect{{is_lost ? kinds::kTagLost : kinds::kTagUntrue},
                    {verdict.step, verdict.position, tag.name, value.low, value.high},
                    describe_path(program, verdict.path)});
    // One hole in a list loses every tag, but each untrue tag has a rule of its own behind it.
    fault.defect.culprit = is_lost ? culprit : fmt::format("{}:{}", culprit, tag.name);
    fault.defect.summary =
        is_lost ? fmt::format("{} drops {}={}, so {}", culprit, tag.name, value.text, tag.if_lost)
                : fmt::format("{} leaves {}={} though {}, so {}", culprit, tag.name, value.text,
                              verdict.reason, tag.if_untrue);
  }
}

GraphCaseResult GraphRunner::check(const Case& test, GraphCoverage* coverage) {
  const Program& program = test.program;
  const bool is_backward = capabilities().modes[0].backward;
  if (is_backward && program.stepwise) return {.doubt = "a backward pass has no steps to look at"};
  GraphOutcome outcome = target_.run(test);
  GraphCaseResult checked{.refusal = outcome.refusal};
  if (!outcome.refusal.empty()) return checked;
  // Slow compiles are too common to tell from hangs, and large ones from leaks.
  if (outcome.defect &&
      (outcome.defect->kind == kinds::kHang || outcome.defect->kind == kinds::kOutOfMemory))
    return {.doubt = outcome.defect->summary};
  if (outcome.defect) {
    if (outcome.defect->culprit.empty()) outcome.defect->culprit = culprit_of(program.steps);
    return {{{*outcome.defect, {program.steps.size() - 1}}}};
  }
  checked.doubt = "the intervals were so wide that zeros would have passed";
  try {
    if (capabilities().family == Family::tags) {
      judge_tags(test, outcome, checked, coverage);
    } else if (is_backward) {
      judge_gradients(test, outcome, checked, coverage);
    } else {
      for (const size_t step : program.results())
        judge_values(test, outcome, step, checked, coverage);
    }
  } catch (const Unsupported& reason) {
    checked.doubt = reason.what();
  }
  if (!checked.faults.empty()) checked.doubt.clear();
  checked.outputs = std::move(outcome.outputs);
  return checked;
}

Finding GraphRunner::confirm(const Case& test, const GraphDefect& fault) {
  DefectEvidence evidence = fault.evidence;
  const bool has_values =
      capabilities().family != Family::tags && fault.defect.kind != kinds::kCrash;
  for (int again = 0; has_values && again < kReruns && !evidence.intermittent; ++again)
    evidence.intermittent = check(test).faults.empty();
  GraphScript script = target_.script(test, fault.defect, evidence);
  Finding finding{.defect = fault.defect,
                  .test = test,
                  .target_name = target_.spec().name,
                  .target_file = target_.spec().file,
                  .contract = options().contract,
                  .device = "cpu",
                  .intermittent = evidence.intermittent,
                  .path = fault.path,
                  .listing = std::move(script.listing),
                  .script = std::move(script.text),
                  .versions = capabilities().versions};
  if (evidence.intermittent)
    finding.defect.hint =
        "only some runs are wrong, as with a race, so its script runs it many times";
  const auto [shows, printed] = target_.try_script(finding.script);
  if (!shows) {
    throw Unsupported("{} was seen, but its script does not show it: {}", fault.defect.signature(),
                      printed);
  }
  finding.printed = printed;
  return finding;
}

}  // namespace kerncheck
