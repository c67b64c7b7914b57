// The engine that draws choices with RapidCheck, and lends its shrinker to the search.

#include <rapidcheck.h>

#include "fuzz/kernels/kernel_search.hpp"

namespace kerncheck {

static void run_rapidcheck(KernelSearch& search) {
  const size_t length = search.runner().generator().length();
  const auto sequences = rc::gen::container<Words>(length, rc::gen::arbitrary<uint64_t>());
  search.offer({});
  for (rc::Random random(search.plan().seed);;) {
    const rc::Shrinkable<Words> choices = sequences(random.split(), rc::kNominalSize);
    search.offer(choices.value(), false, [&](const auto& fails) {
      return rc::shrinkable::findLocalMin(choices, fails).first;
    });
  }
}

const Engine kRapidCheckEngine{"rapidcheck", run_rapidcheck};

}  // namespace kerncheck
