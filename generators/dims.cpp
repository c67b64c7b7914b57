#include "generators/dims.hpp"

namespace kerncheck {
namespace {

// A multiple of a power of two, or a neighbour of one.
int64_t tile_edge_rank(const DimValues& values, Random& random) {
  const int64_t top = std::max<int64_t>(values.back(), 2);
  const int bits = 63 - __builtin_clzll(top);
  const int64_t tile = int64_t{2} << random.below(random.one_in(4) ? bits : std::min(bits, 8));
  const int64_t edge = tile * (1 + random.skewed_below(std::min<int64_t>(top / tile, 8)));
  return values.rank_of(edge) + random.below(3) - 1;
}

int64_t favoured_rank(const DimValues& values, Random& random) {
  const int64_t count = values.count();
  const int64_t roll = random.below(100);
  if (count <= 8 || roll < 8) return random.below(count);
  if (roll < 12) return random.one_in(4) ? random.below(2) : count - 1 - random.skewed_below(2);
  if (roll < 47) return values.rank_of(0) + random.skewed_below(16);
  if (roll < 80) return tile_edge_rank(values, random);
  return random.skewed_below(count);
}

}  // namespace

int64_t draw_dimension(const DimValues& values, Choices& choices) {
  uint64_t& word = choices.next();
  auto value = static_cast<int64_t>(word);
  if (value < std::min<int64_t>(values[0], 0) || value > std::max<int64_t>(values.back(), 0)) {
    Random random(word);
    value = values[std::clamp<int64_t>(favoured_rank(values, random), 0, values.count() - 1)];
  }
  value = values.nearest_below(value);
  word = static_cast<uint64_t>(value);
  return value;
}

}  // namespace kerncheck
