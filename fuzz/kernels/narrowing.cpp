#include "fuzz/kernels/narrowing.hpp"

#include <fmt/format.h>

namespace kerncheck {
namespace {

constexpr size_t kProvenChanges = 2, kNewChanges = 4;
constexpr size_t kWordsOfLayout = 3;
constexpr size_t kRefusalsListed = 8;

double merit(const Narrowing::Change& change) {
  return static_cast<double>(change.helped) / static_cast<double>(change.tried + 2);
}

}  // namespace

Narrowing::Narrowing(const Domain& domain)
    : domain_(domain), changes_{{.aligns = true}, {.packs = true}} {
  using enum Change::Sizes;
  std::vector<std::optional<size_t>> dims;
  for (size_t dim = domain.dims.size(); dim-- > 0;) dims.emplace_back(dim);
  if (dims.size() > 1) dims.emplace_back();
  for (const bool is_plain : {false, true}) {
    if (is_plain) changes_.push_back({.aligns = true, .packs = true});
    for (const auto& [sizes, amount] :
         std::initializer_list<std::pair<Change::Sizes, int64_t>>{{multiple, 4},
                                                                  {multiple, 16},
                                                                  {power_of_two, 0},
                                                                  {multiple, 64},
                                                                  {multiple, 256},
                                                                  {at_most, 1024},
                                                                  {at_most, 32}}) {
      for (const auto& dim : dims) changes_.push_back({sizes, amount, dim, is_plain, is_plain});
    }
  }
}

std::vector<Narrowing::Change*> Narrowing::suggestions() {
  std::vector<Change*> best;
  for (Change& change : changes_) {
    if (change.helped > 0) best.push_back(&change);
  }
  std::ranges::stable_sort(best, std::greater{},
                           [](const Change* change) { return merit(*change); });
  best.resize(std::min(best.size(), kProvenChanges));
  for (size_t i = 0; i < kNewChanges; ++i) best.push_back(&changes_[next_++ % changes_.size()]);
  return best;
}

// A share of the cases is left as drawn, since the change may rule out more than the launcher does.
Narrowing::Change* Narrowing::habit() {
  Change& best = *std::ranges::max_element(changes_, {}, merit);
  return best.helped >= 8 && ++asked_ % 2 == 0 ? &best : nullptr;
}

Words Narrowing::apply(const Change& change, Words choices) const {
  const size_t dims = domain_.dims.size();
  Case earlier;
  for (size_t dim = 0; dim < dims; ++dim) {
    const DimValues values = domain_.dims[dim].values(earlier);
    auto size = static_cast<int64_t>(choices[dim]);
    if (change.dim.value_or(dim) == dim && size > 0) {
      if (change.sizes == Change::Sizes::multiple)
        size = std::max(std::min((size + change.amount - 1) / change.amount,
                                 values.back() / change.amount),
                        int64_t{1}) *
               change.amount;
      if (change.sizes == Change::Sizes::power_of_two)
        size = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)));
      if (change.sizes == Change::Sizes::at_most) size = 1 + (size - 1) % change.amount;
    }
    choices[dim] = earlier.dims[domain_.dims[dim].name] = values.nearest_below(size);
  }
  for (size_t tensor = 0; tensor < domain_.tensors.size(); ++tensor) {
    if (change.aligns) choices[dims + 1 + kWordsOfLayout * tensor] = 0;
    if (change.packs) choices[dims + 2 + kWordsOfLayout * tensor] = 0;
  }
  return choices;
}

void Narrowing::record(const std::string& refusal, const Case& test) {
  const std::string place = refusal.substr(0, refusal.find(' '));
  ++std::get<0>(refusals_.try_emplace(place, 0, refusal, describe(test.dims)).first->second);
}

void Narrowing::conclude(TargetResult& result) const {
  size_t listed = 0;
  for (const auto& [place, refusal] : refusals_) {
    const auto& [count, first, sizes] = refusal;
    if (++listed > kRefusalsListed) break;
    result.add_note(fmt::format("the function refused {} case{}{}{}: {}", count,
                                count == 1 ? "" : "s", sizes.empty() ? "" : ", such as ", sizes,
                                first));
  }
  if (lost_ > result.coverage.cases)
    result.add_doubt(
        "the function refused most cases; declare what it takes: a dimension's range, multiple_of "
        "or one_of, or a tensor's dtype, strides or align");
}

}  // namespace kerncheck
