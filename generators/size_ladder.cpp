#include "generators/size_ladder.hpp"

#include <algorithm>
#include <limits>

#include "generators/regimes.hpp"

namespace kerncheck {
namespace {

// Random draws cover the sizes up to this well.
constexpr int64_t kFirstEdge = 8;

double volume_of(const Dims& sizes) {
  double volume = 1;
  for (const auto& [name, size] : sizes) volume *= static_cast<double>(size);
  return volume;
}

}  // namespace

SizeLadder::SizeLadder(const Domain& domain, const CaseGenerator& generator,
                       std::vector<size_t> regimes, uint64_t seed)
    : domain_(domain), generator_(generator), regimes_(std::move(regimes)), random_(~seed) {
  if (regimes_.empty())
    regimes_ = {find_regime("normal"), find_regime("zero-sum"), find_regime("positive")};
  for (const DimSpec& dim : domain.dims) tops_[dim.name] = std::numeric_limits<int64_t>::max();
  tops_ = domain.nearest_dims(tops_);
  const Dims bottoms = domain.nearest_dims({});
  for (const DimSpec& dim : domain.dims) {
    const int64_t top = tops_.at(dim.name);
    if (dim.one_of.empty() && top > std::max(kFirstEdge, bottoms.at(dim.name)))
      climbing_[dim.name] = top;
  }
}

void SizeLadder::plan_pass() {
  const size_t together = regimes_[passes_ % regimes_.size()];
  const size_t alone = regimes_[(passes_ + 1) % regimes_.size()];
  const int64_t highest =
      std::ranges::max_element(climbing_, {}, &Dims::value_type::second)->second;
  for (int64_t edge = kFirstEdge; edge < highest; edge *= 2) {
    const auto ragged = [&](const std::string& name) {
      // A dimension that must be a multiple goes one multiple past the edge.
      const int64_t step = std::ranges::find(domain_.dims, name, &DimSpec::name)->multiple_of;
      return std::min(edge + step + (passes_ == 0 ? 0 : random_.skewed_below(edge)),
                      climbing_.at(name));
    };
    Dims all, few;
    for (const auto& [name, top] : climbing_) {
      all[name] = ragged(name);
      few[name] = 2 + random_.below(3);
    }
    rungs_.push_back({all, together});
    for (const auto& [name, top] : climbing_) {
      if (top <= edge) continue;
      rungs_.push_back({few, alone});
      rungs_.back().sizes[name] = ragged(name);
    }
  }
  rungs_.push_back({tops_, together});
  rungs_.push_back({climbing_, alone});
  std::ranges::stable_sort(rungs_, {}, [](const Rung& rung) { return volume_of(rung.sizes); });
  std::ranges::reverse(rungs_);
  ++passes_;
}

std::vector<uint64_t> SizeLadder::next() {
  if (rungs_.empty()) plan_pass();
  const Rung rung = std::move(rungs_.back());
  rungs_.pop_back();
  Dims wanted = tops_;
  for (const auto& [name, size] : rung.sizes) wanted[name] = size;
  const Dims allowed = domain_.nearest_dims(wanted);
  std::vector<uint64_t> words = random_.words(generator_.shape_words());
  for (size_t i = 0; i < domain_.dims.size(); ++i) {
    const std::string& name = domain_.dims[i].name;
    if (rung.sizes.contains(name)) words[i] = static_cast<uint64_t>(allowed.at(name));
  }
  const std::vector<uint64_t> contents = generator_.content_words(rung.regime, random_);
  words.insert(words.end(), contents.begin(), contents.end());
  return words;
}

}  // namespace kerncheck
