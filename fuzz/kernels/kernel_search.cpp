#include "fuzz/kernels/kernel_search.hpp"

#include <algorithm>
#include <csignal>
#include <limits>
#include <tuple>
#include <utility>

#include "fuzz/kernels/triage.hpp"
#include "fuzz/search/interrupt.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

// Small cases come first, since their findings shrink soonest.
constexpr int64_t kCasesBeforeLargest = 100;
constexpr int64_t kCasesBeforeSweep = 12;
constexpr int kMaxUnsupportedInARow = 200;
// Each takes its whole time limit, and is already a finding.
constexpr int kMaxHangsInARow = 10;
// Cases go in batches once the first have shown the function's pace, and most of its faults.
constexpr int64_t kCasesBeforeBatches = 200;
constexpr size_t kBatchCases = 32;
constexpr double kMaxBatchedWork = 1 << 13;
constexpr int64_t kMaxPutOff = 10'000;
// The ladder earns this much of the work of each other case, which gives it a third of the whole.
// Even the smallest case costs about as much as kFixedWork elements.
constexpr double kLadderShare = 0.5, kFixedWork = 500;

// The first round of giant cases comes soon. Each later one waits for this many cases, and one more
// for every so many warp instructions that the last one took.
constexpr int64_t kCasesBeforeGiants = 10, kCasesPerGiant = 20, kGiantStepsPerCase = 100;

double least_work(const KernelRunner& runner) {
  Choices zeros({});
  return runner.domain().work(runner.generator().draw_shapes(zeros));
}

// A busy or a full machine can cause these, so seeing one once is not enough.
bool may_be_the_machines_fault(const Defect& defect) {
  return defect.kind == kinds::kHang || defect.kind == kinds::kOutOfMemory ||
         defect.signal == SIGKILL;
}

}  // namespace

KernelSearch::KernelSearch(KernelRunner& runner, const SearchPlan& plan,
                           const SearchListener& listener)
    : Search(runner, plan, listener),
      runner_(runner),
      throttle_(least_work(runner)),
      ladder_(runner.domain(), runner.generator(), plan.regimes, plan.seed),
      ladder_credit_(runner.most_urgent_work() / 2),
      climb_at_(kCasesPerRung - 1),
      giant_at_(std::numeric_limits<int64_t>::max()),
      giant_random_(plan.seed),
      makes_batches_(runner.target().traits().likes_batches && plan.corpora.empty()) {
  if (runner.target().traits().has_variants)
    sweep_.emplace(runner.domain(), runner.generator(),
                   plan.regimes.empty() ? find_regime("normal") : plan.regimes[0], plan.seed);
  if (plan.is_suite() || !allows_giant_cases(runner.domain())) return;
  if (const std::string reason = runner.giants().why_none(); !reason.empty()) {
    result().coverage.giant.left_out["no giant case ran, since " + reason] = 0;
  } else {
    giant_at_ = kCasesBeforeGiants;
  }
}

CoverageFeedback& KernelSearch::feedback() {
  if (!std::exchange(is_guided_, true)) runner_.target().guide(feedback_);
  return feedback_;
}

// The smallest go first, so that what is left holds the cheapest way to each feature.
void KernelSearch::run_corpora() {
  const bool is_suite = plan().is_suite();
  std::vector<std::tuple<double, Words, size_t, std::filesystem::path>> entries;
  for (size_t source = 0; source < plan().corpora.size(); ++source) {
    for (CorpusEntry& entry : read_corpus(plan().corpora[source])) {
      if (is_suite && !plan().takes_saved(entry.file.filename())) continue;
      Choices choices(entry.words);
      const double work = runner_.domain().work(runner_.generator().draw_shapes(choices));
      entries.emplace_back(work, std::move(entry.words), source, entry.file);
    }
  }
  std::ranges::sort(entries);
  for (const auto& [work, words, source, file] : entries) {
    Choices choices(words);
    const Case test = runner_.generator().draw(choices);
    if (!is_suite) std::ranges::fill(feedback().counters, 0);
    const CaseResult outcome = check(test);
    if (is_suite) continue;
    // A case that failed has not shown all that it can reach.
    const bool is_needless = outcome == CaseResult::passed && !features_.add(test, feedback_) &&
                             !runner_.target().traits().hides_coverage;
    std::error_code ignored;
    if (is_needless && source == 0) std::filesystem::remove(file, ignored);
    if (!is_needless && source > 0) store(words);
    if (!is_needless) useful_entries_.push_back(words);
  }
  if (!is_suite) feedback();
}

void KernelSearch::store(const Words& words) {
  try {
    add_to_corpus(plan().corpora[0], words);
  } catch (const InputError& error) {
    add_doubt(error.what());
  }
}

bool KernelSearch::offer(const Words& words, bool urgent, const ChoiceShrinker& shrink_choices) {
  bool ran = false;
  guarded([&] {
    if (drawn_cases() >= kCasesBeforeLargest && !std::exchange(ran_largest_, true)) {
      // Chance and the throttle might take long to allow these.
      for (Words largest : runner_.generator().largest_sizes()) {
        if (!plan().regimes.empty()) {
          largest.resize(runner_.generator().shape_words());
          largest.push_back(plan().regimes[0]);
        }
        try_choices(largest, true, {});
      }
    }
    if (!ladder_.empty() && drawn_cases() >= climb_at_) climb();
    if (drawn_cases() >= giant_at_) try_giant();
    if (drawn_cases() >= kCasesBeforeSweep) sweep_variants();
    const bool rations = runner_.target().traits().is_slow_on_new_sizes;
    const bool repeats = rations && drawn_cases() < new_sizes_at_;
    ran = try_choices(repeats ? with_sizes_run_before(words) : words, urgent, shrink_choices);
    if (!ran || !rations || repeats) return;
    sizes_run_.push_back(words);
    new_sizes_at_ = drawn_cases() + std::ssize(sizes_run_);
  });
  return ran;
}

Words KernelSearch::with_sizes_run_before(Words words) const {
  const Words& earlier =
      sizes_run_[Random(words.empty() ? 0 : words[0]).below(std::ssize(sizes_run_))];
  std::copy_n(earlier.begin(),
              std::min({runner_.generator().shape_words(), earlier.size(), words.size()}),
              words.begin());
  return words;
}

void KernelSearch::climb() {
  climb_at_ = drawn_cases() + kCasesPerRung;
  if (!rung_.empty() && rung_work_ > ladder_credit_) return;
  if (rung_.empty()) rung_ = ladder_.next();
  Choices choices(rung_);
  Case test = runner_.generator().draw_shapes(choices);
  rung_work_ = runner_.domain().work(test);
  if (rung_work_ > ladder_credit_) return;
  rung_.clear();
  if (!runner_.is_compiled(test) && !may_compile()) return;
  ladder_credit_ -= rung_work_;
  run_narrowed(std::move(test), choices, {});
}

void KernelSearch::sweep_variants() {
  const auto turn = sweep_ ? sweep_->next(runner_.target().traits().variants) : std::nullopt;
  if (!turn) return sweep_.reset();
  Choices choices(turn->words);
  Case test = runner_.generator().draw_shapes(choices);
  swept_variant_ = turn->variant;
  run_narrowed(std::move(test), choices, {});
  swept_variant_.reset();
}

void KernelSearch::try_giant() {
  const GiantGenerator& generator = runner_.giants().generator();
  const bool is_first_round = giant_turns_ < generator.turns_in_round();
  giant_at_ = drawn_cases() + (is_first_round ? 1 : kCasesPerGiant);
  Choices choices(giant_random_.words(runner_.generator().shape_words()));
  Dims ordinary = runner_.generator().draw_shapes(choices).dims;
  // A dimension of 0 would keep a tensor empty, however large the others became.
  for (auto& [name, size] : ordinary) size = size == 0 ? 1 : size;
  std::optional<Case> test;
  try {
    test = generator.grow(is_first_round ? generator.usual_sizes() : ordinary, giant_turns_++,
                          giant_random_);
    if (!test || runner_.domain().work(*test) <= kMaxCaseWork) return;
    if (!is_first_round && !runner_.is_compiled(*test) && !may_compile()) return;
    generator.fill(*test);
  } catch (const Unsupported& reason) {
    return leave_out_giant(reason.what());
  }
  if (!runner_.is_compiled(*test)) compiled_at_ = drawn_cases();
  pick_variant(*test);
  check(*test);
  if (!is_first_round)
    giant_at_ += static_cast<int64_t>(runner_.giants().latest_steps()) / kGiantStepsPerCase;
}

void KernelSearch::leave_out_giant(const std::string& reason) {
  ++result().coverage.giant.left_out["overflows went unchecked at some sizes, since " + reason];
}

bool KernelSearch::try_choices(const Words& words, bool urgent,
                               const ChoiceShrinker& shrink_choices) {
  Choices choices(words);
  Case test = runner_.generator().draw_shapes(choices);
  const double work = runner_.domain().work(test);
  urgent = urgent && work <= runner_.most_urgent_work();
  const bool is_new = !runner_.is_compiled(test);
  if (!urgent && ((is_new && !may_compile()) || !throttle_.admits(work))) return false;
  ladder_credit_ += kLadderShare * (work + kFixedWork);
  run_narrowed(std::move(test), choices, shrink_choices);
  return true;
}

void KernelSearch::run_narrowed(Case test, Choices& choices, const ChoiceShrinker& shrink_choices) {
  const Words words = choices.words();
  if (Narrowing::Change* habit = narrowing_.habit(); habit && run_changed(*habit, words)) return;
  if (run_drawn(std::move(test), choices, shrink_choices) != CaseResult::refused) return;
  for (Narrowing::Change* change : narrowing_.suggestions()) {
    if (narrowing_.apply(*change, words) != words && run_changed(*change, words)) return;
  }
  narrowing_.give_up_on_one();
}

// Returns whether the function took the case.
bool KernelSearch::run_changed(Narrowing::Change& change, const Words& words) {
  Choices choices(narrowing_.apply(change, words));
  ++change.tried;
  Case test = runner_.generator().draw_shapes(choices);
  if (run_drawn(std::move(test), choices, {}) == CaseResult::refused) return false;
  ++change.helped;
  return true;
}

// A step is skipped now and then, so that variants do not keep in step with regimes.
void KernelSearch::pick_variant(Case& test) {
  if (swept_variant_) {
    test.variant = *swept_variant_;
  } else if (runner_.target().traits().has_variants) {
    test.variant = variants_ + variants_ / 101;
    ++variants_;
  }
}

void KernelSearch::before_end() {
  narrowing_.conclude(result());
  runner_.target().conclude(result());
}

// `test` has its shapes, and the rest of `choices` give its contents.
Search::CaseResult KernelSearch::run_drawn(Case test, Choices& choices,
                                           const ChoiceShrinker& shrink_choices) {
  if (!runner_.is_compiled(test)) {
    compiled_at_ = drawn_cases();
    put_off_ = 0;
  }

  runner_.generator().draw_contents(test, choices);
  pick_variant(test);
  const bool joins_batch = makes_batches_ && !shrink_choices &&
                           drawn_cases() >= kCasesBeforeBatches &&
                           runner_.domain().work(test) <= kMaxBatchedWork;
  if (joins_batch) {
    batch_.push_back(std::move(test));
    if (batch_.size() == kBatchCases) check_batch();
    return CaseResult::unjudged;
  }
  check_batch();
  std::ranges::fill(feedback_.counters, 0);
  const CaseResult outcome = check(test, shrink_choices);
  if (outcome == CaseResult::passed && !plan().corpora.empty() && features_.add(test, feedback_))
    store(choices.words());
  return outcome;
}

void KernelSearch::check_batch() {
  if (batch_.empty()) return;
  const std::vector<Case> batch = std::exchange(batch_, {});
  runner_.run_ahead(batch);
  for (const Case& test : batch) check(test);
  runner_.run_ahead({});
}

// A compile costs as much as many cases, and there may be thousands of specialisations. So each new
// one waits longer than the last, unless hardly any case fits those at hand.
bool KernelSearch::may_compile() {
  const int64_t wait = runner_.target().traits().cases_per_compile * runner_.specialisations();
  return drawn_cases() - compiled_at_ >= wait || ++put_off_ > kMaxPutOff;
}

Search::CaseResult KernelSearch::check(const Case& test, const ChoiceShrinker& shrink_choices,
                                       SuiteCell* cell) {
  if (is_over()) end();
  if (!test.is_giant) count_case();
  const SuiteCell before = cell ? *cell : SuiteCell{};
  const auto screen = [&] {
    const auto run = [&] { return runner_.screen(test, &result().coverage); };
    // The first call of a GPU function builds its kernels, which may take minutes.
    const bool builds = runner_.target().traits().has_variants && !std::exchange(has_built_, true);
    std::optional<Defect> defect = builds ? run() : in_time(run);
    if (builds) restart_budget();
    if (cell) runner_.grade(test, defect, *cell = before);
    return defect;
  };
  try {
    std::optional<Defect> defect = screen();
    // A case that was only slow is run again, with the longer time that it has earned.
    while (defect && !has_seen(defect->signature())) {
      if (investigate(runner_.finding(*defect, test, test.dims), shrink_choices)) break;
      defect = screen();
    }
    unsupported_in_a_row_ = 0;
    hangs_in_a_row_ = defect && defect->kind == kinds::kHang ? hangs_in_a_row_ + 1 : 0;
    if (hangs_in_a_row_ == kMaxHangsInARow) {
      result().add_note(fmt::format("the search ended after {} hangs in a row", kMaxHangsInARow));
      end();
    }
    return defect ? CaseResult::failed : CaseResult::passed;
  } catch (const Refused& reason) {
    if (test.is_giant) {
      leave_out_giant(fmt::format("the function refused it: {}", reason.what()));
      return CaseResult::refused;
    }
    if (cell) *cell = before;
    if (cell && cell->meets.empty())
      cell->skipped = fmt::format("the function refused it: {}", reason.what());
    if (cell) narrowing_.give_up_on_one();
    variants_ -= variants_ > 0 && !swept_variant_ ? 1 : 0;
    narrowing_.record(reason.what(), test);
    return CaseResult::refused;
  } catch (const Unsupported& reason) {
    if (test.is_giant) {
      leave_out_giant(reason.what());
      return CaseResult::unjudged;
    }
    if (cell) *cell = before;
    if (cell && cell->meets.empty()) cell->skipped = reason.what();
    add_doubt(reason.what());
    if (++unsupported_in_a_row_ == kMaxUnsupportedInARow) end();
    return CaseResult::unjudged;
  }
}

Case KernelSearch::with_simpler_choices(const ChoiceShrinker& shrink_choices, const Finding& raw) {
  const std::string signature = raw.defect.signature();
  const auto case_of = [&](const Words& words) {
    Choices choices(words);
    Case test = runner_.generator().draw(choices);
    test.variant = raw.test.variant;
    return test;
  };
  double effort = kShrinkEffort / 8;
  return case_of(shrink_choices([&](const Words& words) {
    if (effort <= 0 || interrupted()) return false;
    const Case test = case_of(words);
    effort -= 1000 + runner_.domain().work(test);
    return runner_.is_compiled(test) && shows(runner_, test, signature);
  }));
}

bool KernelSearch::investigate(Finding raw, const ChoiceShrinker& shrink_choices) {
  const std::string signature = raw.defect.signature();
  const bool is_hang = raw.defect.kind == kinds::kHang;
  report_progress();
  if (!is_hang) report_sighting(raw);  // A hang is only suspected so far.
  if (shrink_choices && !is_hang && raw.defect.judge != Judge::simulated_rounding)
    raw.test = with_simpler_choices(shrink_choices, raw);
  const bool is_shrunk = is_rerunning_known() && plan().is_known(raw);
  const auto confirm = [&] { return triage(runner_, raw, is_shrunk ? 0 : kShrinkEffort); };
  const std::string suspicion =
      fmt::format("a case with {} may hang, and the run ended before that was confirmed: {}",
                  describe(raw.found_at), raw.defect.summary);
  std::optional<Finding> finding = is_hang ? doubting(suspicion, confirm) : confirm();
  if (!finding && is_hang && runner_.wait_longer()) return false;
  if (!finding && may_be_the_machines_fault(raw.defect)) {
    withdraw(signature);
    throw Unsupported("a case with {} showed {} once, but not when it was checked again: {}",
                      describe(raw.found_at), signature, raw.defect.summary);
  }
  const bool flaky = !finding || is_flaky(runner_, *finding);
  if (!finding) finding = raw;
  finding->intermittent = flaky;
  mark_seen(signature);
  if (flaky) {
    finding->defect.hint =
        "the same case is right in other runs, so look for a race, uninitialised memory, or state "
        "that earlier calls leave behind";
  } else if (finding->defect.kind == kinds::kWrongValue) {
    runner_.find_contract_met(*finding, raw.test);
    auto cause = find_stray_load(runner_, *finding);
    if (cause) cause = triage(runner_, *cause);
    if (cause) finding = std::move(cause);
  }
  keep(std::move(*finding));
  if (is_hang) ++result().coverage.cases;  // Screening does not count a suspected hang.
  if (has_failed_fast()) end();
  return true;
}

}  // namespace kerncheck
