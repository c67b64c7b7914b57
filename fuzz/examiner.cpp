#include "fuzz/examiner.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace kerncheck {
namespace {

constexpr int kConfirmingPatience = 16;
constexpr int kMaxPatience = 1 << 16;

const Contract& contract_of(const Domain& domain, const Setup& setup) {
  const Contract* own =
      in_context(domain.contract_where, [&] { return &find_contract(domain.contract); });
  return setup.contract.empty() ? *own : find_contract(setup.contract);
}

void record(Coverage& coverage, const Case& test) {
  ++coverage.cases;
  for (const auto& [name, value] : test.dims) {
    DimReach& reach = coverage.dims.try_emplace(name, DimReach{value, value}).first->second;
    reach = {std::min(reach.low, value), std::max(reach.high, value)};
  }
}

void record(Coverage& coverage, const Judgement& judgement) {
  for (const auto& [name, stats] : judgement.outputs) {
    OutputStats& total = coverage.outputs[name];
    total.elements += stats.elements;
    total.unconstrained += stats.unconstrained;
    total.discerning += stats.discerning;
    total.pinned += stats.pinned;
  }
}

}  // namespace

Examiner::Examiner(const std::filesystem::path& target_file, Setup setup)
    : setup_(std::move(setup)),
      target_(open_target(read_target_file(target_file), setup_.device)),
      contract_(contract_of(domain(), setup_)),
      oracle_(domain().graph, contract_),
      generator_(domain(), [this](const Case& test) { return refuse_shapes(test); }) {
  // A spec whose shapes agree only by chance must be an error, and not first a finding.
  Random random(0);
  std::vector<uint64_t> words(generator_.length());
  for (int trial = 0; trial < 200; ++trial) {
    std::ranges::generate(words, [&] { return random.next(); });
    Choices choices(words);
    static_cast<void>(generator_.draw_shapes(choices));
  }
}

std::optional<std::string> Examiner::refuse_shapes(const Case& test) const {
  auto reason = domain().refuse_shapes(test);
  return reason ? reason : target_->refuse(test);
}

std::optional<std::string> Examiner::refuse(const Case& test) const {
  auto reason = refuse_shapes(test);
  return reason ? reason : domain().refuse_values(test);
}

bool Examiner::always_needs_mpfr() const {
  return setup_.mpfr_only || std::ranges::any_of(domain().tensors, [](const TensorSpec& spec) {
           return spec.assigned && spec.dtype == DType::f64;
         });
}

std::optional<Defect> Examiner::examine(const Case& test, int patience, bool sure,
                                        Coverage* coverage) {
  Outcome outcome = target_->run(test, patience);
  if (outcome.defect) {
    if (coverage && (sure || outcome.defect->kind != kinds::kHang)) record(*coverage, test);
    return std::move(outcome.defect);
  }
  Judgement judgement =
      oracle_.judge(test, outcome.outputs, setup_.mpfr_only ? Rigor::mpfr : Rigor::screen);
  if (sure && judgement.miss && !setup_.mpfr_only)
    judgement = oracle_.judge(test, outcome.outputs, Rigor::mpfr);
  if (coverage) {
    record(*coverage, test);
    record(*coverage, judgement);
  }
  if (!judgement.miss) return std::nullopt;
  const Miss& miss = *judgement.miss;
  Defect defect = describe(outcome.outputs, miss);
  if (sure) defect.hint = oracle_.advise(test, outcome.outputs, miss);
  defect.site = target_->writer_of(miss.output, miss.position);
  return defect;
}

std::optional<Defect> Examiner::screen(const Case& test, Coverage* coverage) {
  return examine(test, patience_, false, coverage);
}

std::optional<Defect> Examiner::confirm(const Case& test, Coverage* coverage) {
  return examine(test, patience_ * kConfirmingPatience, true, coverage);
}

bool Examiner::wait_longer() {
  patience_ = std::min(patience_ * 4, kMaxPatience);
  return patience_ < kMaxPatience;
}

Finding Examiner::finding(Defect defect, Case test, Dims found_at) const {
  return {.defect = std::move(defect),
          .test = std::move(test),
          .found_at = std::move(found_at),
          .target_name = target_->file().name,
          .target_file = target_->file().path,
          .contract = setup_.contract,
          .device = target_->device().name};
}

TargetResult Examiner::blank_result() const {
  return {.name = target_->file().name,
          .contract = std::string(contract_.name),
          .device = target_->device(),
          .doubts = target_->doubts()};
}

}  // namespace kerncheck
