#include "ptx/checkers/footprint.hpp"

#include <algorithm>
#include <bit>

namespace kerncheck::ptx {
namespace {

void append(ByteRanges& ranges, uint64_t first, uint64_t end) {
  if (!ranges.empty() && first >= ranges.back().first && first <= ranges.back().second) {
    ranges.back().second = std::max(ranges.back().second, end);
  } else {
    ranges.emplace_back(first, end);
  }
}

}  // namespace

void normalize(ByteRanges& ranges) {
  std::ranges::sort(ranges);
  ByteRanges merged;
  for (const auto& [first, end] : ranges) {
    if (first < end) append(merged, first, end);
  }
  ranges = std::move(merged);
}

std::optional<uint64_t> first_common_byte(const ByteRanges& a, const ByteRanges& b) {
  for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();
       ++(i->second < j->second ? i : j)) {
    if (const uint64_t first = std::max(i->first, j->first); first < std::min(i->second, j->second))
      return first;
  }
  return std::nullopt;
}

std::vector<Conflict> conflicts_between(const Footprint& earlier, const Footprint& later) {
  std::vector<Conflict> conflicts;
  for (size_t theirs = 0; theirs < Footprint::kUses; ++theirs) {
    for (size_t ours = 0; ours < Footprint::kUses; ++ours) {
      const bool both_strong = std::min(theirs, ours) >= Footprint::kLoadedStrongly;
      if (both_strong || (!Footprint::stores(theirs) && !Footprint::stores(ours))) continue;
      if (const auto byte = first_common_byte(earlier.bytes[theirs], later.bytes[ours]))
        conflicts.push_back({theirs, ours, *byte});
    }
  }
  return conflicts;
}

void FootprintRecorder::on_access(const Access& access) {
  if (!access.region || !access.region->allocation) return;
  if (part_ == Part::early && !access.is_early) return;
  if (access.region->index >= regions_.size()) regions_.resize(access.region->index + 1);
  Recorded& recorded = regions_[access.region->index];
  recorded.address = access.region->allocation->address;
  ByteSet& set = recorded.uses[(access.kind == Access::Kind::load ? 0 : 1) +
                               (access.instruction.order.strong ? 2 : 0)];
  if (set.words.empty()) {
    const uint64_t size = access.region->memory->size();
    set.words.reset(size / 64 + 1);
    set.pages.reset(size);
    set.pc = access.instruction.pc;
  }
  access.for_each_range([&](uint64_t offset, uint64_t count) {
    set.pages.insert(offset);
    set.pages.insert(offset + count - 1);
    for (uint64_t at = offset, end = offset + count; at < end; at = (at | 63) + 1)
      set.words[at / 64] |= low_bits(static_cast<int>(end - at)) << at % 64;
  });
}

void FootprintRecorder::move_into(Footprints& footprints) {
  for (Recorded& recorded : std::exchange(regions_, {})) {
    if (recorded.address == 0) continue;
    Footprint& footprint = footprints[recorded.address];
    for (size_t use = 0; use < Footprint::kUses; ++use) {
      const ByteSet& set = recorded.uses[use];
      if (set.words.empty()) continue;
      ByteRanges& ranges = footprint.bytes[use];
      if (ranges.empty()) footprint.pcs[use] = set.pc;
      for (const uint64_t page : set.pages.pages()) {
        for (uint64_t word = page / 64;
             word < std::min((page + PageSet::kPageBytes) / 64, set.words.size()); ++word) {
          for (uint64_t bits = set.words[word]; bits != 0;) {
            const int first = std::countr_zero(bits), end = first + std::countr_one(bits >> first);
            append(ranges, 64 * word + first, 64 * word + end);
            bits &= ~low_bits(end);
          }
        }
      }
      normalize(ranges);
    }
  }
}

}  // namespace kerncheck::ptx
