#include "generators/graphs/chains.hpp"

#include <iterator>

namespace kerncheck {

const std::vector<std::string_view>& draw_merging_ops(Random& random) {
  using Ops = std::vector<std::string_view>;
  static const std::vector<Ops> merging{
      {"dynamic_slice"},
      {"dynamic_slice", "dynamic_update", "slice"},
      {"slice", "pad", "reverse"},
      {"concat", "split", "slice", "dynamic_slice", "pad"},
      {"gather", "take_along", "dynamic_slice"},
      {"reverse", "roll", "extend", "slice"},
      {"reshape", "transpose"},
      {"reshape", "transpose", "slice", "broadcast", "unsqueeze", "squeeze", "diagonal", "split"},
      {"slice", "transpose", "reshape", "scatter", "dynamic_update", "copy"},
      {"broadcast", "tile", "repeat", "slice", "sum"},
      {"cast"},
  };
  return merging[random.below(std::ssize(merging))];
}

}  // namespace kerncheck
