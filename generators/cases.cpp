#include "generators/cases.hpp"

#include <algorithm>
#include <limits>

#include "core/util/error.hpp"
#include "generators/dims.hpp"
#include "generators/layouts.hpp"
#include "generators/regimes.hpp"
#include "generators/values.hpp"

namespace kerncheck {

// Halves dimensions until the case is accepted. The favourite goes last, so that each dimension can
// reach the end of its range even where they cannot all do so at once.
Case CaseGenerator::fitting_skeleton(Dims dims, size_t favourite) const {
  Case test = domain_.skeleton(dims);
  for (auto reason = refusal_(test); reason; reason = refusal_(test)) {
    const Dims before = test.dims;
    for (const bool favoured : {false, true}) {
      for (size_t i = 0; i < domain_.dims.size(); ++i) {
        const std::string& name = domain_.dims[i].name;
        dims[name] = before.at(name) / ((i == favourite) == favoured ? 2 : 1);
      }
      test = domain_.skeleton(dims);
      if (test.dims != before) break;
    }
    if (test.dims == before) {
      throw InputError("even the smallest case ({}) cannot run: {}", describe(before), *reason);
    }
  }
  return test;
}

Case CaseGenerator::draw_shapes(Choices& choices) const {
  Case drawn;
  for (const DimSpec& dim : domain_.dims) {
    const int64_t value = draw_dimension(dim.values(drawn), choices);
    drawn.dims[dim.name] = value;
  }
  Case test = fitting_skeleton(std::move(drawn.dims), choices.pick(domain_.dims.size() + 1));
  for (const TensorSpec& spec : domain_.tensors) {
    TensorSlice& slice = test.tensors.at(spec.name);
    slice.layout.start = draw_start(spec, choices);
    for (Strides& strides : draw_strides(spec, slice.tensor.shape, choices)) {
      std::swap(slice.layout.strides, strides);
      if (!refusal_(test)) break;
      std::swap(slice.layout.strides, strides);
    }
  }
  if (domain_.has_alike_starts) make_starts_alike(domain_, test);
  return test;
}

void CaseGenerator::draw_contents(Case& test, Choices& choices) const {
  const size_t shared_regime = choices.pick(all_regimes().size());
  for (const TensorSpec& spec : domain_.resolved(test)) {
    if (spec.read) draw_values(spec, test.tensors.at(spec.name), shared_regime, choices);
  }
  if (domain_.has_schedule) test.schedule = choices.pick(uint64_t{1} << 32);
  domain_.derive(test);
}

Case CaseGenerator::draw(Choices& choices) const {
  Case test = draw_shapes(choices);
  draw_contents(test, choices);
  return test;
}

std::vector<std::vector<uint64_t>> CaseGenerator::largest_sizes() const {
  std::vector<std::vector<uint64_t>> all;
  for (size_t i = 0; i < domain_.dims.size(); ++i) {
    Dims wanted{{domain_.dims[i].name, std::numeric_limits<int64_t>::max()}};
    // An earlier dimension may bound this one.
    for (size_t j = 0; j < i; ++j) {
      Dims raised = wanted;
      raised[domain_.dims[j].name] = std::numeric_limits<int64_t>::max();
      const auto top = [&](const Dims& dims) {
        return domain_.nearest_dims(dims).at(domain_.dims[i].name);
      };
      if (top(raised) > top(wanted)) wanted = raised;
    }
    const Dims dims = domain_.nearest_dims(wanted);
    std::vector<uint64_t>& words = all.emplace_back();
    for (const DimSpec& dim : domain_.dims)
      words.push_back(static_cast<uint64_t>(dims.at(dim.name)));
    words.push_back(i);
  }
  return all;
}

std::vector<uint64_t> CaseGenerator::content_words(size_t regime, Random& random) const {
  const auto inputs =
      static_cast<size_t>(std::ranges::count(domain_.tensors, true, &TensorSpec::read));
  std::vector<uint64_t> words =
      random.words(1 + kWordsPerTensor * inputs + (domain_.has_schedule ? 1 : 0));
  words[0] = regime;
  for (size_t input = 0; input < inputs; ++input) words[1 + kWordsPerTensor * input] = 0;
  return words;
}

size_t CaseGenerator::shape_words() const {
  Choices choices({});
  static_cast<void>(draw_shapes(choices));
  return choices.drawn();
}

size_t CaseGenerator::length() const {
  return shape_words() + 1 + (domain_.has_schedule ? 1 : 0) +
         kWordsPerTensor * std::ranges::count(domain_.tensors, true, &TensorSpec::read);
}

RegimeCycle::RegimeCycle(const CaseGenerator& generator, std::vector<size_t> regimes, uint64_t seed)
    : regimes_(std::move(regimes)),
      mixes_(regimes_.empty()),
      random_(seed),
      first_(generator.shape_words()),
      length_(generator.length()) {
  for (size_t regime = 0; mixes_ && regime < all_regimes().size(); ++regime)
    regimes_.push_back(regime);
}

std::vector<uint64_t> RegimeCycle::words(size_t turn) {
  std::vector<uint64_t> words = random_.words(length_);
  words[first_] = regimes_[turn % regimes_.size()];
  const bool pure = !mixes_ || turn / regimes_.size() % 2 == 0;
  for (size_t own = first_ + 1; pure && own < length_; own += kWordsPerTensor) words[own] = 0;
  return words;
}

}  // namespace kerncheck
