#include "fuzz/engines.hpp"

namespace kerncheck {

void run_regimes(Search& search) {
  RegimeCycle cycle(search.examiner().generator(), search.plan().regimes, search.seed());
  for (size_t turn = 0;;) turn += search.offer(cycle.words(turn)) ? 1 : 0;
}

}  // namespace kerncheck
