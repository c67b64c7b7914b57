#include "core/results/power.hpp"

#include <tuple>

namespace kerncheck {

void Power::add(int size_class, const Sensitivity& seen) {
  Sensitivity& own = by_size.try_emplace(size_class, seen).first->second;
  // The sizes break a tie, so that the order of merging does not matter.
  if (std::tie(seen.error, seen.sizes) < std::tie(own.error, own.sizes)) own = seen;
}

void Power::merge(const Power& other) {
  for (const auto& [size_class, seen] : other.by_size) add(size_class, seen);
}

const Sensitivity* Power::best() const {
  const Sensitivity* found = nullptr;
  for (const auto& [size_class, seen] : by_size) {
    if (!seen.is_blind() && (!found || seen.error <= found->error)) found = &seen;
  }
  return found;
}

const Sensitivity* Power::largest() const {
  const Sensitivity* found = nullptr;
  for (const auto& [size_class, seen] : by_size) {
    if (!seen.is_blind()) found = &seen;
  }
  return found;
}

}  // namespace kerncheck
