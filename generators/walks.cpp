#include "generators/walks.hpp"

#include <array>

namespace kerncheck {
namespace {

void shift(Gait& gait, Random& random) {
  gait.offset = random.one_in(2) ? random.below(3) - 1 : random.skewed_below(1 << 12);
}

constexpr std::array<WalkPattern, 7> kWalkPatterns{{
    {"blocked", "a wrong prologue or drain", [](Gait&, Random&) {}},
    {"shifted", "a start taken for aligned, or for the marker of no start", shift},
    {"reversed", "starts taken to rise",
     [](Gait& gait, Random& random) {
       gait.stride = -gait.stride;
       gait.offset = gait.stride * random.below(8);
     }},
    {"repeated", "the wrong visit stored",
     [](Gait& gait, Random& random) { gait.stay = 1 + random.below(4); }},
    {"overlapping", "a fetch skipped, or stores out of order",
     [](Gait& gait, Random& random) { gait.stride = 1 + random.below(gait.stride); }},
    {"scattered", "a change in one coordinate that goes unseen",
     [](Gait& gait, Random& random) {
       gait.jumps = true;
       gait.stay = 1 + random.skewed_below(4);
     }},
    {"invariant", "a slice stored from the wrong slot, or never",
     [](Gait& gait, Random& random) {
       gait.stride = 0;
       shift(gait, random);
     }},
}};

}  // namespace

std::span<const WalkPattern> all_walk_patterns() { return kWalkPatterns; }

std::string_view draw_walk(const Walk& walk, Tensor& table, Random& random) {
  const Slicing& slicing = walk.slicing;
  const auto any_pattern = [&] { return &kWalkPatterns[random.below(kWalkPatterns.size())]; };
  const WalkPattern* pattern = any_pattern();
  const bool varies_sizes = !random.one_in(4);
  int64_t inner_tiles = 1;
  for (size_t axis = slicing.axes(); axis-- > 0;) {
    const int64_t unit = walk.multiple_of[axis];
    const int64_t first = walk.first_start(axis) / unit;
    const int64_t count = walk.last_start(axis) / unit - first + 1;
    Gait gait{walk.pitch(axis) / unit};
    const int64_t tiles = (count + first + gait.stride - 1) / gait.stride;
    pattern->vary(gait, random);
    if (random.one_in(4)) any_pattern()->vary(gait, random);
    // An index map follows one axis of the grid, or goes through the tiles in row-major order.
    const auto followed = static_cast<size_t>(random.below(std::ssize(slicing.grid) + 1));
    for (int64_t step = 0; step < slicing.steps(); ++step) {
      const int64_t index = followed < slicing.grid.size()
                                ? coordinates(slicing.grid, step)[followed] / gait.stay
                                : step / gait.stay / inner_tiles % tiles;
      if (gait.jumps && step % gait.stay == 0) gait.offset = random.below(count);
      const int64_t place = gait.offset + (gait.jumps ? 0 : index * gait.stride) - first;
      const int64_t at = step * slicing.columns + static_cast<int64_t>(axis);
      table.set_value(at, static_cast<double>(((place % count + count) % count + first) * unit));
      if (!slicing.has_sizes()) continue;
      const int64_t cut = varies_sizes && random.one_in(2) ? random.below(slicing.size[axis]) : 0;
      table.set_value(at + std::ssize(slicing.size), static_cast<double>(slicing.size[axis] - cut));
    }
    inner_tiles *= std::max<int64_t>(tiles, 1);
  }
  walk.repair(table);
  return pattern->name;
}

}  // namespace kerncheck
