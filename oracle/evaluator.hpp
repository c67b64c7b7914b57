#pragma once

#include <memory>
#include <vector>

#include "oracle/problem.hpp"
#include "oracle/values.hpp"

namespace kerncheck::oracle {

/// The range of any element of any node, before any rounding to an output's dtype. It computes only
/// what is asked for, and so needs no more than `memory` bytes however large the case. N is Ball,
/// which may throw Undecided, or Big.
template <class N>
class Evaluator {
 public:
  Evaluator(const Problem& problem, const Arithmetic& rules, double memory);

  Values<N>& values(size_t node);
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Arithmetic& rules() const { return rules_; }
  Budget& budget() { return budget_; }

 private:
  Problem problem_;
  const Arithmetic& rules_;
  Budget budget_;
  std::vector<std::unique_ptr<Values<N>>> values_;
};

}  // namespace kerncheck::oracle
