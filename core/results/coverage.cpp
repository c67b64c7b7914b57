#include "core/results/coverage.hpp"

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
  if (kept > 0) return untried.empty() ? "kept" : "kept so far";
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
  for (const auto& [spelling, dtypes] : other.skipped_spellings)
    skipped_spellings[spelling].insert(dtypes.begin(), dtypes.end());
  counted_pairs = std::max(counted_pairs, other.counted_pairs);
  for (const auto& [op, row] : other.table) {
    auto& own_row = table[op];
    for (const auto& [tag, cell] : row) {
      const auto [place, is_new] = own_row.try_emplace(tag, cell);
      if (is_new) continue;
      TagCell& own = place->second;
      std::erase_if(own.untried, [&all = cell.untried](int64_t one) { return !all.contains(one); });
      own.kept += cell.kept;
      own.unspecified += cell.unspecified;
      own.lost.insert(cell.lost.begin(), cell.lost.end());
      own.untrue.insert(cell.untrue.begin(), cell.untrue.end());
    }
  }
}

void GiantCoverage::merge(const GiantCoverage& other) {
  cases += other.cases;
  blocks += other.blocks;
  judged += other.judged;
  if (std::tie(other.largest_bytes, other.largest) > std::tie(largest_bytes, largest)) {
    largest = other.largest;
    largest_bytes = other.largest_bytes;
  }
  for (const auto& [reason, count] : other.left_out) left_out[reason] += count;
}

void Coverage::note_saved(const std::string& signature, const std::string& key, bool passed) {
  replayed.try_emplace(key, true).first->second &= passed;
  cleared.try_emplace(signature, true).first->second &= passed;
}

void Coverage::note_sizes(const Dims& sizes) {
  const auto volume = [](const Dims& of) {
    double product = of.empty() ? 0 : 1;
    for (const auto& [name, size] : of) product *= static_cast<double>(std::max<int64_t>(size, 1));
    return product;
  };
  const double ours = volume(largest), theirs = volume(sizes);
  if (std::tie(theirs, sizes) > std::tie(ours, largest)) largest = sizes;
}

void Coverage::merge(const Coverage& other) {
  for (const auto& [name, seen] : other.power) power[name].merge(seen);
  note_sizes(other.largest);
  giant.merge(other.giant);
  cases += other.cases;
  failed += other.failed;
  for (const auto& [name, reach] : other.dims) {
    DimRange& own = dims.try_emplace(name, reach).first->second;
    own = {std::min(own.low, reach.low), std::max(own.high, reach.high)};
  }
  for (const auto& [name, stats] : other.outputs) outputs[name].merge(stats);
  for (const auto& [name, stats] : other.reference) reference[name].merge(stats);
  for (const auto& [name, ulp] : other.parity) parity[name].merge(ulp);
  notes.insert(other.notes.begin(), other.notes.end());
  for (const auto& [profile, seen] : other.deviations) {
    ProfileDeviation& own =
        deviations.try_emplace(profile, ProfileDeviation{0, seen.example}).first->second;
    own.cases += seen.cases;
  }
  specialisations += other.specialisations;
  // A name always stands for the same cases, so two runs of it do not add up.
  for (const auto& [name, cell] : other.suite) {
    SuiteCell& own = suite.try_emplace(name, cell).first->second;
    if (std::tie(cell.finding, cell.cases) > std::tie(own.finding, own.cases)) own = cell;
  }
  for (const auto& [file, numbers] : other.lines) {
    for (const auto& [number, ran] : numbers) lines[file][number] |= ran;
  }
  for (const auto results : {&Coverage::cleared, &Coverage::replayed}) {
    for (const auto& [name, passed] : other.*results)
      (this->*results).try_emplace(name, true).first->second &= passed;
  }
}

}  // namespace kerncheck
