#include "fuzz/search.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/codec.hpp"
#include "core/error.hpp"
#include "fuzz/adoption.hpp"
#include "fuzz/triage.hpp"

namespace kerncheck {
namespace {

using namespace std::chrono_literals;

// Small cases come first, since their findings shrink soonest.
constexpr int64_t kCasesBeforeLargest = 100;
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
    is_free_ = true;
    for (const Finding& finding : plan_.earlier) run_earlier(finding);
    if (!plan_.corpora.empty()) run_corpora();
    is_free_ = false;
  });
}

Feedback& Search::feedback() {
  if (!std::exchange(is_guided_, true)) examiner_.target().guide(feedback_);
  return feedback_;
}

void Search::run_earlier(const Finding& finding) {
  const std::string signature = finding.defect.signature();
  if (!plan_.takes_saved(signature)) return;
  Case test;
  std::optional<std::string> refusal;
  try {
    test = adopted(examiner_.domain(), finding.test);
    refusal = examiner_.refuse(test);
  } catch (const InputError& error) {
    refusal = error.what();
  }
  if (refusal)
    return report_(kNote, fmt::format("the saved case of {} was skipped: {}", signature, *refusal));
  // A case that broke a limit is cleared only under a limit as strict.
  const Limits &then = finding.limits, &now = examiner_.target().file().limits;
  const auto is_looser = [&](const char* kind, std::optional<double> Limits::* limit) {
    return finding.defect.kind == kind &&
           (now.*limit).value_or(HUGE_VAL) > (then.*limit).value_or(HUGE_VAL);
  };
  coverage_.note_saved(signature, examine(test) == Result::passed &&
                                      !is_looser(kinds::kHang, &Limits::seconds) &&
                                      !is_looser(kinds::kOutOfMemory, &Limits::bytes));
}

// The smallest go first, so that what is left holds the cheapest way to each feature.
void Search::run_corpora() {
  const bool is_suite = plan_.engine == Engine::suite;
  std::vector<std::tuple<double, Words, size_t, std::filesystem::path>> entries;
  for (size_t source = 0; source < plan_.corpora.size(); ++source) {
    for (CorpusEntry& entry : read_corpus(plan_.corpora[source])) {
      if (is_suite && !plan_.takes_saved(entry.file.filename())) continue;
      Choices choices(entry.words);
      const double work = examiner_.domain().work(examiner_.generator().draw_shapes(choices));
      entries.emplace_back(work, std::move(entry.words), source, entry.file);
    }
  }
  std::ranges::sort(entries);
  for (const auto& [work, words, source, file] : entries) {
    Choices choices(words);
    const Case test = examiner_.generator().draw(choices);
    if (!is_suite) std::ranges::fill(feedback().counters, 0);
    const Result result = examine(test);
    if (is_suite) continue;
    // A case that failed, or ran on a GPU, has not shown all that it can reach.
    const bool is_needless = result == Result::passed && !features_.add(test, feedback_) &&
                             examiner_.target().device().name != "gpu";
    std::error_code ignored;
    if (is_needless && source == 0) std::filesystem::remove(file, ignored);
    if (!is_needless && source > 0) store(words);
    if (!is_needless) stored_.push_back(words);
  }
  if (!is_suite) feedback();
}

void Search::store(const Words& words) {
  try {
    add_to_corpus(plan_.corpora[0], words);
  } catch (const InputError& error) {
    doubt(error.what());
  }
}

bool Search::offer(const Words& words, bool urgent, const Simplify& simplify) {
  bool ran = false;
  guarded([&] {
    if (attempts_ >= kCasesBeforeLargest && !std::exchange(ran_largest_, true)) {
      // Chance and the throttle might take long to allow these.
      for (Words largest : examiner_.generator().largest_sizes()) {
        if (!plan_.regimes.empty()) {
          largest.resize(examiner_.generator().shape_words());
          largest.push_back(plan_.regimes[0]);
        }
        try_choices(largest, true, {});
      }
    }
    ran = try_choices(words, urgent, simplify);
  });
  return ran;
}

bool Search::try_choices(const Words& words, bool urgent, const Simplify& simplify) {
  Choices choices(words);
  Case test = examiner_.generator().draw_shapes(choices);
  const double work = examiner_.domain().work(test);
  urgent = urgent && work <= examiner_.most_urgent_work();
  const bool is_new = !examiner_.is_compiled(test);
  if (!urgent && ((is_new && !may_compile()) || !throttle_.admits(work))) return false;
  if (is_new) {
    compiled_at_ = attempts_;
    put_off_ = 0;
  }

  examiner_.generator().draw_contents(test, choices);
  std::ranges::fill(feedback_.counters, 0);
  if (examine(test, simplify) == Result::passed && !plan_.corpora.empty() &&
      features_.add(test, feedback_))
    store(choices.words());
  return true;
}

// A compile costs as much as many cases, and there may be thousands of specialisations. So each new
// one waits longer than the last, unless hardly any case fits those at hand.
bool Search::may_compile() {
  const int64_t pace = examiner_.target().file().python ? kPythonPace : kKernelPace;
  return attempts_ - compiled_at_ >= pace * examiner_.specialisations() || ++put_off_ > kMaxPutOff;
}

Search::Result Search::examine(const Case& test, const Simplify& simplify, Cell* cell) {
  const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  if (interrupted() || (!is_free_ && plan_.runs && attempts_ >= *plan_.runs) ||
      (plan_.seconds && elapsed >= *plan_.seconds)) {
    conclude();
  }
  attempts_ += is_free_ ? 0 : 1;
  Result result = Result::unjudged;
  const Cell before = cell ? *cell : Cell{};
  const auto screen = [&] {
    std::optional<Defect> defect = examiner_.screen(test, &coverage_);
    if (cell) examiner_.grade(test, defect, *cell = before);
    return defect;
  };
  try {
    std::optional<Defect> defect = screen();
    // A case that was only slow is run again, with the longer time that it has earned.
    while (defect && !signatures_.contains(defect->signature())) {
      if (investigate(examiner_.finding(*defect, test, test.dims), simplify)) break;
      defect = screen();
    }
    result = defect ? Result::failed : Result::passed;
    unsupported_in_a_row_ = 0;
    hangs_in_a_row_ = defect && defect->kind == kinds::kHang ? hangs_in_a_row_ + 1 : 0;
    if (hangs_in_a_row_ == kMaxHangsInARow) {
      report_(kNote, fmt::format("the search ended after {} hangs in a row", kMaxHangsInARow));
      conclude();
    }
  } catch (const Unsupported& reason) {
    doubt(reason.what());
    if (cell) *cell = before;
    if (cell && cell->meets.empty()) cell->skipped = reason.what();
    if (++unsupported_in_a_row_ == kMaxUnsupportedInARow) conclude();
  }
  if (Clock::now() - reported_ > 100ms) report_progress();
  return result;
}

void Search::doubt(const std::string& reason) {
  if (doubts_.size() < kMaxDoubts && doubts_.insert(reason).second) report_(kDoubt, reason);
}

bool Search::investigate(Finding raw, const Simplify& simplify) {
  const std::string signature = raw.defect.signature();
  const bool is_hang = raw.defect.kind == kinds::kHang;
  report_progress();
  // Sent at once, so that an interrupt loses nothing. A hang is not certain yet.
  if (!is_hang) report_(kSighting, pack(raw));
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
  if (!finding && is_hang && examiner_.wait_longer()) return false;
  // A busy or a full machine can cause these, so once is not enough.
  if (!finding && (is_hang || raw.defect.kind == kinds::kOutOfMemory ||
                   raw.defect.summary.find("with signal 9 ") != std::string::npos)) {
    report_(kWithdrawn, signature);
    throw Unsupported("a case with {} showed {} once, but not when it was checked again: {}",
                      describe(raw.found_at), signature, raw.defect.summary);
  }
  const bool flaky = !finding || is_flaky(examiner_, *finding);
  if (!finding) finding = raw;
  finding->intermittent = flaky;
  signatures_.insert(signature);
  if (flaky) {
    finding->defect.hint =
        "the same case is right in other runs, so look for a race, uninitialised memory, or state "
        "that earlier calls leave behind";
  } else if (finding->defect.kind == kinds::kWrongValue) {
    examiner_.find_contract_met(*finding, raw.test);
    auto cause = with_gaps(examiner_, *finding);
    if (cause) cause = triage(examiner_, *cause, interrupted);
    if (cause) finding = std::move(cause);
  }
  const bool ends = plan_.fail_fast && !plan_.is_known(*finding);
  keep(std::move(*finding));
  if (is_hang) ++coverage_.cases;
  if (ends) conclude();
  return true;
}

void Search::keep(Finding finding) {
  signatures_.insert(finding.defect.signature());
  auto kept = std::ranges::find_if(
      findings_, [&](const Finding& known) { return same_cause(known, finding); });
  if (kept == findings_.end()) {
    kept = findings_.insert(kept, std::move(finding));
  } else {
    absorb(*kept, std::move(finding));
  }
  report_(kFinding, pack(*kept));
  for (const std::string& symptom : kept->also_seen_as) report_(kWithdrawn, symptom);
}

void Search::report_progress() {
  if (Clock::now() - lines_added_ > 2s) {
    examiner_.target().add_lines(coverage_.lines);
    lines_added_ = Clock::now();
  }
  report_(kProgress, pack(coverage_));
  reported_ = Clock::now();
}

void Search::conclude() {
  examiner_.target().add_lines(coverage_.lines);
  report_progress();
  report_(kDone, "");
  std::terminate();
}

}  // namespace kerncheck
