#include "fuzz/engines.hpp"

namespace kerncheck {

void run_suite(Search& search) {
  Random random(search.seed());
  for (Words words(search.examiner().generator().length());; words = random.words(words.size()))
    search.offer(words);
}

void run_regimes(Search& search) {
  RegimeCycle cycle(search.examiner().generator(), search.plan().regimes, search.seed());
  for (size_t turn = 0;;) turn += search.offer(cycle.words(turn)) ? 1 : 0;
}

}  // namespace kerncheck
