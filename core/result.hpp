#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "core/statistics.hpp"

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

struct OutputStats {
  int64_t elements = 0;
  int64_t unconstrained = 0;  ///< Any value would have passed.
  int64_t discerning = 0;     ///< A zero would have failed.
  int64_t pinned = 0;         ///< Only one value would have passed.

  std::string route;  ///< "interval", "copy", "integer", "index", "quantized" or "scale"
  Histogram widths;   ///< Of the intervals, over the elements that were measured.
  std::map<std::string, UlpStats> regimes;

  void merge(const OutputStats& other);
  /// Over all regimes.
  [[nodiscard]] UlpStats ulp() const;
  /// Whether zeros would have passed, other than by being the only right answer.
  [[nodiscard]] bool is_vacuous() const {
    return discerning == 0 && (elements == 0 || pinned < elements);
  }
};

struct DimReach {
  int64_t low = 0;
  int64_t high = 0;
};

/// What became of one tag across one op.
struct TagCell {
  int64_t kept = 0, unspecified = 0;
  std::set<std::string> lost, untrue;  ///< The primitives at fault.

  /// "untrue", "lost", "kept", "unspecified" or "not tried", whichever comes first.
  [[nodiscard]] const char* verdict() const;
};

/// What a search over graphs covered.
struct GraphCoverage {
  int64_t graphs = 0;
  int64_t stepwise = 0;  ///< Cases whose intervals were too wide, and were judged again by step.
  std::map<std::string, int64_t> refused, inconclusive;  ///< Cases, by the reason.
  std::map<std::string, int64_t> ops;                    ///< How often each was checked.
  std::set<std::string> spellings, pairs;                ///< Those that were checked.
  int64_t known_spellings = 0;
  std::vector<std::string> tags;
  std::map<std::string, std::map<std::string, TagCell>> table;  ///< By op, and then by tag.

  [[nodiscard]] int64_t refused_cases() const;
  [[nodiscard]] int64_t inconclusive_cases() const;
};

/// Cases that keep a backend's profile, and differ from the sequential model.
struct Deviation {
  int64_t cases = 0;
  std::string example;  ///< The smallest.
  double example_work = 0;
};

/// What a search covered.
struct Coverage {
  int64_t cases = 0;
  std::map<std::string, DimReach> dims;
  std::map<std::string, OutputStats> outputs;
  /// In an audit: the reference against the exact results, and the candidate against the reference.
  std::map<std::string, OutputStats> reference;
  std::map<std::string, UlpStats> parity;
  std::set<std::string> notes;
  std::map<std::string, Deviation> deviations;  ///< By profile.
  int64_t specialisations = 0;  ///< For a target that is compiled anew for some cases.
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

  [[nodiscard]] Verdict verdict() const;
  /// Over all outputs; nothing if no floating-point element was measured.
  [[nodiscard]] std::optional<double> max_ulp() const;
};

struct RunResult {
  std::optional<uint64_t> seed;
  std::vector<TargetResult> targets;

  [[nodiscard]] Verdict verdict() const;
};

}  // namespace kerncheck
