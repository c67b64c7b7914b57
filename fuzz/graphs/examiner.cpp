#include "fuzz/graphs/examiner.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/lowering.hpp"
#include "core/text.hpp"
#include "generators/graphs/steering.hpp"
#include "oracle/tags.hpp"

namespace kerncheck {
namespace {

using Family = Repertoire::Family;
using Fate = TagVerdict::Fate;

// Frameworks round to the tensors' dtype after each op, and their compilers reorder.
constexpr const char* kDefaultContract = "storage";
constexpr int kReruns = 4;

// In a compiled graph any op may have a part in a fault, even one that comes after it.
std::string culprit_of(std::span<const Step> steps) {
  std::vector<std::string> names;
  for (const Step& step : steps) {
    for (const std::string& name : {step.context, step.op}) {
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return join(names, "+");
}

std::vector<size_t> judged_with(const Program& program, size_t step) {
  return program.stepwise ? std::vector{step} : program.behind(step);
}

bool is_as_declared(const Step& step, const Outputs& outputs) {
  const Tensor& got = outputs.at(step.name);
  return got.shape == step.shape && got.dtype == step.dtype;
}

void count_as_checked(const Program& program, size_t number, GraphCoverage& coverage) {
  const Step& step = program.steps[number];
  if (step.is_leaf()) return;
  ++coverage.ops[step.op];
  coverage.spellings.insert(features::spelled(step.op, step.spelling));
  for (const size_t input : step.inputs) {
    if (!program.steps[input].is_leaf())
      coverage.pairs.insert(features::pair(program.steps[input], step.op));
  }
}

// Movement that an optimiser may carry a quantize op across.
void count_as_kept(const Program& program, size_t number, GraphCoverage& coverage) {
  const Step& step = program.steps[number];
  for (const size_t input : step.inputs) {
    const Step& before = program.steps[input];
    if (before.is_leaf()) continue;
    const bool is_after = find_op(step.op).role(1) != Role::scale;
    const Step& scaling = is_after ? before : step;
    const Step& moving = is_after ? step : before;
    if (find_op(scaling.op).role(1) != Role::scale || !find_op(moving.op).only_moves()) continue;
    auto& row = coverage.table[moving.op];
    ++row["scale"].kept;
    ++row["dtype"].kept;
    row["zero_point"].kept += scaling.inputs.size() > 2 ? 1 : 0;
    row["axis"].kept += scaling.options.contains("axis") ? 1 : 0;
  }
}

// Arithmetic has a row only once it is at fault.
void enter(const Program& program, const TagVerdict& verdict, const std::string& culprit,
           GraphCoverage& coverage) {
  const Step& step = program.steps[verdict.step];
  const std::string context = "under " + step.context;
  const std::string& tag = verdict.tag->name;
  count_as_checked(program, verdict.step, coverage);
  if (verdict.is_fault()) {
    TagCell& cell = coverage.table[culprit == step.context ? context : step.op][tag];
    (verdict.fate == Fate::lost ? cell.lost : cell.untrue).insert(culprit);
    return;
  }
  for (const std::string& row : {step.op, context}) {
    if (!coverage.table.contains(row)) continue;
    TagCell& cell = coverage.table[row][tag];
    ++(verdict.fate == Fate::kept ? cell.kept : cell.unspecified);
  }
}

Fault wrong_value(const Outputs& outputs, const Miss& miss, size_t step) {
  const Tensor& got = outputs.at(miss.output);
  const auto [low, high, nan] = miss.accepted;
  Fault fault{describe(outputs, miss), {step, miss.position, "", low, high, nan}};
  if (miss.accepted.accepts(got.value(miss.position))) {
    fault.evidence.wrong = Tensor::zeros(got.dtype, {});
    fault.evidence.wrong.set_bits(0, got.bits(miss.position));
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

GraphExaminer::GraphExaminer(GraphSubject subject, const Setup& setup)
    : setup_(setup),
      contract_(find_contract(setup.contract.empty() ? kDefaultContract : setup.contract)),
      target_(std::move(subject), setup.interpreter, setup.limits) {
  if (setup.device == DeviceChoice::gpu) throw Unsupported("graphs run only on the CPU");
}

Speller GraphExaminer::speller() {
  return [this](const Program& program, size_t step) { return target_.spellings(program, step); };
}

TargetResult GraphExaminer::blank_result() const {
  using namespace kinds;
  const Repertoire& has = repertoire();
  TargetResult result{.name = target_.subject().name,
                      .engine = "graphs",
                      .device = {"cpu", has.versions, {kCrash}},
                      .oracle = has.family == Family::tags ? "provenance" : "spec",
                      .graphs = GraphCoverage{}};
  const std::string& function = target_.subject().python.function;
  result.fingerprint =
      fingerprint_of({target_.subject().file, function.substr(0, function.rfind(':'))});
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
  not_checked.insert(not_checked.end(), {"gradients", "GPU back ends"});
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

std::optional<Judgement> GraphExaminer::judge_step(const Case& test, const Outputs& outputs,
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
  return Oracle(graph, contract, setup_.memory)
      .judge(own, outputs, setup_.mpfr_only ? Rigor::mpfr : Rigor::confirm);
}

void GraphExaminer::grade(const Case& test, const Examination& examination, Cell& cell) const {
  const std::string& why_not =
      examination.refusal.empty() ? examination.doubt : examination.refusal;
  if (!why_not.empty()) {
    ++cell.cases;
    if (cell.meets.empty()) cell.skipped = why_not;
    return;
  }
  std::optional<Defect> defect;
  if (!examination.faults.empty()) defect = examination.faults[0].defect;
  if (repertoire().family == Family::tags) {
    ++cell.cases;
    if (defect && cell.finding.empty()) cell.finding = defect->signature();
    cell.meets = cell.finding.empty() ? "tags" : "none";
    cell.skipped.clear();
    return;
  }
  enter_case(cell, defect, [&](const Contract& contract) {
    if (examination.outputs.empty()) return Keeping::no;
    Keeping best = Keeping::vacuously;
    for (const size_t step : test.program.results()) {
      const auto judgement = judge_step(test, examination.outputs, step, contract);
      if (!judgement || judgement->miss) return Keeping::no;
      best = std::max(best, keeping(*judgement));
    }
    return best;
  });
}

void GraphExaminer::judge_values(const Case& test, const python::GraphOutcome& outcome, size_t step,
                                 Examination& examination, GraphCoverage* coverage) const {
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
  Fault fault{{kinds::kWrongShape}, {step}};
  if (!is_as_declared(result, outcome.outputs)) {
    fault.defect.summary =
        fmt::format("{} is {}{}, but must be {}{}", result.name, info(got.dtype).name,
                    bracketed(got.shape), info(result.dtype).name, bracketed(result.shape));
  } else {
    const Judgement judgement = *judge_step(test, outcome.outputs, step, contract_);
    const OutputStats& stats = judgement.outputs.at(result.name);
    const bool says_nothing = stats.elements > 0 && stats.is_vacuous();
    examination.is_wide |= says_nothing || 2 * stats.unconstrained > stats.elements;
    if (!says_nothing) examination.doubt.clear();
    for (size_t i = 0; coverage && !says_nothing && i < judged.size(); ++i) {
      count_as_checked(program, judged[i], *coverage);
      if (repertoire().family == Family::qdq && !program.stepwise && !judgement.miss)
        count_as_kept(program, judged[i], *coverage);
    }
    if (!judgement.miss) return;
    fault = wrong_value(outcome.outputs, *judgement.miss, step);
  }
  fault.defect.culprit = program.stepwise ? culprit_of({&result, 1}) : culprit_of(program.steps);
  if (!outcome.changed.empty()) {
    fault.defect.kind = kinds::kTagUntrue;
    fault.evidence.tag = outcome.changed[0];
    fault.defect.summary = fmt::format("the optimiser changes the {} of a quantized value, and {}",
                                       join(outcome.changed, " and "), fault.defect.summary);
    std::vector<size_t> ops = judged;
    std::erase_if(ops, [&](size_t number) { return program.steps[number].is_leaf(); });
    fault.path = describe_path(program, ops);
  }
  examination.faults.push_back(std::move(fault));
}

void GraphExaminer::judge_tags(const Case& test, const python::GraphOutcome& outcome,
                               Examination& examination, GraphCoverage* coverage) const {
  const Program& program = test.program;
  examination.doubt.clear();
  for (const TagVerdict& verdict :
       kerncheck::judge_tags(test, repertoire().tags, outcome.taggings, contract_)) {
    const Step& step = program.steps[verdict.step];
    const TagDef& tag = *verdict.tag;
    const auto& blame = outcome.taggings[verdict.step].blame;
    const std::string culprit = blame.contains(tag.name) ? blame.at(tag.name) : step.op;
    const bool is_lost = verdict.fate == Fate::lost;
    if (coverage) enter(program, verdict, culprit, *coverage);
    if (!verdict.is_fault()) continue;
    const Tag& value = outcome.taggings[verdict.path[0]].tags.at(tag.name);
    Fault& fault = examination.faults.emplace_back(
        Fault{{is_lost ? kinds::kTagLost : kinds::kTagUntrue},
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

Examination GraphExaminer::examine(const Case& test, GraphCoverage* coverage) {
  const Program& program = test.program;
  python::GraphOutcome outcome = target_.run(test);
  Examination examination{.refusal = outcome.refusal};
  if (!outcome.refusal.empty()) return examination;
  // Slow compiles are too common to tell from hangs, and large ones from leaks.
  if (outcome.defect &&
      (outcome.defect->kind == kinds::kHang || outcome.defect->kind == kinds::kOutOfMemory))
    return {.doubt = outcome.defect->summary};
  if (outcome.defect) {
    if (outcome.defect->culprit.empty()) outcome.defect->culprit = culprit_of(program.steps);
    return {{{*outcome.defect, {program.steps.size() - 1}}}};
  }
  examination.doubt = "the intervals were so wide that zeros would have passed";
  try {
    if (repertoire().family == Family::tags) {
      judge_tags(test, outcome, examination, coverage);
    } else {
      for (const size_t step : program.results())
        judge_values(test, outcome, step, examination, coverage);
    }
  } catch (const Unsupported& reason) {
    examination.doubt = reason.what();
  }
  if (!examination.faults.empty()) examination.doubt.clear();
  examination.outputs = std::move(outcome.outputs);
  return examination;
}

Finding GraphExaminer::confirm(const Case& test, const Fault& fault) {
  python::Evidence evidence = fault.evidence;
  const bool has_values = repertoire().family != Family::tags && fault.defect.kind != kinds::kCrash;
  for (int again = 0; has_values && again < kReruns && !evidence.intermittent; ++again)
    evidence.intermittent = examine(test).faults.empty();
  python::Script script = target_.script(test, fault.defect, evidence);
  Finding finding{.defect = fault.defect,
                  .test = test,
                  .target_name = target_.subject().name,
                  .target_file = target_.subject().file,
                  .contract = setup_.contract,
                  .device = "cpu",
                  .intermittent = evidence.intermittent,
                  .path = fault.path,
                  .listing = std::move(script.listing),
                  .script = std::move(script.text),
                  .versions = repertoire().versions};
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
