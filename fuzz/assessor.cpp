#include "fuzz/assessor.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "fuzz/profiles.hpp"
#include "oracle/rerun.hpp"
#include "oracle/verdicts.hpp"

namespace kerncheck {
namespace {

// Measuring doubles the oracle's work, so a long search measures only a share of its cases.
constexpr int64_t kCasesAllMeasured = 200;
constexpr double kMeasuredShare = 1.0 / 16;

const Contract& contract_of(const Domain& domain, const Setup& setup) {
  const Contract* own =
      in_context(domain.contract_where, [&] { return &find_contract(domain.contract); });
  return setup.contract.empty() ? *own : find_contract(setup.contract);
}

// An equal formula, such as (a - d) / d for a / d - 1, rounds in other places than the spec does.
std::string near_miss_hint(const Graph& graph, const Outputs& outputs, const Miss& miss) {
  const Tensor& got = outputs.at(miss.output);
  const std::vector<size_t> nodes = graph.behind(graph.outputs.at(miss.output));
  const auto ops =
      std::ranges::count_if(nodes, [&](size_t node) { return graph.nodes[node].op != nullptr; });
  if (ops < 2 || miss.is_copy || (got.dtype != DType::f32 && got.dtype != DType::f64)) return "";
  const double value = got.value(miss.position);
  const double distance = std::max(miss.accepted.low - value, value - miss.accepted.high);
  if (!std::isfinite(distance) || distance > 2 * info(got.dtype).format->ulp(value)) return "";
  return "it misses by at most 2 ULP; if the kernel rearranges the spec's formula, write the spec "
         "as the kernel computes it";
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

Assessor::Assessor(TargetFile& file, const Setup& setup)
    : setup_(setup),
      reference_(python::Reference::open(file, setup.device, setup.interpreter)),
      domain_(with_room_for_its_least_case(file.domain)),
      contract_(contract_of(domain_, setup)) {}

Assessor::Judge Assessor::judge_for(const Case& test, Coverage* coverage) {
  const std::string untraceable = domain_.tracer ? reference_->traced(test)->untraceable : "";
  if (untraceable.empty()) {
    return [&test, graph = domain_.graph_for(test), memory = setup_.memory](
               const Outputs& outputs, const Contract& contract, Rigor rigor, bool measures) {
      return Oracle(*graph, contract, memory).judge(test, outputs, rigor, measures);
    };
  }
  note(coverage,
       "the reference could not be traced, so it was rerun in float64, which is weaker than a "
       "traced reference or a spec: " +
           untraceable);
  const RerunOracle oracle(test, [&](const Case& wide) {
    Outcome outcome = reference_->run(wide);
    if (!outcome.defect) return std::move(outcome.outputs);
    note(coverage,
         "cases went unjudged where the reference failed in float64: " + outcome.defect->summary);
    return unknown_outputs(domain_, test);
  });
  return [oracle](const Outputs& outputs, const Contract& contract, Rigor /*rigor*/,
                  bool measures) { return oracle.judge(outputs, contract, measures); };
}

bool Assessor::takes_measure(const Case& test) {
  double size = 0;
  for (const auto& [name, slice] : test.tensors) size += static_cast<double>(slice.tensor.size());
  elements_ += size;
  const bool measures =
      ++cases_ <= kCasesAllMeasured || measured_ + size <= elements_ * kMeasuredShare;
  if (measures && cases_ > kCasesAllMeasured) measured_ += size;
  return measures;
}

std::optional<Defect> Assessor::assess(const Case& test, const Outputs& outputs, bool sure,
                                       Coverage* coverage) {
  const Rigor usual = sure ? Rigor::confirm : Rigor::screen;
  const Rigor rigor = setup_.mpfr_only ? Rigor::mpfr : usual;
  const Judge judge = judge_for(test, coverage);
  const Judgement judgement = judge(outputs, contract_, rigor, coverage && takes_measure(test));
  if (coverage) record(coverage->outputs, judgement);
  latest_miss_ = judgement.miss;
  if (reference_ && reference_->is_audited()) {
    if (auto defect = audit(test, outputs, judge, rigor, judgement.miss, coverage)) return defect;
  }
  const JudgeBy by = [&](const Graph& graph) {
    return Oracle(graph, contract_, setup_.memory).judge(test, outputs, rigor).miss;
  };
  if (!judgement.miss) {
    if (coverage) record_deviation(domain_.graph, test, outputs, by, *coverage);
    return std::nullopt;
  }
  Defect defect = describe(outputs, *judgement.miss);
  if (sure) defect.hint = profile_hint(domain_.graph, by);
  if (sure && defect.hint.empty() && !domain_.tracer)
    defect.hint = near_miss_hint(domain_.graph, outputs, *judgement.miss);
  return defect;
}

std::optional<Defect> Assessor::audit(const Case& test, const Outputs& outputs, const Judge& judge,
                                      Rigor rigor, const std::optional<Miss>& candidates,
                                      Coverage* coverage) {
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
  if (!judgement.miss) return std::nullopt;

  const Miss& miss = *judgement.miss;
  Defect defect = describe(theirs.outputs, miss);
  if (!candidates) {
    const bool is_eager = has_narrow_floats(test) &&
                          !judge(theirs.outputs, all_contracts().back(), Rigor::screen, false).miss;
    if (is_eager || setup_.forgives_reference) {
      note(coverage, is_eager ? "the reference rounds between its steps, and keeps only `storage`; "
                                "the candidate was judged by the exact result"
                              : "the reference is lossy and breaks the contract; the candidate was "
                                "judged by the exact result");
      return std::nullopt;
    }
  }
  const Tensor& ours = outputs.at(miss.output);
  const double value = ours.value(miss.position);
  const bool agrees =
      ours.bits(miss.position) == theirs.outputs.at(miss.output).bits(miss.position);
  const char* verdict = agrees ? "agrees, and is wrong too" : "is wrong too";
  defect.kind = kinds::kLossyReference;
  defect.summary = fmt::format("the reference's {}; the candidate, with {}, {}", defect.summary,
                               format_value(value, ours.dtype), candidates ? verdict : "is right");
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

void Assessor::require_valid(const Case& test) {
  if (!domain_.tracer || !reference_->raises(test)) return;
  throw Unsupported(
      "the candidate and the reference both raise on some inputs, as they would on a label out of "
      "range; give the input a range");
}

Keeping Assessor::keeps(const Case& test, const Outputs& outputs, const Contract& contract) {
  return keeping(judge_for(test, nullptr)(outputs, contract, Rigor::screen, false));
}

void Assessor::introduce(const Case& test, TargetResult& result) {
  result.contract = contract_.name;
  if (reference_) result.reference_arrays = reference_->arrays();
  for (size_t i = 0; const TensorSpec& spec : domain_.resolved(test)) {
    const TensorSpec& given = domain_.tensors[i++];
    if (spec.role != Role::index || spec.walk || given.range || given.range_formulas ||
        !given.also.empty() || !info(spec.dtype).is_signed || result.device.name == "none")
      continue;
    result.notes.push_back(
        fmt::format("{} is an index, and was kept in bounds; for negative ones give it a range, "
                    "and for a sentinel also = [-100]",
                    spec.name));
  }
  if (domain_.tracer)
    result.oracle = reference_->traced(test)->untraceable.empty() ? "traced" : "float64";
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
