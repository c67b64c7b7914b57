#pragma once

#include "fuzz/engines/corpus.hpp"
#include "generators/cases.hpp"

namespace kerncheck {

/// Tries every variant of a function with each dimension large in turn. A configuration's fault
/// often shows only past its own block size, which chance seldom pairs it with.
class VariantSweep {
 public:
  /// The choices of one case, and its variant.
  struct Turn {
    Words words;
    uint64_t variant;
  };

  VariantSweep(const Domain& domain, const CaseGenerator& generator, size_t regime, uint64_t seed)
      : domain_(domain),
        generator_(generator),
        largest_(generator.largest_sizes()),
        regime_(regime),
        random_(seed) {}

  /// Nothing once the sweep is over. `variants` is how many are known by now.
  std::optional<Turn> next(int64_t variants) {
    variants = std::max(variants, kLeastTurns);
    if (variant_ >= variants) variant_ = 0, ++dim_;
    for (; dim_ < largest_.size(); ++dim_) {
      Words words = sizes_within(kWorkOfDimension / static_cast<double>(variants));
      if (words.empty()) continue;
      const Words contents = generator_.content_words(regime_, random_);
      words.insert(words.end(), contents.begin(), contents.end());
      return Turn{std::move(words), static_cast<uint64_t>(variant_++)};
    }
    return std::nullopt;
  }

 private:
  static constexpr int64_t kLeastTurns = 3, kFew = 3, kLeastLarge = 16;
  static constexpr double kWorkOfDimension = 1e7;

  // Sizes are odd where they may be, so that the cases share their compiled code. Empty if this
  // dimension cannot be large.
  [[nodiscard]] Words sizes_within(double work) const {
    for (auto size = static_cast<int64_t>(largest_[dim_][dim_]); size > kLeastLarge; size /= 2) {
      Dims wanted;
      for (const DimSpec& dim : domain_.dims) wanted[dim.name] = kFew;
      wanted[domain_.dims[dim_].name] = domain_.dims[dim_].multiple_of > 1 ? size : (size - 1) | 1;
      const Dims allowed = domain_.nearest_dims(wanted);
      Words words(generator_.shape_words());
      for (size_t i = 0; i < domain_.dims.size(); ++i)
        words[i] = static_cast<uint64_t>(allowed.at(domain_.dims[i].name));
      Choices choices(words);
      if (domain_.work(generator_.draw_shapes(choices)) <= work) return words;
    }
    return {};
  }

  const Domain& domain_;
  const CaseGenerator& generator_;
  std::vector<Words> largest_;
  size_t regime_;
  Random random_;
  size_t dim_ = 0;
  int64_t variant_ = 0;
};

}  // namespace kerncheck
