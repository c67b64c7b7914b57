#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/domain/case.hpp"
#include "core/numeric/statistics.hpp"
#include "core/results/power.hpp"

namespace kerncheck {

/// Counts, over many cases, of how tightly one output was checked and how far it lay from the exact
/// result. They show when a pass meant nothing.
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

/// The smallest and the largest value that one dimension had in the cases that ran.
struct DimRange {
  int64_t low = 0;
  int64_t high = 0;
};

/// One cell of the report's table of ops by quantization tags: how often the tag survived the op,
/// and what was to blame when it did not.
struct TagCell {
  int64_t kept = 0, unspecified = 0;
  std::set<std::string> lost, untrue;  ///< The primitives at fault.
  std::set<int64_t> untried;  ///< The numbers of the op's systematic graphs that have not run.

  /// "untrue", "lost", "kept", "unspecified" or "not tried", whichever comes first. While some of
  /// the op's systematic graphs have not run, "kept so far" stands in place of "kept".
  [[nodiscard]] const char* verdict() const;
};

/// What a search over graphs checked, and what it could not: ops, their spellings, pairs of ops,
/// and tags.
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
  /// Spellings that were left out since the framework said that it has no kernel for their dtypes:
  /// by "op/spelling", each signature such as "(f16, f16) -> f16".
  std::map<std::string, std::set<std::string>> skipped_spellings;

  void merge(const GraphCoverage& other);
  [[nodiscard]] size_t pair_count() const { return std::max(pairs.size(), counted_pairs); }
  [[nodiscard]] int64_t refused_cases() const;
  [[nodiscard]] int64_t inconclusive_cases() const;
};

/// Counts the cases in which a pipeline did what its backend is known to do (its profile), though
/// running the steps one after another gives another result. These are reported, but are not
/// findings.
struct ProfileDeviation {
  int64_t cases = 0;
  std::string example;      ///< The smallest such case of one run, described.
  double example_work = 0;  ///< What that case cost; see ShapeBinding::work.
};

/// One cell of the conformance matrix: the outcome of the suite's cases for one op, dtype, layout,
/// start and regime. Its name is those five, joined by slashes.
struct SuiteCell {
  int64_t cases = 0;
  /// The strictest contract that all of them kept, or "none". It says nothing if they are skipped.
  std::string meets;
  std::string finding;  ///< The signature of a defect that one of them showed.
  std::string skipped;  ///< Why none of them was run, or could be judged.
};

/// What the giant cases of a search have checked. They count apart from the others, since only a
/// sample of each one's blocks runs.
struct GiantCoverage {
  int64_t cases = 0, blocks = 0;
  int64_t judged = 0;  ///< Elements of outputs.
  Dims largest;
  double largest_bytes = 0;
  std::map<std::string, int64_t>
      left_out;  ///< For each sentence on what was not checked: in how many cases.

  void merge(const GiantCoverage& other);
};

/// By file and number: each line that has code, and whether that ran.
using SourceLines = std::map<std::string, std::map<int, bool>>;

/// What a search has checked so far: how many cases, at which sizes, how tightly, and which source
/// lines ran. That of several shards can be merged.
struct Coverage {
  int64_t cases = 0;
  int64_t failed = 0;  ///< The cases that showed a defect.
  std::map<std::string, DimRange> dims;
  std::map<std::string, OutputStats> outputs;
  /// In an audit: the reference against the exact results, and the candidate against the reference.
  std::map<std::string, OutputStats> reference;
  std::map<std::string, UlpStats> parity;
  std::set<std::string> notes;
  std::map<std::string, ProfileDeviation> deviations;  ///< By profile.
  int64_t specialisations = 0;  ///< For a target that is compiled anew for some cases.
  std::map<std::string, SuiteCell> suite;
  SourceLines lines;
  /// By signature: whether the saved cases of that finding have all passed.
  std::map<std::string, bool> cleared;
  /// The same for each saved case that was run, by its `case_key`.
  std::map<std::string, bool> replayed;
  std::map<std::string, Power> power;  ///< By output.
  Dims largest;                        ///< Of the case whose dimensions had the largest product.
  GiantCoverage giant;

  void merge(const Coverage& other);
  /// Keeps `sizes` as `largest` if they are larger.
  void note_sizes(const Dims& sizes);
  void note_saved(const std::string& signature, const std::string& key, bool passed);
};

}  // namespace kerncheck
