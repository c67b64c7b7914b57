#include <algorithm>

#include "fuzz/engines.hpp"

namespace kerncheck {

void run_suite(Search& search) {
  Random random(search.seed());
  for (Words words(search.examiner().generator().length());;) {
    search.offer(words);
    std::ranges::generate(words, [&] { return random.next(); });
  }
}

}  // namespace kerncheck
