#include "fuzz/kernels/output_checker.hpp"

#include "targets/kinds.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "fuzz/kernels/profiles.hpp"
#include "oracle/judge/output_verdict.hpp"
#include "oracle/noise/simulation.hpp"

namespace kerncheck {
namespace {

// Measuring doubles the oracle's work, so a long search measures only a share of its cases.
constexpr int64_t kCasesAllMeasured = 200;
constexpr double kMeasuredShare = 1.0 / 16;
// A reference that rounds between its steps shows it within this many elements of its results.
constexpr int64_t kEagerSampleElements = 64;

const Contract& contract_of(const Domain& domain, const TargetOptions& options) {
  const Contract* own =
      in_context(domain.contract_where, [&] { return &find_contract(domain.contract); });
  return options.contract.empty() ? *own : find_contract(options.contract);
}

// A target that can only be large is still worth running.
const Domain& with_room_for_its_least_case(Domain& domain) {
  domain.max_work = kMaxLeastWork;
  const Case least = domain.skeleton({});
  if (!domain.refuse_shapes(least))
    domain.max_work = std::max(kMaxCaseWork, 2 * domain.work(least));
  return domain;
}

void note(Coverage* coverage, std::string text) {
  if (coverage && coverage->notes.size() < 8) coverage->notes.insert(std::move(text));
}

void record(std::map<std::string, OutputStats>& totals, const Judgement& judgement) {
  for (const auto& [name, stats] : judgement.outputs) totals[name].merge(stats);
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  Tensor result = Tensor::zeros(dtype, tensor.shape);
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) result.set_value(i, tensor.value(i));
  return result;
}

bool has_narrow_floats(const Case& test) {
  return std::ranges::any_of(test.tensors, [](const auto& entry) {
    const DTypeInfo& type = info(entry.second.tensor.dtype);
    return type.format && type.bits == 16;
  });
}

double largest_finite_input(const Case& test) {
  double largest = 0;
  for (const auto& [name, slice] : test.tensors) {
    for (int64_t i = 0; !slice.tensor.bytes.empty() && i < slice.tensor.size(); ++i) {
      if (const double size = std::abs(slice.tensor.value(i)); std::isfinite(size))
        largest = std::max(largest, size);
    }
  }
  return largest;
}

// Stands for a reference's results where it gave none. Anything passes beside a NaN.
Outputs unknown_outputs(const Domain& domain, const Case& test) {
  Outputs outputs;
  for (const TensorSpec& spec : domain.tensors) {
    if (!spec.assigned) continue;
    Tensor& tensor = outputs[spec.name] =
        Tensor::zeros(DType::f64, test.tensors.at(spec.name).tensor.shape);
    std::ranges::fill(tensor.bytes, 0xff);
  }
  return outputs;
}

}  // namespace

OutputChecker::OutputChecker(TargetFile& file, const TargetOptions& options)
    : options_(options),
      reference_(python::Reference::open(file,
                                         options.device == DeviceChoice::virtual_gpu &&
                                                 !(file.code && file.code->python_function())
                                             ? DeviceChoice::cpu
                                             : options.device,
                                         options.interpreter)),
      domain_(with_room_for_its_least_case(file.domain)),
      contract_(contract_of(domain_, options)) {}

RerunOracle OutputChecker::rerun_oracle(const Case& test, Coverage* coverage) {
  return {test, [&](const Case& wide) {
            Outcome outcome = reference_->run(wide);
            if (!outcome.defect) return std::move(outcome.outputs);
            note(coverage, "cases went unjudged where the reference failed in float64: " +
                               outcome.defect->summary);
            return unknown_outputs(domain_, test);
          }};
}

OutputChecker::Judging OutputChecker::judge_for(const Case& test, Coverage* coverage) {
  const std::string untraceable = domain_.tracer ? reference_->traced(test)->untraceable : "";
  if (untraceable.empty()) {
    return [&test, graph = domain_.graph_for(test), memory = options_.memory,
            copies = domain_.tracer ? Copies::keep_values : Copies::keep_bits](
               const Outputs& outputs, const Contract& contract, Rigor rigor, bool measures) {
      return Oracle(*graph, contract, memory, copies).judge(test, outputs, rigor, measures);
    };
  }
  note(coverage,
       "the reference could not be traced, so it was rerun in float64, which is weaker than a "
       "traced reference or a spec: " +
           untraceable);
  return [oracle = rerun_oracle(test, coverage)](const Outputs& outputs, const Contract& contract,
                                                 Rigor /*rigor*/, bool measures) {
    return oracle.judge(outputs, contract, measures);
  };
}

bool OutputChecker::should_measure(const Case& test) {
  double size = 0;
  for (const auto& [name, slice] : test.tensors) size += static_cast<double>(slice.tensor.size());
  elements_ += size;
  const bool measures =
      ++cases_ <= kCasesAllMeasured || measured_ + size <= elements_ * kMeasuredShare;
  if (measures && cases_ > kCasesAllMeasured) measured_ += size;
  return measures;
}

bool OutputChecker::may_follow_eager_reference(const Case& test) const {
  return draw_normal_contents && domain_.tracer && reference_->is_audited() &&
         options_.contract.empty() && domain_.contract_where.empty() && has_narrow_floats(test);
}

// One small case may keep the contract by luck, so others of its sizes are tried too.
bool OutputChecker::reference_is_eager(Case test) {
  if (reference_is_eager_ || !sizes_found_exact_.insert(test.dims).second)
    return reference_is_eager_;
  Random random(0);
  for (int64_t elements = 0; elements < kEagerSampleElements && !reference_is_eager_;) {
    draw_normal_contents(test, random);
    Outcome theirs = reference_->run(test);
    if (theirs.defect) break;
    for (auto& [name, tensor] : theirs.outputs) {
      tensor = converted(tensor, test.tensors.at(name).tensor.dtype);
      elements += std::max<int64_t>(tensor.size(), 1);
    }
    reference_is_eager_ = keeps(test, theirs.outputs, contract_) == Compliance::no &&
                          keeps(test, theirs.outputs, all_contracts().back()) != Compliance::no;
  }
  return reference_is_eager_;
}

std::optional<Defect> OutputChecker::check(const Case& test, const Outputs& outputs, bool sure,
                                           Coverage* coverage, bool measures) {
  const Rigor usual = sure ? Rigor::confirm : Rigor::screen;
  const Rigor rigor = options_.mpfr_only ? Rigor::mpfr : usual;
  const Judging judge = judge_for(test, coverage);
  measures = (coverage && should_measure(test)) || measures;
  Judgement judgement = judge(outputs, contract_, rigor, measures);
  if (judgement.mismatch && may_follow_eager_reference(test)) {
    Judgement in_storage = judge(outputs, all_contracts().back(), rigor, measures);
    if (!in_storage.mismatch && reference_is_eager(test)) {
      judgement = std::move(in_storage);
      note(coverage,
           "the candidate rounds to 16 bits between its steps, as the reference does, and keeps "
           "only `storage`; to forbid that, ask for the contract `standard` by name");
    }
  }
  if (coverage) record(coverage->outputs, judgement);
  latest_sensitivities_ = judgement.sensitivities;
  const bool audits = reference_ && reference_->is_audited();
  const JudgeBy by = [&](const Graph& graph) {
    return Oracle(graph, contract_, options_.memory).judge(test, outputs, rigor).mismatch;
  };
  if (!judgement.mismatch) {
    if (coverage) record_deviation(domain_.graph, test, outputs, by, *coverage);
    return audits ? audit(test, outputs, judge, rigor, false, coverage) : std::nullopt;
  }
  Defect defect = describe(outputs, *judgement.mismatch);
  if (!sure) return defect;
  defect.hint = profile_hint(domain_.graph, by);
  if (const auto lossy =
          audits ? audit(test, outputs, judge, rigor, true, coverage) : std::nullopt) {
    defect.also = lossy->signature();
    defect.hint = lossy->summary + (lossy->hint.empty() ? "" : "; " + lossy->hint);
  }
  return defect;
}

std::optional<Defect> OutputChecker::check_sample(const Case& test, const std::string& output,
                                                  const OutputSample& sample, int64_t& judged) {
  const Contract& contract = may_follow_eager_reference(test) ? all_contracts().back() : contract_;
  const auto graph = domain_.graph_for(test);
  return Oracle(*graph, contract, options_.memory,
                domain_.tracer ? Copies::keep_values : Copies::keep_bits)
      .judge_sample(test, output, sample, judged);
}

NoiseComparisons OutputChecker::compare_with_noise(const Case& test, const Outputs& outputs,
                                                   const std::set<std::string>& wanted,
                                                   const Contract& contract) {
  if (!domain_.tracer || reference_->traced(test)->untraceable.empty())
    return compare_with_simulation(*domain_.graph_for(test), test, outputs, wanted, contract,
                                   options_.memory);
  Outcome as_run = reference_->run(test);
  std::erase_if(as_run.outputs,
                [&](const auto& entry) { return as_run.defect || !wanted.contains(entry.first); });
  return rerun_oracle(test, nullptr).compare_with_noise(outputs, as_run.outputs, contract);
}

bool OutputChecker::explains(const Contract& contract, const Defect& wrong_value, const Case& test,
                             Outputs outputs) {
  if (wrong_value.judge == Judge::simulated_rounding) {
    const NoiseComparisons found =
        compare_with_noise(test, outputs, {wrong_value.tensor}, contract);
    return !found.empty() && !found.begin()->second.is_suspect() &&
           found.begin()->second.sensitivity() < Sensitivity::kBlind;
  }
  // The contract says something about the element if a value far from it, on either side, would
  // fail.
  Tensor& wrong = outputs.at(wrong_value.tensor);
  const double value = wrong.value(wrong_value.position);
  if (!std::isfinite(value)) return false;
  const double far =
      std::max({std::abs(value), largest_finite_input(test), info(wrong.dtype).format ? 0.0 : 2.0});
  return std::ranges::any_of(std::array{value - far, value + far}, [&](double other) {
    wrong.set_value(wrong_value.position, other);
    return keeps(test, outputs, contract) == Compliance::no;
  });
}

std::optional<Defect> OutputChecker::audit(const Case& test, const Outputs& outputs,
                                           const Judging& judge, Rigor rigor,
                                           bool candidate_is_wrong, Coverage* coverage) {
  Outcome theirs = reference_->run(test);
  if (theirs.defect) {
    note(coverage, "the reference went unaudited on some cases: " + theirs.defect->summary);
    return std::nullopt;
  }
  for (auto& [name, tensor] : theirs.outputs) tensor = converted(tensor, outputs.at(name).dtype);
  const Judgement judgement =
      judge(theirs.outputs, contract_, rigor, coverage && cases_ <= kCasesAllMeasured);
  if (coverage) record(coverage->reference, judgement);
  if (coverage && test.regime() == "normal") {
    for (const auto& [name, tensor] : outputs)
      coverage->parity[name].merge(oracle::distance(test, name, tensor, theirs.outputs.at(name)));
  }
  if (!judgement.mismatch) return std::nullopt;

  const Mismatch& mismatch = *judgement.mismatch;
  Defect defect = describe(theirs.outputs, mismatch);
  if (!candidate_is_wrong) {
    const bool is_eager =
        has_narrow_floats(test) &&
        !judge(theirs.outputs, all_contracts().back(), Rigor::screen, false).mismatch;
    if (is_eager || options_.forgives_reference) {
      note(coverage, is_eager ? "the reference rounds between its steps, and keeps only `storage`; "
                                "the candidate was judged by the exact result"
                              : "the reference is lossy and breaks the contract; the candidate was "
                                "judged by the exact result");
      return std::nullopt;
    }
  }
  const Tensor& ours = outputs.at(mismatch.output);
  const double value = ours.value(mismatch.position);
  const bool agrees =
      ours.bits(mismatch.position) == theirs.outputs.at(mismatch.output).bits(mismatch.position);
  const char* verdict = agrees ? "agrees, and is wrong too" : "is wrong too";
  defect.kind = kinds::kLossyReference;
  defect.error.clear();  // It would be taken for the candidate's.
  defect.summary =
      fmt::format("the reference's {}; the candidate, with {}, {}", defect.summary,
                  format_value(value, ours.dtype), candidate_is_wrong ? verdict : "is right");
  defect.site = reference_->site();
  if (const auto dropped =
          domain_.tracer ? reference_->traced(test)->dropped_casts : std::vector<std::string>{};
      !dropped.empty()) {
    defect.hint = fmt::format(
        "the reference casts to {0}, below the precision of its tensors; if that is meant, give a "
        "spec with cast(..., to='{0}')",
        dropped[0]);
  }
  return defect;
}

void OutputChecker::require_valid(const Case& test) {
  const auto raised = domain_.tracer ? reference_->raises(test) : std::nullopt;
  if (!raised) return;
  // Messages often hold a size or a value, so only the first is quoted.
  if (first_raised_.empty()) first_raised_ = *raised;
  throw Unsupported(
      "the candidate and the reference both raise on some inputs; if those are invalid, as a label "
      "out of range is, give the input a range. The first time, {}",
      first_raised_);
}

Compliance OutputChecker::keeps(const Case& test, const Outputs& outputs,
                                const Contract& contract) {
  return compliance_of(judge_for(test, nullptr)(outputs, contract, Rigor::screen, false));
}

void OutputChecker::introduce(const Case& test, TargetResult& result) {
  result.contract = contract_.name;
  if (reference_) result.reference_arrays = reference_->arrays();
  for (size_t i = 0; const TensorSpec& spec : domain_.resolved(test)) {
    const TensorSpec& given = domain_.tensors[i++];
    if (spec.role != Role::index || spec.start_rules || given.range || given.range_formulas ||
        !given.also.empty() || !info(spec.dtype).is_signed || !result.device.runs_code())
      continue;
    result.notes.push_back(
        fmt::format("{} is an index, and was kept in bounds; for negative ones give it a range, "
                    "and for a sentinel also = [-100]",
                    spec.name));
  }
  reruns_reference_ = domain_.tracer && !reference_->traced(test)->untraceable.empty();
  if (domain_.tracer) result.oracle = reruns_reference_ ? "float64" : "traced";
  if (&contract_ > &find_contract("standard"))
    result.loosened.push_back(
        fmt::format("the contract is {}, which is looser than standard", contract_.name));
  if (&contract_ > &find_contract(domain_.contract) && domain_.contract != "standard") {
    result.loosened.push_back(fmt::format("the target file asks for {}", domain_.contract));
  }
  std::set<std::string> stated;
  const auto graph = domain_.graph_for(test);
  for (const Node& node : graph->nodes) {
    if (node.attributes.contains("accumulator"))
      stated.insert("sums may be kept in " + node.attributes.at("accumulator").text);
    if (node.attributes.contains("optional"))
      stated.insert("a step may round to " + node.attributes.at("to").text);
  }
  result.loosened.insert(result.loosened.end(), stated.begin(), stated.end());
  if (!reference_ || !reference_->is_audited()) return;
  for (const TensorSpec& spec : domain_.tensors) {
    const DTypeInfo& type = info(spec.dtype);
    if (!spec.assigned || !type.format || type.bits >= 32) continue;
    result.notes.push_back(
        fmt::format("narrow output: {} is {}, which can hide a loss of precision on the way to it; "
                    "check an f32 output too",
                    spec.name, type.name));
  }
  if (reference_->ignores_precision(test)) {
    result.notes.emplace_back(
        "pin-inert reference: it takes precision= but does nothing with it, so pinning it does not "
        "make it more exact");
  }
}

}  // namespace kerncheck
