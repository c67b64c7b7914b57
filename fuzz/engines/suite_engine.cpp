// A kernel's suite: every layout, start and regime that its file allows, each on some of a fixed
// pool of shapes. A name's cases do not depend on which other names are run.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/util/text.hpp"
#include "fuzz/kernels/kernel_search.hpp"
#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

constexpr int64_t kSuiteCases = 2000;
// Per layout. A traced reference is traced anew for each shape, and a Triton kernel compiled for
// many.
constexpr size_t kPooledShapes = 400, kPooledTracedShapes = 40;
constexpr size_t kPooledSpecialisations = 8;
constexpr size_t kDrawsPerShape = 30;

enum Spacing : uint8_t { kDense, kPadded, kPermuted, kVast };
struct SpacingName {
  const char *name, *if_absent;
};
constexpr std::array<SpacingName, 4> kSpacings{
    {{"dense", "the target takes no dense tensors"},
     {"padded", "the target file allows only contiguous tensors"},
     {"permuted", "the target file lets no two axes change places"},
     {"vast", "the target takes no offsets past 32 bits"}}};

Spacing spacing_of(const Domain& domain, const Case& test) {
  Spacing most = kDense;
  for (const TensorSpec& spec : domain.tensors) {
    const TensorSlice& slice = test.tensors.at(spec.name);
    if (spec.first_dense_axis() == 0 ||
        slice.layout.strides == spec.strides_for(slice.tensor.shape))
      continue;
    const bool in_order = std::ranges::is_sorted(slice.layout.strides, std::greater{});
    most = std::max(most, slice.is_vast() ? kVast : in_order ? kPadded : kPermuted);
  }
  return most;
}

class Suite {
 public:
  explicit Suite(KernelSearch& search)
      : search_(search),
        runner_(search.runner()),
        domain_(runner_.domain()),
        why_no_layouts_(runner_.target().traits().why_no_layouts) {
    for (size_t spacing = 0; spacing < kSpacings.size(); ++spacing) fill_pool(Spacing(spacing));
  }

  void run() {
    const std::vector<Entry> entries = list();
    const auto live = std::ranges::count(entries, "", &Entry::skipped);
    std::vector<std::pair<const Entry*, int64_t>> own;
    for (int64_t number = 0; const Entry& entry : entries) {
      const Shard place{number, live};
      number += entry.skipped.empty() ? 1 : 0;
      if (!search_.plan().wants(entry.name) || !search_.plan().shard.takes(place.index)) continue;
      search_.cell(entry.name).skipped =
          entry.skipped.empty() ? "the run ended first" : entry.skipped;
      if (entry.skipped.empty()) own.emplace_back(&entry, place.share_of(kSuiteCases));
    }
    for (const auto& [entry, count] : own) run(*entry, count, entry == &entries[0]);
  }

 private:
  struct Entry {
    std::string name, skipped;
    Spacing spacing;
    bool shifted;
    size_t regime;  // One past the last lets each tensor have its own.
  };

  void fill_pool(Spacing spacing) {
    const bool is_strided = std::ranges::any_of(
        domain_.tensors, [](const TensorSpec& spec) { return spec.first_dense_axis() > 0; });
    if (spacing != kDense && (!is_strided || !why_no_layouts_.empty())) return;
    const size_t wanted = domain_.tracer ? kPooledTracedShapes : kPooledShapes;
    const size_t length = runner_.generator().shape_words();
    Random random(search_.plan().seed + spacing);
    SizeThrottle throttle(domain_.work(domain_.skeleton({})));
    std::set<std::string> specialisations;
    std::vector<Case>& pool = pools_[spacing];
    const size_t draws = wanted * (domain_.tracer ? kDrawsPerShape / 6 : kDrawsPerShape);
    for (size_t draw = 0; draw < draws && pool.size() < wanted; ++draw) {
      Choices choices(draw == 0 ? Words{} : random.words(length));
      Case test = runner_.generator().draw_shapes(choices);
      if (spacing == kDense) test = domain_.shaped(test.dims);
      if (spacing_of(domain_, test) != spacing || !throttle.admits(domain_.work(test))) continue;
      // Starts are set later, and may make another specialisation of each.
      for (auto& [name, slice] : test.tensors) slice.layout.start = 0;
      const std::string own = runner_.target().specialisation(test);
      if (specialisations.size() < kPooledSpecialisations) specialisations.insert(own);
      if (specialisations.contains(own)) pool.push_back(std::move(test));
    }
  }

  [[nodiscard]] std::string why_skipped(Spacing spacing, bool shifted,
                                        std::string_view regime) const {
    if ((shifted || spacing != kDense) && !why_no_layouts_.empty()) return why_no_layouts_;
    if (pools_[spacing].empty()) return kSpacings[spacing].if_absent;
    const auto may_be_non_finite = [](const TensorSpec& spec) {
      return spec.read && !spec.init && info(spec.dtype).format &&
             (spec.allows(HUGE_VAL) || spec.allows(-HUGE_VAL) || spec.allows(NAN));
    };
    if (regime == "non-finite" && std::ranges::none_of(domain_.tensors, may_be_non_finite))
      return "the target file allows only finite values";
    return "";
  }

  [[nodiscard]] std::vector<Entry> list() const {
    std::vector<std::string_view> dtypes;
    for (const TensorSpec& spec : domain_.tensors) {
      if (std::ranges::count(dtypes, info(spec.dtype).name) == 0)
        dtypes.push_back(info(spec.dtype).name);
    }
    std::vector<Entry> entries;
    for (size_t spacing = 0; spacing < kSpacings.size(); ++spacing) {
      for (const bool shifted : {false, true}) {
        for (size_t regime = 0; regime <= all_regimes().size(); ++regime) {
          const auto values = regime < all_regimes().size() ? all_regimes()[regime].name : "mixed";
          entries.push_back(
              {fmt::format("{}/{}/{}/{}/{}", runner_.target().file().name, join(dtypes, "+"),
                           kSpacings[spacing].name, shifted ? "shifted" : "aligned", values),
               why_skipped(Spacing(spacing), shifted, values), Spacing(spacing), shifted, regime});
        }
      }
    }
    return entries;
  }

  // At least one tensor moves. Where that takes a compile, all do, so that there are few ways.
  void shift(Case& test, Random& random) const {
    const bool is_compiled = !runner_.target().specialisation(test).empty();
    const TensorSpec& surely = domain_.tensors[random.below(std::ssize(domain_.tensors))];
    for (const TensorSpec& spec : domain_.tensors) {
      if (!is_compiled && &spec != &surely && random.one_in(2)) continue;
      const int64_t steps = is_compiled ? 1 + 2 * random.below(4) : 1 + random.skewed_below(31);
      test.tensors.at(spec.name).layout.start = steps * spec.start_step();
    }
  }

  // The first cell also has the simplest case, and each dimension at the top of its range. So has
  // one whose sums are exact, since the bound on a long sum of ordinary values is wide.
  void run(const Entry& entry, int64_t count, bool is_first) {
    const CaseGenerator& generator = runner_.generator();
    const std::vector<Case>& pool = pools_[entry.spacing];
    std::vector<Case> given;
    const bool has_exact_sums =
        entry.spacing == kDense && !entry.shifted && entry.regime == find_regime("zero-sum");
    for (const Words& words :
         is_first || has_exact_sums ? generator.largest_sizes() : std::vector<Words>{}) {
      Choices choices(words);
      Case test = generator.draw_shapes(choices);
      if (domain_.work(test) <= runner_.most_urgent_work()) given.push_back(std::move(test));
    }
    if (is_first) given.insert(given.begin(), pool[0]);
    Random random(stable_hash(entry.name.substr(entry.name.find('/'))));
    const size_t length = generator.length() - generator.shape_words();
    SuiteCell& cell = search_.cell(entry.name);
    cell.skipped = "the target takes none of its cases";
    for (int64_t i = 0; i < std::max(count, std::ssize(given)); ++i) {
      Case test = i < std::ssize(given) ? given[i] : pool[random.below(std::ssize(pool))];
      if (entry.shifted) shift(test, random);
      Words words = entry.regime < all_regimes().size()
                        ? generator.content_words(entry.regime, random)
                        : random.words(length);
      if (runner_.refuse_shapes(test)) continue;
      Choices choices(std::move(words));
      generator.draw_contents(test, choices);
      search_.run_in(cell, test);
    }
  }

  KernelSearch& search_;
  KernelRunner& runner_;
  const Domain& domain_;
  std::string why_no_layouts_;
  std::array<std::vector<Case>, kSpacings.size()> pools_;
};

}  // namespace

const Engine kSuiteEngine{"suite", [](KernelSearch& search) { Suite(search).run(); }};

}  // namespace kerncheck
