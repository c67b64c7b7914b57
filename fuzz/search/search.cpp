#include "fuzz/search/search.hpp"

#include <algorithm>
#include <cmath>

#include "core/results/codec.hpp"
#include "fuzz/search/dedup.hpp"
#include "fuzz/search/interrupt.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxDoubts = 5;
constexpr auto kProgressInterval = 100ms;
// How long the case in hand may go on after the time has run out.
constexpr auto kOvertime = 2s;
// The clock cannot count much further ahead.
constexpr double kLongestSeconds = 1e9;
// Gathering a target's source lines costs too much to do with every report.
constexpr auto kTargetCoverageInterval = 2s;

// A case that broke a limit on time or memory shows nothing by passing under a looser limit.
bool has_looser_limit(const Finding& earlier, const Limits& now) {
  const auto is_looser = [&](const char* kind, std::optional<double> Limits::* limit) {
    return earlier.defect.kind == kind &&
           (now.*limit).value_or(HUGE_VAL) > (earlier.limits.*limit).value_or(HUGE_VAL);
  };
  return is_looser(kinds::kHang, &Limits::seconds) ||
         is_looser(kinds::kOutOfMemory, &Limits::bytes);
}

}  // namespace

TargetResult starting_result(const CaseRunner& runner, const SearchPlan& plan) {
  TargetResult result = runner.blank_result();
  if (result.engine.empty()) result.engine = plan.engine->name;
  return result;
}

Search::Search(CaseRunner& runner, const SearchPlan& plan, const SearchListener& listener)
    : runner_(runner),
      plan_(plan),
      listener_(listener),
      result_(starting_result(runner, plan)),
      most_doubts_(result_.doubts.size() + kMaxDoubts) {}

TargetResult Search::run() {
  try {
    guarded([&] {
      for (const Case& test : plan_.saved_cases) run_case(test);
      is_free_ = true;
      for (const Finding& finding : plan_.earlier) rerun(finding);
      if (!plan_.corpora.empty()) run_corpora();
      is_free_ = false;
      explore();
    });
    end();
  } catch (const Ended&) {
    return std::move(result_);
  }
}

void Search::rerun(const Finding& earlier) {
  const std::string signature = earlier.defect.signature();
  if (!plan_.takes_saved(signature)) return;
  Case test;
  std::optional<std::string> refusal;
  try {
    test = runner_.adapt(earlier.test);
    refusal = runner_.refuse(test);
  } catch (const InputError& error) {
    refusal = error.what();
  } catch (const Unsupported& reason) {
    refusal = reason.what();
  }
  if (refusal) {
    result_.add_note(fmt::format("the saved case of {} was skipped: {}", signature, *refusal));
    return;
  }
  is_rerunning_known_ = plan_.is_known(earlier);
  const bool passed = run_case(test) == CaseResult::passed;
  is_rerunning_known_ = false;
  result_.coverage.note_saved(signature, case_key(earlier),
                              passed && !has_looser_limit(earlier, runner_.options().limits));
}

double Search::seconds() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

std::optional<Search::Clock::time_point> Search::last_moment() const {
  if (!plan_.seconds || *plan_.seconds > kLongestSeconds) return std::nullopt;
  return start_ + std::chrono::duration_cast<Clock::duration>(
                      std::chrono::duration<double>(*plan_.seconds + excused_seconds_) + kOvertime);
}

bool Search::is_over() {
  if (Clock::now() - reported_ > kProgressInterval) report_progress();
  return interrupted() || has_failed_fast_ || (!is_free_ && plan_.runs && cases_ >= *plan_.runs) ||
         (plan_.seconds && seconds() >= *plan_.seconds + excused_seconds_);
}

bool Search::has_seen(const std::string& signature) const {
  return signatures_.contains(signature);
}

void Search::report_sighting(const Finding& raw) {
  listener_.on_sighting(raw);
  put_finding(result_.findings, raw);
}

void Search::withdraw(const std::string& signature) {
  if (const auto finding = take_finding(result_.findings, signature))
    listener_.on_withdrawn(*finding);
}

void Search::keep(Finding finding) {
  has_failed_fast_ |= plan_.fail_fast && !plan_.is_known(finding);
  mark_seen(finding.defect.signature());
  auto kept = std::ranges::find_if(
      confirmed_, [&](const Finding& known) { return same_cause(known, finding); });
  if (kept == confirmed_.end()) {
    kept = confirmed_.insert(kept, std::move(finding));
  } else {
    absorb(*kept, std::move(finding));
  }
  listener_.on_finding(*kept);
  put_finding(result_.findings, *kept);
  for (const std::string& symptom : kept->also_seen_as) withdraw(symptom);
}

void Search::add_doubt(const std::string& reason) {
  const size_t before = result_.doubts.size();
  if (before < most_doubts_) result_.add_doubt(reason);
  // A search that is killed and resumed must not forget why it cannot pass.
  if (result_.doubts.size() > before) report_progress();
}

void Search::report_progress() {
  if (Clock::now() - target_asked_ > kTargetCoverageInterval) {
    runner_.add_target_coverage(result_);
    target_asked_ = Clock::now();
  }
  result_.seconds = seconds();
  listener_.on_progress(result_);
  reported_ = Clock::now();
}

void Search::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    listener_.on_end(&error);
    throw;
  } catch (const Unsupported& reason) {
    add_doubt(reason.what());
    end();
  }
}

void Search::end() {
  before_end();
  runner_.add_target_coverage(result_);
  report_progress();
  listener_.on_end(nullptr);
  throw Ended{};
}

}  // namespace kerncheck
