#include "generators/slice_starts.hpp"

#include <array>

namespace kerncheck {
namespace {

void shift(AxisProgression& progression, Random& random) {
  progression.offset = random.one_in(2) ? random.below(3) - 1 : random.skewed_below(1 << 12);
}

constexpr std::array<SliceStartPattern, 7> kSliceStartPatterns{{
    {"blocked", "a wrong prologue or drain", [](AxisProgression&, Random&) {}},
    {"shifted", "a start taken for aligned, or for the marker of no start", shift},
    {"reversed", "starts taken to rise",
     [](AxisProgression& progression, Random& random) {
       progression.stride = -progression.stride;
       progression.offset = progression.stride * random.below(8);
     }},
    {"repeated", "the wrong visit stored",
     [](AxisProgression& progression, Random& random) { progression.stay = 1 + random.below(4); }},
    {"overlapping", "a fetch skipped, or stores out of order",
     [](AxisProgression& progression, Random& random) {
       progression.stride = 1 + random.below(progression.stride);
     }},
    {"scattered", "a change in one coordinate that goes unseen",
     [](AxisProgression& progression, Random& random) {
       progression.jumps = true;
       progression.stay = 1 + random.skewed_below(4);
     }},
    {"invariant", "a slice stored from the wrong slot, or never",
     [](AxisProgression& progression, Random& random) {
       progression.stride = 0;
       shift(progression, random);
     }},
}};

}  // namespace

std::span<const SliceStartPattern> all_slice_start_patterns() { return kSliceStartPatterns; }

std::string_view draw_slice_starts(const SliceStartRules& start_rules, Tensor& table,
                                   Random& random) {
  const Slicing& slicing = start_rules.slicing;
  const auto any_pattern = [&] {
    return &kSliceStartPatterns[random.below(kSliceStartPatterns.size())];
  };
  const SliceStartPattern* pattern = any_pattern();
  const bool varies_sizes = !random.one_in(4);
  int64_t inner_tiles = 1;
  for (size_t axis = slicing.axes(); axis-- > 0;) {
    const int64_t unit = start_rules.multiple_of[axis];
    const int64_t first = start_rules.first_start(axis) / unit;
    const int64_t count = start_rules.last_start(axis) / unit - first + 1;
    AxisProgression progression{start_rules.pitch(axis) / unit};
    const int64_t tiles = (count + first + progression.stride - 1) / progression.stride;
    pattern->vary(progression, random);
    if (random.one_in(4)) any_pattern()->vary(progression, random);
    // An index map follows one axis of the grid, or goes through the tiles in row-major order.
    const auto followed = static_cast<size_t>(random.below(std::ssize(slicing.grid) + 1));
    for (int64_t step = 0; step < slicing.steps(); ++step) {
      const int64_t index = followed < slicing.grid.size()
                                ? coordinates(slicing.grid, step)[followed] / progression.stay
                                : step / progression.stay / inner_tiles % tiles;
      if (progression.jumps && step % progression.stay == 0)
        progression.offset = random.below(count);
      const int64_t place =
          progression.offset + (progression.jumps ? 0 : index * progression.stride) - first;
      const int64_t at = step * slicing.columns + static_cast<int64_t>(axis);
      table.set_value(at, static_cast<double>(((place % count + count) % count + first) * unit));
      if (!slicing.has_sizes()) continue;
      const int64_t cut = varies_sizes && random.one_in(2) ? random.below(slicing.size[axis]) : 0;
      table.set_value(at + std::ssize(slicing.size), static_cast<double>(slicing.size[axis] - cut));
    }
    inner_tiles *= std::max<int64_t>(tiles, 1);
  }
  start_rules.repair(table);
  return pattern->name;
}

}  // namespace kerncheck
