#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/coverage.hpp"
#include "core/finding.hpp"

namespace kerncheck {

/// In rising order of precedence.
enum class Verdict : uint8_t { pass, inconclusive, fail };

const char* name_of(Verdict verdict);

/// What a target ran on, and so what could be seen.
struct DeviceInfo {
  std::string name;  ///< "cpu" or "gpu"
  std::string description;
  std::vector<std::string> checks;
  std::vector<std::string> not_checked;
};

/// One of several runs that share a job.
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

/// A run that went into a result.
struct Part {
  uint64_t seed = 0;
  Shard shard;

  auto operator<=>(const Part&) const = default;
};

/// An entry of a baseline that a run did not find.
struct Absent {
  std::string signature, reason;
  bool is_fixed = false;  ///< Otherwise the run cannot tell.
};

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

  Dims tops;                ///< The most that each dimension may be.
  std::string fingerprint;  ///< Of the target file and the code that it names.
  std::map<std::string, std::string> versions;
  std::map<std::string, std::map<int, std::string>> source_text;  ///< Around `coverage.lines`.
  std::set<Part> parts;
  std::vector<std::string> only;  ///< The patterns that chose among the suite's cases.
  std::vector<Absent> absent;
  bool is_replay = false;      ///< It ran one saved case, and claims no more.
  bool is_unfinished = false;  ///< It was stopped before its budget ended.
  bool is_merged = false;      ///< It stands for all shards, and so needs them all.

  [[nodiscard]] Verdict verdict() const;
  /// Those that no baseline has.
  [[nodiscard]] int64_t new_findings() const;
  /// The doubts, and those that follow from what was covered.
  [[nodiscard]] std::vector<std::string> reasons() const;
  /// The same for the notes.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::vector<std::string> missing_shards() const;
  void add_doubt(const std::string& doubt);
  void add_note(const std::string& note);
  /// Over all outputs; nothing if no floating-point element was measured.
  [[nodiscard]] std::optional<double> max_ulp() const;
};

struct RunResult {
  std::optional<uint64_t> seed;
  std::vector<TargetResult> targets;

  [[nodiscard]] Verdict verdict() const;
};

}  // namespace kerncheck
