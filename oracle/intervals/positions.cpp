#include "oracle/intervals/positions.hpp"

#include "oracle/numbers/vectors.hpp"

namespace kerncheck::oracle {

Positions mapped(const IndexMap& map, const Positions& positions) {
  const int64_t count = positions.count;
  if (map.shape.empty() || positions.are_all_one()) return {map.at(positions.first), count, 0};
  const int64_t length = map.shape.back(), stride = map.strides.back();
  if (positions.listed.empty() && positions.first / length == positions[count - 1] / length)
    return {map.at(positions.first), count, positions.step * stride};
  Positions result{.count = count, .listed = std::vector<int64_t>(count)};
  for (int64_t lane = 0; lane < count;) {
    const int64_t source = map.at(positions[lane]);
    const int64_t run =
        positions.are_adjacent() ? std::min(count - lane, length - positions[lane] % length) : 1;
    for (int64_t i = 0; i < run; ++i) result.listed[lane++] = source + i * stride;
  }
  return result;
}

Strip read_strip(const Tensor& tensor, const Positions& positions) {
  Strip values{Strip::Unset{}};
  const int64_t count = positions.are_all_one() ? 1 : positions.count;
  for (int64_t lane = 0; lane < count;) {
    int64_t run = positions.are_adjacent() ? count : 1;
    while (lane + run < count && positions[lane + run] == positions[lane] + run) ++run;
    if (run == 1) {
      values[lane] = tensor.value(positions[lane]);
    } else {
      read_values(tensor, positions[lane], run, &values[lane]);
    }
    lane += run;
  }
  std::fill(values.lanes.begin() + count, values.lanes.end(), values[0]);
  return values;
}

}  // namespace kerncheck::oracle
