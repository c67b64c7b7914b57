// The search, on a kind of target that only this file knows.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "fuzz/kernels/kernel_runner.hpp"
#include "fuzz/search/campaign.hpp"
#include "fuzz/search/replay.hpp"
#include "targets/kinds.hpp"

namespace kerncheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Says what goes wrong for a size n, if anything does.
using Misbehaviour = std::function<std::optional<Defect>(int64_t n)>;

class CopyTarget : public Target {
 public:
  CopyTarget(TargetFile file, Misbehaviour misbehave)
      : Target(std::move(file)), misbehave_(std::move(misbehave)) {}

  [[nodiscard]] DeviceInfo device() const override { return {"cpu", "a copy"}; }
  [[nodiscard]] TargetTraits traits() const override { return {}; }
  [[nodiscard]] std::optional<std::string> refuse(const Case& /*test*/) const override {
    return std::nullopt;
  }
  Outcome run(const Case& test, int /*patience*/) override {
    return {{{"y", test.tensors.at("x").tensor}}, misbehave_(test.dims.at("n"))};
  }

 private:
  Misbehaviour misbehave_;
};

class CopyCode : public CodeSection {
 public:
  explicit CopyCode(Misbehaviour misbehave) : misbehave_(std::move(misbehave)) {}

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice /*device*/,
      const std::shared_ptr<python::Interpreter>& /*interpreter*/) const override {
    return std::make_unique<CopyTarget>(std::move(file), misbehave_);
  }
  [[nodiscard]] std::filesystem::path source_file() const override { return {}; }

 private:
  Misbehaviour misbehave_;
};

KernelRunner copying(Misbehaviour misbehave) {
  TargetFile file = parse_target_file(R"(spec = "y = x"
[dims]
n = [1, 200]
[tensors]
x = { dtype = "f32", shape = ["n"] }
y = { dtype = "f32", shape = ["n"] })",
                                      "copy.toml");
  file.code = std::make_shared<CopyCode>(std::move(misbehave));
  return {std::move(file), {}};
}

std::optional<Defect> behaves(int64_t /*n*/) { return std::nullopt; }

std::optional<Defect> asserts_above_20(int64_t n) {
  if (n <= 20) return std::nullopt;
  return Defect{kinds::kDeviceAssert, "too long", {"k.cu", 7}};
}

TargetResult search_here(KernelRunner& runner, const SearchPlan& plan,
                         const SearchListener& listener = {}) {
  return runner.make_search(plan, listener)->run();
}

std::vector<std::string> signatures_of(const TargetResult& result) {
  std::vector<std::string> signatures;
  signatures.reserve(result.findings.size());
  for (const Finding& finding : result.findings) signatures.push_back(finding.defect.signature());
  return signatures;
}

TEST(Search, RunsExactlyItsBudgetOfCases) {
  KernelRunner runner = copying(behaves);
  const TargetResult result = run_campaign(runner, {.seed = 1, .runs = 150});
  EXPECT_EQ(result.verdict(), Verdict::pass);
  EXPECT_EQ(result.coverage.cases, 150);
}

TEST(Search, GivesOneShrunkFindingForManyFailuresInThisProcessAndInAChild) {
  const SearchPlan plan{.seed = 1, .runs = 150};
  KernelRunner first = copying(asserts_above_20), second = copying(asserts_above_20);
  const TargetResult here = search_here(first, plan), there = run_campaign(second, plan);
  for (const TargetResult* result : {&here, &there}) {
    ASSERT_THAT(signatures_of(*result), ElementsAre("device-assert:k.cu:7"));
    EXPECT_EQ(result->findings[0].test.dims.at("n"), 21);
    EXPECT_GT(result->coverage.failed, 1);
  }
  EXPECT_EQ(here.coverage.failed, there.coverage.failed);
}

TEST(Search, FailsFastOnlyOnAFindingThatTheBaselineLacks) {
  KernelRunner runner = copying(asserts_above_20);
  SearchPlan plan{.seed = 1, .runs = 150, .fail_fast = true};
  EXPECT_EQ(search_here(runner, plan).coverage.failed, 1);
  plan.is_known = [](const Finding&) { return true; };
  EXPECT_EQ(search_here(runner, plan).coverage.cases, 150);
}

TEST(Search, MergesTwoSymptomsOfOneCauseAndWithdrawsTheLesser) {
  KernelRunner runner = copying([](int64_t n) -> std::optional<Defect> {
    return Defect{n > 20 ? kinds::kOutOfBounds : kinds::kUninitializedRead, "", {"k.cu", 7}};
  });
  std::vector<std::string> withdrawn;
  const TargetResult result = run_campaign(
      runner, {.seed = 1, .runs = 150},
      {.on_withdrawn = [&](const Finding& one) { withdrawn.push_back(one.defect.signature()); }});
  ASSERT_THAT(signatures_of(result), ElementsAre("out-of-bounds:k.cu:7"));
  EXPECT_THAT(result.findings[0].also_seen_as, ElementsAre("uninitialized-read:k.cu:7"));
  EXPECT_THAT(withdrawn, ElementsAre("uninitialized-read:k.cu:7"));
}

TEST(Search, RunsEarlierFindingsOutsideTheBudgetAndSaysWhetherTheyPass) {
  KernelRunner faulty = copying(asserts_above_20), fixed = copying(behaves);
  const Finding finding = search_here(faulty, {.seed = 1, .runs = 150}).findings.at(0);
  const SearchPlan plan{.runs = 0, .earlier = {finding}};
  EXPECT_FALSE(search_here(faulty, plan).coverage.cleared.at("device-assert:k.cu:7"));
  EXPECT_TRUE(search_here(fixed, plan).coverage.cleared.at("device-assert:k.cu:7"));
  EXPECT_EQ(replay(faulty, finding, false).verdict(), Verdict::fail);
  EXPECT_EQ(replay(fixed, finding, false).verdict(), Verdict::pass);
}

// The message is the same both times, so only the signal can tell them apart.
TEST(Search, BlamesTheMachineForOneKillButTheCodeForOneSegfault) {
  const auto after_one = [](int signal) {
    KernelRunner runner =
        copying([signal, calls = 0](int64_t /*n*/) mutable -> std::optional<Defect> {
          if (++calls != 5) return std::nullopt;
          return Defect{.kind = kinds::kCrash, .summary = "it ended", .signal = signal};
        });
    return search_here(runner, {.seed = 1, .runs = 20});
  };
  const TargetResult killed = after_one(SIGKILL), crashed = after_one(SIGSEGV);
  EXPECT_EQ(killed.verdict(), Verdict::inconclusive);
  EXPECT_THAT(killed.doubts, ElementsAre(HasSubstr("once, but not when it was checked again")));
  ASSERT_THAT(signatures_of(crashed), ElementsAre("crash"));
  EXPECT_TRUE(crashed.findings[0].intermittent);
}

TEST(Search, PassesOnAMistakeInTheInputFromInsideLibFuzzer) {
  KernelRunner runner = copying([](int64_t n) -> std::optional<Defect> {
    if (n > 20) throw InputError("grid: division by zero");
    return std::nullopt;
  });
  EXPECT_THROW(run_campaign(runner, {.engine = &kLibFuzzerEngine, .seed = 1, .runs = 500}),
               InputError);
}

}  // namespace
}  // namespace kerncheck
