#include "fuzz/examiner.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "fuzz/throttle.hpp"
#include "oracle/grade.hpp"

namespace kerncheck {
namespace {

constexpr int kConfirmingPatience = 16;
constexpr int kMaxPatience = 1 << 16;
// What finding the contract that a kernel meets may cost.
constexpr size_t kContractCases = 300;
constexpr double kContractWork = 1e6;

TargetFile limited(TargetFile file, const Limits& limits) {
  file.limits = limits;
  return file;
}

void record(Coverage& coverage, const Case& test, bool failed) {
  ++coverage.cases;
  coverage.failed += failed ? 1 : 0;
  for (const auto& [name, value] : test.dims) {
    DimReach& reach = coverage.dims.try_emplace(name, DimReach{value, value}).first->second;
    reach = {std::min(reach.low, value), std::max(reach.high, value)};
  }
}

}  // namespace

Examiner::Examiner(const std::filesystem::path& target_file, Setup setup)
    : Examiner(read_target_file(target_file), std::move(setup)) {}

Examiner::Examiner(TargetFile file, Setup setup)
    : setup_(std::move(setup)),
      assessor_(file, setup_),
      target_(
          open_target(limited(std::move(file), setup_.limits), setup_.device, setup_.interpreter)),
      generator_(domain(), [this](const Case& test) { return refuse_shapes(test); }),
      blank_{
          .name = target_->file().name, .device = target_->device(), .doubts = target_->doubts()} {
  // A spec whose shapes agree only by chance must be an error, and not first a finding.
  Random random(0);
  const size_t length = generator_.shape_words();
  for (int trial = 0; trial < (domain().tracer ? 10 : 200); ++trial) {
    Choices choices(random.words(length));
    static_cast<void>(generator_.draw_shapes(choices));
  }
  Choices zeros({});
  assessor_.introduce(generator_.draw(zeros), blank_);
  for (const DimSpec& dim : domain().dims)
    blank_.tops[dim.name] = std::numeric_limits<int64_t>::max();
  blank_.tops = domain().nearest_dims(blank_.tops);
  blank_.fingerprint = target_->fingerprint();
  blank_.versions = target_->versions();
  blank_.versions["mpfr"] = mpfr_version_text();
  if (setup_.limits.bytes && !target_->file().python && !target_->file().native)
    blank_.notes.emplace_back(
        "--case-memory is for C and Python functions; a GPU kernel cannot allocate");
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

bool Examiner::is_compiled(const Case& test) const {
  const std::string own = target_->specialisation(test);
  return own.empty() || specialisations_.contains(own);
}

std::optional<Defect> Examiner::examine(const Case& test, int patience, bool sure,
                                        Coverage* coverage) {
  if (!is_compiled(test)) specialisations_.insert(target_->specialisation(test));
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome = target_->run(test, patience);
  in_target_ += std::chrono::steady_clock::now() - start;
  latest_ = outcome.defect ? Outputs{} : std::move(outcome.outputs);
  if (coverage) {
    coverage->specialisations = specialisations();
    coverage->notes.insert(outcome.notes.begin(), outcome.notes.end());
  }

  if (outcome.defect) {
    if (outcome.defect->kind == kinds::kCrash && target_->file().python)
      assessor_.require_valid(test);
    if (coverage && (sure || outcome.defect->kind != kinds::kHang)) record(*coverage, test, true);
    if (!outcome.hint.empty()) outcome.defect->hint = outcome.hint;
    return std::move(outcome.defect);
  }
  std::optional<Defect> defect = assessor_.assess(test, latest_, sure, coverage);
  // These outputs may never come again, so a search's first of a kind is made sure of now.
  if (defect && coverage && !sure && !upheld_.contains(defect->signature())) {
    defect = assessor_.assess(test, latest_, true, nullptr);
    if (defect) upheld_.insert(defect->signature());
  }
  if (coverage) record(*coverage, test, defect.has_value());
  if (defect && defect->kind == kinds::kWrongValue) {
    defect->site = target_->writer_of(defect->tensor, assessor_.latest_miss()->position);
    const bool is_unstored =
        !target_->file().python && defect->site.line > 0 && defect->site.thread.empty();
    if (is_unstored && defect->hint.empty())
      defect->hint = "no thread stored this element, so the line is only that of a nearby store";
    if (!outcome.hint.empty()) defect->hint = outcome.hint;
  }
  return defect;
}

std::optional<Defect> Examiner::screen(const Case& test, Coverage* coverage) {
  return examine(test, patience_, false, coverage);
}

std::optional<Defect> Examiner::confirm(const Case& test, Coverage* coverage) {
  const bool has_own_limit = setup_.limits.seconds && !target_->is_simulated();
  return examine(test, (has_own_limit ? kMaxPatience : patience_) * kConfirmingPatience, true,
                 coverage);
}

void Examiner::grade(const Case& test, const std::optional<Defect>& defect, Cell& cell) {
  enter_case(cell, defect, [&](const Contract& contract) {
    if (latest_.empty()) return Keeping::no;
    // The rerun of a reference in float64 is too rough to show a correct rounding.
    if (!contract.rounds && blank_.oracle == "float64" && &contract < &assessor_.contract())
      return Keeping::no;
    return assessor_.keeps(test, latest_, contract);
  });
}

bool Examiner::wait_longer() {
  patience_ = std::min(patience_ * 4, kMaxPatience);
  return patience_ < kMaxPatience;
}

void Examiner::find_contract_met(Finding& finding, const Case& unshrunk) {
  if (finding.defect.kind != kinds::kWrongValue) return;
  std::vector<const Contract*> kept;
  for (const Contract& looser : all_contracts()) {
    if (&looser > &assessor_.contract()) kept.push_back(&looser);
  }
  const auto try_case = [&](const Case& test) {
    const Outcome outcome = target_->run(test, patience_);
    // Another kind of defect is a finding of its own, and may be slow to come.
    if (outcome.defect && outcome.defect->kind != kinds::kWrongValue) return false;
    std::erase_if(kept, [&](const Contract* contract) {
      return outcome.defect || assessor_.keeps(test, outcome.outputs, *contract) == Keeping::no;
    });
    return true;
  };
  bool goes_on = try_case(finding.test) && try_case(unshrunk);
  RegimeCycle cycle(generator_, {}, 0);
  Throttle throttle(domain().work(domain().skeleton({})));
  double spent = 0;
  for (size_t turn = 0;
       goes_on && !kept.empty() && turn < kContractCases && spent < kContractWork;) {
    Choices choices(cycle.words(turn));
    Case test = generator_.draw_shapes(choices);
    const double work = domain().work(test);
    if (!throttle.admits(work)) continue;
    ++turn;
    // Other values on the finding's own sizes need no compiling.
    if (!is_compiled(test)) test = turn % 2 == 0 ? finding.test : unshrunk;

    generator_.draw_contents(test, choices);
    goes_on = try_case(test);
    spent += work;
  }
  finding.meets = kept.empty() ? "none" : kept[0]->name;
  if (kept.empty()) return;
  finding.defect.hint = fmt::format("if that is meant, declare contract = \"{}\", which allows {}",
                                    kept[0]->name, kept[0]->allows);
}

Finding Examiner::finding(Defect defect, Case test, Dims found_at) const {
  return {.defect = std::move(defect),
          .test = std::move(test),
          .found_at = std::move(found_at),
          .target_name = target_->file().name,
          .target_file = target_->file().path,
          .contract = setup_.contract,
          .device = target_->device().name,
          .limits = setup_.limits};
}

}  // namespace kerncheck
