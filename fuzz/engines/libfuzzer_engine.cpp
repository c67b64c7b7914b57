// The default engine. libFuzzer runs as a library, on bytes that stand for a sequence of choices.
// It is fed the kernel's branch counters and comparisons, and a mutator of our own that knows which
// choices are dimensions.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "fuzz/kernels/kernel_search.hpp"

extern "C" {
int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*callback)(const uint8_t*, size_t));
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
void __sanitizer_cov_8bit_counters_init(uint8_t* start, uint8_t* stop);
void __sanitizer_cov_trace_cmp8(uint64_t a, uint64_t b);
}

namespace kerncheck {
namespace {

class GuidedEngine {
 public:
  explicit GuidedEngine(KernelSearch& search)
      : search_(search),
        length_(search.runner().generator().length()),
        dims_(search.runner().domain().dims.size()),
        feedback_(search.feedback()) {
    // libFuzzer keeps an input only if it moves a counter, and a GPU moves none.
    counters_.resize(feedback_.counters.size() + 1);
    __sanitizer_cov_8bit_counters_init(counters_.data(), counters_.data() + counters_.size());
  }

  [[nodiscard]] size_t bytes() const { return length_ * sizeof(uint64_t); }

  int test(const uint8_t* data, size_t size) {
    counters_.back() = 1;
    const Words words = words_of(data, size);
    if (!search_.offer(words, std::exchange(urgent_, false))) return -1;
    std::ranges::copy(feedback_.counters, counters_.begin());
    for (const auto& comparison : feedback_.comparisons) {
      __sanitizer_cov_trace_cmp8(comparison.value, comparison.wanted);
    }
    latest_ = words;
    return 0;
  }

  size_t mutate(uint8_t* data, size_t size, Random random) {
    Words words = words_of(data, size);
    if (const auto& stored = search_.useful_entries(); !stored.empty() && random.one_in(4)) {
      words = stored[random.below(std::ssize(stored))];
      words.resize(length_);
    }
    const int64_t roll = random.below(100);
    // Coverage says nothing of what only the oracle can see, so much of the budget stays blind.
    if (roll < 35 || feedback_.counters.empty()) {
      words = random.words(length_);
    } else if (roll < 70) {
      for (int64_t count = 1 + random.below(4); count > 0; --count)
        any_of(words, length_, random) = random.next();
    } else if (roll < 85 && !feedback_.comparisons.empty()) {
      words = follow_hint(random);
    } else {
      words = plain(words);
      LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(words.data()), bytes(), bytes());
    }
    std::memcpy(data, words.data(), bytes());
    return bytes();
  }

 private:
  static uint64_t& any_of(Words& words, size_t count, Random& random) {
    return words[random.below(static_cast<int64_t>(count))];
  }

  [[nodiscard]] Words words_of(const uint8_t* data, size_t size) const {
    Words words(length_);
    std::copy_n(data, std::min(size, bytes()), reinterpret_cast<uint8_t*>(words.data()));
    return words;
  }

  // The same case, with each dimension written as its own value so that a hint can find it.
  [[nodiscard]] Words plain(const Words& words) const {
    Choices choices(words);
    static_cast<void>(search_.runner().generator().draw_shapes(choices));
    return choices.words();
  }

  // libFuzzer can only swap one operand for the other, and its table soon forgets. This also moves
  // a dimension by their difference, which solves n - 1 == c and n % m == c.
  Words follow_hint(Random& random) {
    const auto& comparisons = feedback_.comparisons;
    const auto pick = [&] { return comparisons[random.below(std::ssize(comparisons))]; };
    CoverageFeedback::Comparison hint = pick();
    for (int again = 0; again < 3 && !hint.is_equality; ++again) hint = pick();
    if (!hint.is_equality) hint.wanted += static_cast<uint64_t>(random.below(3) - 1);
    Words words = plain(latest_);
    if (dims_ == 0 || random.one_in(3)) {
      any_of(words, length_, random) = hint.wanted;
      return words;
    }
    uint64_t& dim = any_of(words, dims_, random);
    urgent_ = hint.is_equality && dim == hint.value && tried_.size() < kMaxUrgent &&
              tried_.emplace(&dim - words.data(), hint.wanted).second;
    dim += hint.wanted - hint.value;
    return words;
  }

  static constexpr size_t kMaxUrgent = 16;

  KernelSearch& search_;
  size_t length_;
  size_t dims_;
  CoverageFeedback& feedback_;
  std::vector<uint8_t> counters_;
  Words latest_;
  bool urgent_ = false;
  std::set<std::pair<ptrdiff_t, uint64_t>> tried_;
};

GuidedEngine* engine = nullptr;  // libFuzzer's callbacks take no context.

}  // namespace

static void run_libfuzzer(KernelSearch& search) {
  GuidedEngine guided(search);
  engine = &guided;
  // libFuzzer takes a seed of 0 to mean the time.
  const uint64_t seed = Random(search.plan().seed).next() % 0x7fffffff + 1;
  std::vector<std::string> words{"kerncheck", fmt::format("-seed={}", seed),
                                 fmt::format("-max_len={}", guided.bytes())};
  for (const char* off :
       {"verbosity",   "timeout",     "rss_limit_mb", "malloc_limit_mb", "detect_leaks",
        "reload",      "len_control", "cross_over",   "print_funcs",     "handle_segv",
        "handle_bus",  "handle_abrt", "handle_ill",   "handle_fpe",      "handle_int",
        "handle_term", "handle_xfsz", "handle_usr1",  "handle_usr2",     "use_memmem"}) {
    words.push_back(fmt::format("-{}=0", off));
  }
  // A slow case would otherwise be written to the working directory.
  words.emplace_back("-report_slow_units=2000000000");
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  int count = static_cast<int>(words.size());
  char** vector = arguments.data();
  LLVMFuzzerRunDriver(&count, &vector,
                      [](const uint8_t* data, size_t size) { return engine->test(data, size); });
}

const Engine kLibFuzzerEngine{"libfuzzer", run_libfuzzer};

}  // namespace kerncheck

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t /*max_size*/,
                                          unsigned seed) {
  return kerncheck::engine->mutate(data, size, kerncheck::Random(seed));
}
