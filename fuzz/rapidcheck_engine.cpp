#include <rapidcheck.h>

#include "fuzz/engines.hpp"

namespace kerncheck {

void run_rapidcheck(Search& search) {
  const size_t length = search.examiner().generator().length();
  const auto sequences = rc::gen::container<Words>(length, rc::gen::arbitrary<uint64_t>());
  search.offer({});
  for (rc::Random random(search.seed());;) {
    const rc::Shrinkable<Words> choices = sequences(random.split(), rc::kNominalSize);
    search.offer(choices.value(), false, [&](const auto& fails) {
      return rc::shrinkable::findLocalMin(choices, fails).first;
    });
  }
}

}  // namespace kerncheck
