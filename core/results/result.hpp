#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/results/coverage.hpp"
#include "core/results/finding.hpp"

namespace kerncheck {

struct ModelSummary;

/// The answer for a target or a run. A run takes the highest verdict among its targets.
enum class Verdict : uint8_t { pass, inconclusive, fail };

const char* name_of(Verdict verdict);

/// What a target ran on, with the kinds of defect that can and cannot be seen there. Reports print
/// both lists, so that nobody takes a pass for more than it is.
struct DeviceInfo {
  std::string name;  ///< "cpu" or "gpu"
  std::string description;
  std::vector<std::string> checks;
  std::vector<std::string> not_checked;

  static constexpr const char* kNone = "none";
  /// False where the outputs were made elsewhere, and only judged.
  [[nodiscard]] bool runs_code() const { return name != kNone; }
};

/// One of `count` runs that split a job between them, as in --shard 2/8. Each takes its share of
/// the cases, and a seed of its own.
struct Shard {
  static constexpr int64_t kMaxCount = 100'000;

  int64_t index = 0, count = 1;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] uint64_t own_seed(uint64_t seed) const;
  [[nodiscard]] bool takes(int64_t number) const { return number % count == index; }
  [[nodiscard]] int64_t share_of(int64_t total) const {
    return total / count + (index < total % count ? 1 : 0);
  }

  auto operator<=>(const Shard&) const = default;
};

/// Identifies one run that went into a result. Merging uses it to count a run once, and to tell
/// which shards are missing.
struct ShardRun {
  uint64_t seed = 0;
  Shard shard;

  auto operator<=>(const ShardRun&) const = default;
};

/// A known bug, listed in the baseline, that this run did not find.
struct UnseenBaselineEntry {
  std::string signature, reason;
  bool is_fixed = false;  ///< Otherwise the run cannot tell.
};

/// All that a run learned about one target: its findings, what was covered, and any reason why it
/// cannot be called a pass. Every kind of report is written from this.
struct TargetResult {
  std::string name;
  std::string contract;
  std::string engine;
  DeviceInfo device;
  Coverage coverage;
  double seconds = 0;
  std::vector<Finding> findings;
  std::vector<std::string> doubts;    ///< Each is a reason why this is no pass.
  std::vector<std::string> notes;     ///< What a pass does not cover.
  std::vector<std::string> loosened;  ///< Each way in which more passes than under `standard`.
  std::string oracle = "spec";        ///< Or "traced", or "float64" for a reference that is rerun.
  std::string reference_arrays;       ///< The framework that the reference was given.
  std::optional<GraphCoverage> graphs;
  std::shared_ptr<const ModelSummary> model;  ///< Only from `tags`.

  Dims tops;                ///< The largest value that each dimension may take.
  std::string fingerprint;  ///< Of the target file and the code that it names.
  std::map<std::string, std::string> versions;
  std::map<std::string, std::map<int, std::string>> source_text;  ///< Around `coverage.lines`.
  std::set<ShardRun> parts;
  std::vector<std::string> only;  ///< The patterns that chose among the suite's cases.
  std::vector<UnseenBaselineEntry> absent;
  bool is_replay = false;      ///< It ran one saved case, and claims no more.
  bool is_unfinished = false;  ///< It was stopped before its budget ended.
  bool is_merged = false;      ///< It stands for all shards, and so needs them all.

  [[nodiscard]] Verdict verdict() const;
  /// How many findings the baseline does not have.
  [[nodiscard]] int64_t new_findings() const;
  /// Every reason why this is no pass: `doubts`, and those that follow from what was covered.
  [[nodiscard]] std::vector<std::string> reasons() const;
  /// Every note for the report: `notes`, and those that follow from what was covered.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::vector<std::string> missing_shards() const;
  void add_doubt(const std::string& doubt);
  void add_note(const std::string& note);
  /// Over all outputs; nothing if no floating-point element was measured.
  [[nodiscard]] std::optional<double> max_ulp() const;
};

/// The results of one command, with an entry for each target that it ran.
struct RunResult {
  std::optional<uint64_t> seed;
  std::vector<TargetResult> targets;

  [[nodiscard]] Verdict verdict() const;
};

}  // namespace kerncheck
