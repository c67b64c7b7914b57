#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "core/domain/case.hpp"
#include "fuzz/search/interrupt.hpp"

namespace kerncheck {

/// The loop at the heart of every shrinker. It holds the smallest case known to fail, and replaces
/// it with each candidate that still fails. After an interrupt it runs no more candidates, so that
/// shrinking winds up quickly and what it has reached can be saved.
class Minimizer {
 public:
  /// Whether a case is allowed and shows the defect that is being shrunk.
  using Predicate = std::function<bool(const Case&)>;

  Minimizer(Case failing, Predicate fails) : best_(std::move(failing)), fails_(std::move(fails)) {}

  [[nodiscard]] const Case& best() const { return best_; }

  /// Returns whether `candidate` fails too, and so has become the best.
  bool try_case(Case candidate) {
    if (interrupted() || candidate == best_ || !fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

 private:
  Case best_;
  Predicate fails_;
};

/// Calls `fails_at` on ever closer values between `passing` and `failing`, to find the least that
/// fails. It assumes that every value above a failing one fails too.
template <class Try>
void bisect(int64_t passing, int64_t failing, Try&& fails_at) {
  while (failing - passing > 1) {
    const int64_t middle = passing + (failing - passing) / 2;
    (fails_at(middle) ? failing : passing) = middle;
  }
}

}  // namespace kerncheck
