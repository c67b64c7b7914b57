#include "fuzz/kernels/kernel_runner.hpp"

#include <algorithm>
#include <limits>

#include "core/util/error.hpp"
#include "fuzz/kernels/computed_inputs.hpp"
#include "fuzz/kernels/kernel_search.hpp"
#include "fuzz/kernels/throttle.hpp"
#include "generators/regimes.hpp"
#include "oracle/judge/compliance.hpp"
#include "targets/kinds.hpp"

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

// What must be settled before the reference starts a worker, or anything copies the domain.
TargetFile& prepared(TargetFile& file, const TargetOptions& options) {
  const bool is_python = file.code && file.code->python_function();
  options.interpreter->use_virtual_gpu(is_python || !file.code ? options.virtual_arch()
                                                               : file.code->virtual_arch());
  derive_by_oracle(file.domain);
  return file;
}

void record(Coverage& coverage, const Case& test, bool failed) {
  ++coverage.cases;
  coverage.failed += failed ? 1 : 0;
  coverage.note_sizes(test.dims);
  for (const auto& [name, value] : test.dims) {
    DimRange& reach = coverage.dims.try_emplace(name, DimRange{value, value}).first->second;
    reach = {std::min(reach.low, value), std::max(reach.high, value)};
  }
}

// No barrier helps where two elements are one.
void explain_race_in_expanded(const Case& test, Defect& defect) {
  for (const auto& [name, slice] : test.tensors) {
    if (defect.kind != kinds::kRace || !slice.is_expanded() ||
        defect.summary.find(fmt::format(" meet in {} ", name)) == std::string::npos)
      continue;
    defect.hint =
        name + " has a stride of 0, so its elements share memory; copy it before writing to it";
  }
}

}  // namespace

KernelRunner::KernelRunner(const std::filesystem::path& target_file, TargetOptions options)
    : KernelRunner(read_target_file(target_file), std::move(options)) {}

KernelRunner::KernelRunner(TargetFile file, TargetOptions given)
    : CaseRunner(std::move(given)),
      checker_(prepared(file, options()), options()),
      target_(with_garbage(open_target(limited(std::move(file), options().limits), options().device,
                                       options().interpreter))),
      generator_(domain(), [this](const Case& test) { return refuse_shapes(test); }),
      second_judge_(*target_, checker_, generator_),
      giants_(*target_, checker_, [this](const Case& test) { return refuse_shapes(test); }),
      blank_{
          .name = target_->file().name, .device = target_->device(), .doubts = target_->doubts()} {
  checker_.draw_normal_contents = [this](Case& test, Random& random) {
    Choices choices(generator_.content_words(find_regime("normal"), random));
    generator_.draw_contents(test, choices);
  };
  // A spec whose shapes agree only by chance must be an error, and not first a finding.
  Random random(0);
  const size_t length = generator_.shape_words();
  for (int trial = 0; trial < (domain().tracer ? 10 : 200); ++trial) {
    Choices choices(random.words(length));
    static_cast<void>(generator_.draw_shapes(choices));
  }
  Choices zeros({});
  checker_.introduce(generator_.draw(zeros), blank_);
  for (const DimSpec& dim : domain().dims)
    blank_.tops[dim.name] = std::numeric_limits<int64_t>::max();
  blank_.tops = domain().nearest_dims(blank_.tops);
  blank_.fingerprint = target_->fingerprint(options().interpreter->inputs());
  blank_.versions = target_->file().code->versions();
  blank_.versions["mpfr"] = mpfr_version_text();
  if (options().limits.bytes && !target_->traits().can_allocate)
    blank_.notes.emplace_back(
        "--case-memory is for C and Python functions; a GPU kernel cannot allocate");
}

std::unique_ptr<Search> KernelRunner::make_search(const SearchPlan& plan,
                                                  const SearchListener& listener) {
  return std::make_unique<KernelSearch>(*this, plan, listener);
}

void KernelRunner::add_target_coverage(TargetResult& result) const {
  target_->add_lines(result.coverage.lines);
}

std::optional<std::string> KernelRunner::refuse_shapes(const Case& test) const {
  auto reason = domain().refuse_shapes(test);
  return reason ? reason : target_->refuse(test);
}

std::optional<std::string> KernelRunner::refuse(const Case& test) const {
  auto reason = refuse_shapes(test);
  return reason ? reason : domain().refuse_values(test);
}

bool KernelRunner::always_needs_mpfr() const {
  return options().mpfr_only || std::ranges::any_of(domain().tensors, [](const TensorSpec& spec) {
           return spec.assigned && spec.dtype == DType::f64;
         });
}

bool KernelRunner::is_compiled(const Case& test) const {
  const std::string own = target_->specialisation(test);
  return own.empty() || specialisations_.contains(own);
}

std::optional<Defect> KernelRunner::run_and_judge(const Case& test, int patience, bool sure,
                                                  bool both_judges, Coverage* coverage) {
  if (!is_compiled(test)) specialisations_.insert(target_->specialisation(test));
  if (test.is_giant) return giants_.check(test, coverage ? &coverage->giant : nullptr);
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome = target_->run(test, patience);
  in_target_ += std::chrono::steady_clock::now() - start;
  latest_ = outcome.defect ? Outputs{} : std::move(outcome.outputs);
  if (coverage) {
    if (target_->traits().cases_per_compile > 0) coverage->specialisations = specialisations();
    coverage->notes.insert(outcome.notes.begin(), outcome.notes.end());
  }

  if (outcome.defect) {
    if (outcome.defect->kind == kinds::kCrash && target_->traits().raises_on_invalid_input)
      checker_.require_valid(test);
    if (coverage && (sure || outcome.defect->kind != kinds::kHang)) record(*coverage, test, true);
    if (!outcome.hint.empty()) outcome.defect->hint = outcome.hint;
    explain_race_in_expanded(test, *outcome.defect);
    return std::move(outcome.defect);
  }
  if (sure && !coverage && confirmed_ && confirmed_->outputs == latest_ && confirmed_->test == test)
    return confirmed_->defect;
  std::optional<Defect> defect = judge_latest(test, sure, both_judges, coverage);
  if (!defect) defect = judge_relaunch(test, patience, sure);
  if (defect) defect->host = outcome.host;
  if (coverage && (sure || !defect || defect->kind != kinds::kHang))
    record(*coverage, test, defect.has_value());
  if (!defect || defect->kind != kinds::kWrongValue || defect->is_from_relaunch) return defect;
  const bool is_unstored =
      target_->traits().tracks_stores && defect->site.line > 0 && defect->site.thread.empty();
  if (is_unstored && defect->hint.empty())
    defect->hint = "no thread stored this element, so the line is only that of a nearby store";
  if (!outcome.hint.empty()) defect->hint = outcome.hint;
  if (sure) confirmed_ = {test, latest_, *defect};
  return defect;
}

std::optional<Defect> KernelRunner::judge_relaunch(const Case& test, int patience, bool sure) {
  std::optional<Outcome> again = target_->relaunch(test, patience);
  if (!again || (!again->defect && again->outputs == latest_)) return std::nullopt;
  std::optional<Defect> defect = std::move(again->defect);
  if (!defect) defect = checker_.check(test, again->outputs, sure, nullptr, false);
  if (!defect) return std::nullopt;
  latest_.clear();
  if (defect->kind == kinds::kWrongValue)
    defect->site = target_->writer_of(defect->tensor, defect->position);
  defect->summary = "in a second launch, " + defect->summary;
  defect->hint = again->hint;
  defect->is_from_relaunch = true;
  return defect;
}

std::optional<Defect> KernelRunner::judge_latest(const Case& test, bool sure, bool both_judges,
                                                 Coverage* coverage) {
  std::optional<Defect> defect = checker_.check(test, latest_, sure, coverage, both_judges);
  // These outputs may never come again, so a search's first of a kind is made sure of now.
  if (defect && coverage && !sure && !upheld_.contains(defect->signature())) {
    defect = checker_.check(test, latest_, true, nullptr, both_judges);
    if (defect) upheld_.insert(defect->signature());
  }
  if (defect && defect->kind == kinds::kWrongValue) {
    defect->site = target_->writer_of(defect->tensor, defect->position);
    return defect;
  }
  // A wrong candidate matters more than a lossy reference.
  if (auto statistical =
          both_judges ? second_judge_.check(test, latest_, patience_, coverage) : std::nullopt) {
    if (defect) statistical->also = defect->signature();
    return statistical;
  }
  return defect;
}

std::optional<Defect> KernelRunner::screen_with_both_judges(const Case& test) {
  return run_and_judge(test, patience_, false, suits_second_judge(test), nullptr);
}

std::optional<Defect> KernelRunner::screen(const Case& test, Coverage* coverage) {
  return run_and_judge(test, patience_, false,
                       coverage && !test.is_giant && second_judge_.wants(test), coverage);
}

std::optional<Defect> KernelRunner::confirm(const Case& test, Coverage* coverage) {
  const bool has_own_limit = options().limits.seconds && !target_->traits().is_simulated;
  return run_and_judge(test, (has_own_limit ? kMaxPatience : patience_) * kConfirmingPatience, true,
                       suits_second_judge(test), coverage);
}

void KernelRunner::grade(const Case& test, const std::optional<Defect>& defect, SuiteCell& cell) {
  enter_case(cell, defect, [&](const Contract& contract) {
    if (latest_.empty() || (defect && defect->judge == Judge::simulated_rounding))
      return Compliance::no;
    // The rerun of a reference in float64 is too rough to show a correct rounding.
    if (!contract.rounds && checker_.reruns_reference() && &contract < &checker_.contract())
      return Compliance::no;
    return checker_.keeps(test, latest_, contract);
  });
}

bool KernelRunner::wait_longer() {
  patience_ = std::min(patience_ * 4, kMaxPatience);
  return patience_ < kMaxPatience;
}

void KernelRunner::find_contract_met(Finding& finding, const Case& unshrunk) {
  if (finding.defect.kind != kinds::kWrongValue || finding.defect.is_from_relaunch ||
      finding.test.is_giant)
    return;
  std::vector<const Contract*> kept;
  for (const Contract& looser : all_contracts()) {
    if (&looser > &checker_.contract()) kept.push_back(&looser);
  }
  std::optional<Outputs> wrong;  // What the finding's own case gave.
  const auto try_case = [&](const Case& test) {
    Outcome outcome;
    try {
      outcome = target_->run(test, patience_);
    } catch (const Refused&) {
      return true;
    }
    if (!wrong) wrong = outcome.outputs;
    // Another kind of defect is a finding of its own, and may be slow to come.
    if (outcome.defect && outcome.defect->kind != kinds::kWrongValue) return false;
    std::erase_if(kept, [&](const Contract* contract) {
      return outcome.defect || checker_.keeps(test, outcome.outputs, *contract) == Compliance::no;
    });
    return true;
  };
  bool goes_on = try_case(finding.test) && (unshrunk == finding.test || try_case(unshrunk));
  RegimeCycle cycle(generator_, {}, 0);
  SizeThrottle throttle(domain().work(domain().skeleton({})));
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
    test.variant = finding.test.variant;
    goes_on = try_case(test);
    spent += work;
  }
  finding.meets = kept.empty() ? "none" : "";
  if (kept.empty() || !wrong || !wrong->contains(finding.defect.tensor) ||
      !checker_.explains(*kept[0], finding.defect, finding.test, *wrong))
    return;
  finding.meets = kept[0]->name;
  finding.defect.hint = fmt::format("if that is meant, declare contract = \"{}\", which allows {}",
                                    kept[0]->name, kept[0]->allows);
}

Finding KernelRunner::finding(Defect defect, Case test, Dims found_at) const {
  std::vector<std::string> also;
  if (!defect.also.empty()) also.push_back(defect.also);
  return {.defect = std::move(defect),
          .test = std::move(test),
          .found_at = std::move(found_at),
          .also_seen_as = std::move(also),
          .target_name = target_->file().name,
          .target_file = target_->file().path,
          .contract = options().contract,
          .device = target_->device().name,
          .limits = options().limits};
}

}  // namespace kerncheck
