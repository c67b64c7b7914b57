#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/statistics.hpp"

namespace kerncheck {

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
  size_t counted_pairs = 0;  ///< From a report that does not name its pairs.
  std::vector<std::string> tags;
  std::map<std::string, std::map<std::string, TagCell>> table;  ///< By op, and then by tag.

  void merge(const GraphCoverage& other);
  [[nodiscard]] size_t pair_count() const { return std::max(pairs.size(), counted_pairs); }
  [[nodiscard]] int64_t refused_cases() const;
  [[nodiscard]] int64_t inconclusive_cases() const;
};

/// Cases that keep a backend's profile, and differ from the sequential model.
struct Deviation {
  int64_t cases = 0;
  std::string example;  ///< The smallest.
  double example_work = 0;
};

/// What became of the suite's cases of one name, which is "op/dtype/layout/start/regime".
struct Cell {
  int64_t cases = 0;
  /// The strictest contract that all of them kept, or "none". It says nothing if they are skipped.
  std::string meets;
  std::string finding;  ///< The signature of a defect that one of them showed.
  std::string skipped;  ///< Why none of them was run, or could be judged.
};

/// By file and number: each line that has code, and whether that ran.
using SourceLines = std::map<std::string, std::map<int, bool>>;

/// What a search covered.
struct Coverage {
  int64_t cases = 0;
  int64_t failed = 0;  ///< The cases that showed a defect.
  std::map<std::string, DimReach> dims;
  std::map<std::string, OutputStats> outputs;
  /// In an audit: the reference against the exact results, and the candidate against the reference.
  std::map<std::string, OutputStats> reference;
  std::map<std::string, UlpStats> parity;
  std::set<std::string> notes;
  std::map<std::string, Deviation> deviations;  ///< By profile.
  int64_t specialisations = 0;  ///< For a target that is compiled anew for some cases.
  std::map<std::string, Cell> suite;
  SourceLines lines;
  /// By signature: whether the saved cases of that finding have all passed.
  std::map<std::string, bool> cleared;

  void merge(const Coverage& other);
  void note_saved(const std::string& signature, bool passed);
};

}  // namespace kerncheck
