#include "core/coverage.hpp"

#include <algorithm>
#include <tuple>

namespace kerncheck {

void OutputStats::merge(const OutputStats& other) {
  elements += other.elements;
  unconstrained += other.unconstrained;
  discerning += other.discerning;
  pinned += other.pinned;
  route = other.route;
  widths.merge(other.widths);
  for (const auto& [regime, stats] : other.regimes) regimes[regime].merge(stats);
}

UlpStats OutputStats::ulp() const {
  UlpStats total;
  for (const auto& [regime, stats] : regimes) total.merge(stats);
  return total;
}

const char* TagCell::verdict() const {
  if (!untrue.empty()) return "untrue";
  if (!lost.empty()) return "lost";
  if (kept > 0) return "kept";
  return unspecified > 0 ? "unspecified" : "not tried";
}

static int64_t total(const std::map<std::string, int64_t>& counts) {
  int64_t sum = 0;
  for (const auto& [reason, count] : counts) sum += count;
  return sum;
}

int64_t GraphCoverage::refused_cases() const { return total(refused); }
int64_t GraphCoverage::inconclusive_cases() const { return total(inconclusive); }

void GraphCoverage::merge(const GraphCoverage& other) {
  graphs += other.graphs;
  stepwise += other.stepwise;
  for (const auto& [reason, count] : other.refused) refused[reason] += count;
  for (const auto& [reason, count] : other.inconclusive) inconclusive[reason] += count;
  for (const auto& [op, count] : other.ops) ops[op] += count;
  spellings.insert(other.spellings.begin(), other.spellings.end());
  pairs.insert(other.pairs.begin(), other.pairs.end());
  counted_pairs = std::max(counted_pairs, other.counted_pairs);
  for (const auto& [op, row] : other.table) {
    auto& own_row = table[op];
    for (const auto& [tag, cell] : row) {
      TagCell& own = own_row[tag];
      own.kept += cell.kept;
      own.unspecified += cell.unspecified;
      own.lost.insert(cell.lost.begin(), cell.lost.end());
      own.untrue.insert(cell.untrue.begin(), cell.untrue.end());
    }
  }
}

void Coverage::note_saved(const std::string& signature, bool passed) {
  cleared.try_emplace(signature, true).first->second &= passed;
}

void Coverage::merge(const Coverage& other) {
  cases += other.cases;
  failed += other.failed;
  for (const auto& [name, reach] : other.dims) {
    DimReach& own = dims.try_emplace(name, reach).first->second;
    own = {std::min(own.low, reach.low), std::max(own.high, reach.high)};
  }
  for (const auto& [name, stats] : other.outputs) outputs[name].merge(stats);
  for (const auto& [name, stats] : other.reference) reference[name].merge(stats);
  for (const auto& [name, ulp] : other.parity) parity[name].merge(ulp);
  notes.insert(other.notes.begin(), other.notes.end());
  for (const auto& [profile, seen] : other.deviations) {
    Deviation& own = deviations.try_emplace(profile, Deviation{0, seen.example}).first->second;
    own.cases += seen.cases;
  }
  specialisations += other.specialisations;
  // A name always stands for the same cases, so two runs of it do not add up.
  for (const auto& [name, cell] : other.suite) {
    Cell& own = suite.try_emplace(name, cell).first->second;
    if (std::tie(cell.finding, cell.cases) > std::tie(own.finding, own.cases)) own = cell;
  }
  for (const auto& [file, numbers] : other.lines) {
    for (const auto& [number, ran] : numbers) lines[file][number] |= ran;
  }
  for (const auto& [signature, passed] : other.cleared) note_saved(signature, passed);
}

}  // namespace kerncheck
