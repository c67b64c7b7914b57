#pragma once

// The graphs that come before the random search on a target with tags. In each, one source of a tag
// feeds one op directly. Together they have every spelling of the op with each kind of value of
// each option, and the source in each place among the operands.

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "core/results/coverage.hpp"
#include "core/results/result.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {

/// Hands out the graphs, and keeps `untried` in the table of tags true. The graphs of one source
/// and one op form a *series*. The series take turns, so that a short run still reaches every op.
class SystematicPass {
 public:
  /// Marks every series as untried.
  SystematicPass(const GraphCapabilities& capabilities, SpellingLookup spellings_for,
                 const Shard& shard, GraphCoverage& coverage);

  /// Nothing once the pass is over. The caller must have run the last graph that it was given.
  std::optional<Case> next();
  /// The last graph was refused, or could not be judged, so its series stays untried.
  void miss() { turns_.back().has_gap = true; }

 private:
  struct Series {
    int64_t number;
    std::string row;  ///< In the table of tags.
    const OpRecipe* recipe;
    std::string source;  ///< An op, or "input" or "weight".
    std::string context;
    Random random;
    std::set<std::pair<std::string, std::string>> covered;  ///< Spellings, each with a trait.
    std::set<std::string> spellings;
    std::deque<Program> waiting;
    bool has_gap = false;
  };

  bool refill(Series& series) const;
  [[nodiscard]] std::optional<std::pair<Program, size_t>> draw(Series& series) const;
  [[nodiscard]] Case hardest_case(const Program& program, Random& random) const;

  const GraphCapabilities& capabilities_;
  GraphCapabilities without_contexts_;
  SpellingLookup spellings_for_;
  GraphCoverage& coverage_;
  std::deque<Series> turns_;
};

}  // namespace kerncheck
