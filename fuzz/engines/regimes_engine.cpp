// The engine behind `verify` and the Python package, which takes the input regimes in turn.

#include "fuzz/kernels/kernel_search.hpp"

namespace kerncheck {

// If the kernel has just tested a size for equality with some number, that number is tried as the
// size, once.
static void follow_comparisons(KernelSearch& search, Words words,
                               std::set<std::pair<size_t, uint64_t>>& tried) {
  constexpr size_t kMaxTried = 32;
  const Domain& domain = search.runner().domain();
  Choices choices(std::move(words));
  static_cast<void>(search.runner().generator().draw_shapes(choices));
  for (const auto& [value, wanted, is_equality] : std::vector(search.feedback().comparisons)) {
    for (size_t dim = 0;
         is_equality && value > 2 && dim < domain.dims.size() && tried.size() < kMaxTried; ++dim) {
      Words changed = choices.words();
      if (std::exchange(changed[dim], wanted) == value && tried.emplace(dim, wanted).second)
        search.offer(changed, true);
    }
  }
}

static void run_regimes(KernelSearch& search) {
  RegimeCycle cycle(search.runner().generator(), search.plan().regimes, search.plan().seed);
  std::set<std::pair<size_t, uint64_t>> tried;
  const bool is_guided =
      search.runner().target().traits().has_variants && !search.feedback().counters.empty();
  for (size_t turn = 0;;) {
    const Words words = cycle.words(turn);
    if (!search.offer(words)) continue;
    ++turn;
    if (is_guided) follow_comparisons(search, words, tried);
  }
}

const Engine kRegimesEngine{"regimes", run_regimes};

}  // namespace kerncheck
