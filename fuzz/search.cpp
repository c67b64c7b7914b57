#include "fuzz/search.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/triage.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

// Small cases come first, since their findings shrink soonest.
constexpr int64_t kCasesBeforeLargest = 100;
constexpr double kMaxUrgentWork = 5e6;
constexpr int kMaxUnsupportedInARow = 200;
// Each takes its whole time limit, and is already a finding.
constexpr int kMaxHangsInARow = 10;
constexpr size_t kMaxDoubts = 5;
// The nth specialisation comes this many times n cases after the one before.
constexpr int64_t kKernelPace = 16;
constexpr int64_t kPythonPace = 1;
constexpr int64_t kMaxPutOff = 10'000;

double least_work(const Examiner& examiner) {
  Choices zeros({});
  return examiner.domain().work(examiner.generator().draw_shapes(zeros));
}

}  // namespace

Search::Search(Examiner& examiner, const Plan& plan, Reporter report)
    : examiner_(examiner),
      plan_(plan),
      report_(std::move(report)),
      throttle_(least_work(examiner)) {}

void Search::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    report_(kBadInput, error.what());
    conclude();
  }
}

void Search::run_saved_cases() {
  guarded([&] {
    for (const Case& test : plan_.saved_cases) examine(test);
  });
}

bool Search::offer(const Words& words, bool urgent, const Simplify& simplify) {
  bool ran = false;
  guarded([&] {
    if (attempts_ >= kCasesBeforeLargest && !std::exchange(ran_largest_, true)) run_largest_sizes();
    ran = try_choices(words, urgent, simplify);
  });
  return ran;
}

bool Search::try_choices(const Words& words, bool urgent, const Simplify& simplify) {
  Choices choices(words);
  Case test = examiner_.generator().draw_shapes(choices);
  const double work = examiner_.domain().work(test);
  urgent = urgent && work <= kMaxUrgentWork / (examiner_.always_needs_mpfr() ? 20 : 1);
  const bool is_new = !examiner_.is_compiled(test);
  if (!urgent && ((is_new && !may_compile()) || !throttle_.admits(work))) return false;
  if (is_new) {
    compiled_at_ = attempts_;
    put_off_ = 0;
  }

  examiner_.generator().draw_contents(test, choices);
  examine(test, simplify);
  return true;
}

// A compile costs as much as many cases, and there may be thousands of specialisations. So each new
// one waits longer than the last, unless hardly any case fits those at hand.
bool Search::may_compile() {
  const int64_t pace = examiner_.target().file().python ? kPythonPace : kKernelPace;
  return attempts_ - compiled_at_ >= pace * examiner_.specialisations() || ++put_off_ > kMaxPutOff;
}

// Each dimension at the top of its range, which chance and the throttle might take long to allow.
void Search::run_largest_sizes() {
  const Domain& domain = examiner_.domain();
  for (size_t i = 0; i < domain.dims.size(); ++i) {
    Dims wanted{{domain.dims[i].name, std::numeric_limits<int64_t>::max()}};
    // An earlier dimension may bound this one.
    for (size_t j = 0; j < i; ++j) {
      Dims raised = wanted;
      raised[domain.dims[j].name] = std::numeric_limits<int64_t>::max();
      const auto top = [&](const Dims& dims) {
        return domain.nearest_dims(dims).at(domain.dims[i].name);
      };
      if (top(raised) > top(wanted)) wanted = raised;
    }
    const Dims dims = domain.nearest_dims(wanted);
    Words words;
    for (const DimSpec& dim : domain.dims)
      words.push_back(static_cast<uint64_t>(dims.at(dim.name)));
    words.push_back(i);
    if (!plan_.regimes.empty()) {
      words.resize(examiner_.generator().shape_words());
      words.push_back(plan_.regimes[0]);
    }
    try_choices(words, true, {});
  }
}

void Search::examine(const Case& test, const Simplify& simplify) {
  const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  if (interrupted() || (plan_.runs && attempts_ >= *plan_.runs) ||
      (plan_.seconds && elapsed >= *plan_.seconds)) {
    conclude();
  }
  ++attempts_;
  try {
    std::optional<Defect> defect = examiner_.screen(test, &coverage_);
    // A case that was only slow is run again, with the longer time that it has earned.
    while (defect && !signatures_.contains(defect->signature())) {
      if (investigate(examiner_.finding(*defect, test, test.dims), simplify)) break;
      defect = examiner_.screen(test, &coverage_);
    }
    unsupported_in_a_row_ = 0;
    hangs_in_a_row_ = defect && defect->kind == kinds::kHang ? hangs_in_a_row_ + 1 : 0;
    if (hangs_in_a_row_ == kMaxHangsInARow) conclude();
  } catch (const Unsupported& reason) {
    if (doubts_.size() < kMaxDoubts && doubts_.insert(reason.what()).second)
      report_(kDoubt, reason.what());
    if (++unsupported_in_a_row_ == kMaxUnsupportedInARow) conclude();
  }
  if (Clock::now() - reported_ > 100ms) report_progress();
}

bool Search::investigate(Finding raw, const Simplify& simplify) {
  const std::string signature = raw.defect.signature();
  const bool is_hang = raw.defect.kind == kinds::kHang;
  report_progress();
  // Sent at once, so that an interrupt loses nothing. A hang is not certain yet.
  if (!is_hang) report_(kFinding, pack(raw));
  if (simplify && !is_hang) {
    const auto case_of = [&](const Words& words) {
      Choices choices(words);
      return examiner_.generator().draw(choices);
    };
    double effort = kShrinkEffort / 8;
    raw.test = case_of(simplify([&](const Words& words) {
      if (effort <= 0 || interrupted()) return false;
      const Case test = case_of(words);
      effort -= 1000 + examiner_.domain().work(test);
      return examiner_.is_compiled(test) && shows(examiner_, test, signature);
    }));
  }
  std::optional<Finding> finding = triage(examiner_, raw, interrupted);
  if (!finding) {
    if (is_hang && examiner_.wait_longer()) return false;
    report_(kWithdrawn, signature);
    throw Unsupported("a case with {} showed {} once, but not when it was checked again: {}",
                      describe(raw.found_at), signature, raw.defect.summary);
  }
  signatures_.insert(signature);
  examiner_.find_contract_met(*finding, raw.test);
  if (finding->defect.kind == kinds::kWrongValue) {
    auto cause = with_gaps(examiner_, *finding);
    if (cause) cause = triage(examiner_, *cause, interrupted);
    if (cause) finding = std::move(cause);
  }
  keep(std::move(*finding));
  if (is_hang) ++coverage_.cases;
  if (plan_.fail_fast) conclude();
  return true;
}

void Search::keep(Finding finding) {
  signatures_.insert(finding.defect.signature());
  auto kept = std::ranges::find_if(
      findings_, [&](const Finding& known) { return same_cause(known, finding); });
  if (kept == findings_.end()) {
    kept = findings_.insert(kept, std::move(finding));
  } else {
    // An access out of bounds says more than what came of it.
    if (finding.defect.kind == kinds::kOutOfBounds) std::swap(*kept, finding);
    std::set symptoms(kept->also_seen_as.begin(), kept->also_seen_as.end());
    symptoms.insert(finding.also_seen_as.begin(), finding.also_seen_as.end());
    symptoms.insert(finding.defect.signature());
    symptoms.erase(kept->defect.signature());
    kept->also_seen_as.assign(symptoms.begin(), symptoms.end());
  }
  report_(kFinding, pack(*kept));
  for (const std::string& symptom : kept->also_seen_as) report_(kWithdrawn, symptom);
}

void Search::report_progress() {
  report_(kProgress, pack(coverage_));
  reported_ = Clock::now();
}

void Search::conclude() {
  report_progress();
  report_(kDone, "");
  std::terminate();
}

}  // namespace kerncheck
