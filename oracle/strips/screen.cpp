#include "oracle/strips/screen.hpp"

#include <bit>

#include "core/util/deadline.hpp"

namespace kerncheck::oracle {
namespace {

// The share of a range's width that is given up at each end, for the strips' own rounding.
constexpr double kMargin = 0x1p-20;
constexpr int64_t kElementsPerClockCheck = 1 << 12;

// The exact value nearest to each element of `got`.
Strip nearest_exact(const Range<Strip>& exact, const Strip& got) {
  // An exact zero may come with a sliver of doubt on each side.
  const LaneMask is_zero =
      less(exact.low, 0.0) && less(0.0, exact.high) && less(exact.high - exact.low, 0x1p-300);
  return select(is_zero, 0.0, max(exact.low, min(exact.high, got)));
}

}  // namespace

void screen_output(NodeValues<Strip>& ranges, NodeValues<Strip>* exact, const Tensor& got,
                   OutputVerdict& verdict, const std::function<void(int64_t position)>& judge) {
  const FloatFormat& format = *info(got.dtype).format;
  for (int64_t first = 0, size = got.size(); first < size; first += Strip::kLanes) {
    if (first % kElementsPerClockCheck == 0) Deadline::check();
    const Positions at = Positions::along(0, 1, size, first);
    const Range<Strip> range = ranges.range(at);
    const Strip values = read_strip(got, at);
    const Strip margin = (range.high - range.low) * kMargin;
    const Strip low = rounded(range.low + margin, format);
    const Strip high = rounded(range.high - margin, format);
    const LaneMask used = LaneMask::first(at.count);
    LaneMask holds = used && is_exactly(max(low, min(high, values)), values);
    if (exact && anywhere(holds)) {
      const Strip truth = nearest_exact(exact->range(at), values);
      holds = holds && is_exactly(truth, truth);
      const Strip errors = select(holds, values - truth, NAN);
      verdict.measure({first, at.count, &truth[0], &errors[0], &low[0], &high[0]});
    }
    if (holds.bits == used.bits) {
      verdict.stats.elements += at.count;
      verdict.stats.discerning += std::popcount((used && (less(0.0, low) || less(high, 0.0))).bits);
      verdict.stats.pinned += std::popcount((used && is_exactly(low, high)).bits);
      continue;
    }
    for (int64_t lane = 0; lane < at.count; ++lane) {
      if (holds.has(lane)) {
        verdict.add({low[lane], high[lane]}, true);
      } else {
        judge(first + lane);
      }
    }
  }
}

}  // namespace kerncheck::oracle
