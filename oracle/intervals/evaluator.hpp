#pragma once

// The evaluator works out which values a correct kernel could give for each element of a graph.
//
// Acceptance intervals. Floating-point results depend on the order of operations, on fusing and on
// the maths library, so there is no one right answer. Each op therefore has a rule (oracle/rules/)
// that maps Ranges of its inputs to a Range that holds every result which the contract allows. The
// oracle rounds the ends of an output's range to the output's dtype, which gives the element's
// acceptance interval. A value outside that interval is a finding, and no tolerance is involved.
//
// Lazy evaluation. No node is computed whole. Each is a NodeValues object that answers for one
// element by asking its inputs for the elements that it needs. So MPFR can recheck one element
// without computing the whole output.
//
// The row cache. Rules compute a row at a time, since a softmax or a dot product needs a whole row
// anyway; elementwise ops take runs of 64. RowCache keeps the rows, and one CacheBudget drops the
// oldest when memory is short. A dropped row is computed again, so the limit changes no result.
//
// Open sums and products. A kernel may add the terms of `matmul(x, w) + b` in any order, and may
// start from b. To bound the matmul first and then add b would allow only one order. So sums hand
// each other an OpenSum, which holds the exact total and the terms' magnitudes, and the rounding
// error is bounded once, when another kind of op asks for a range. OpenProduct does this for chains
// of * and /. regrouping.hpp extends the bounds to formulas that are factored or multiplied out.
//
// Three number types. The ends of a range are real numbers, which must themselves be computed. Each
// rule is written once, as a template over the number type N. It runs first on Strip, which is 64
// elements in plain float64, and can only accept them (oracle/strips/). Any other element goes on
// to Ball, a float64 with a bound on its own error. When that bound leaves a comparison open, Ball
// throws Undecided, and the oracle asks an evaluator on MpfrNumber about that element.
//
// Example. Take `y = a + b + c` in f32 under the `standard` contract, with a = 2^24 and b = c = 1.
// Adding from the left gives 2^24, and adding b + c first gives 2^24 + 2. Both additions merge into
// one OpenSum of three terms, whose exact total is 2^24 + 2. No partial sum is larger than that,
// and each of the two additions errs by at most 2^-24 of it, so the range is the total plus or
// minus about 2. Rounded to f32, the acceptance interval is 2^24 to 2^24 + 4: both orders pass, and
// 2^24 + 6 fails.

#include <memory>
#include <vector>

#include "oracle/intervals/bound_graph.hpp"
#include "oracle/intervals/node_values.hpp"
#include "oracle/intervals/reading_order.hpp"

namespace kerncheck::oracle {

/// Gives the range of any element of any node, before the final rounding to an output's dtype. Its
/// caches stay within `memory` bytes however large the case is. With Ball, any question may throw
/// Undecided. With Strip, `decorate` gets null for a node that has no rule for strips.
template <class N>
class Evaluator {
 public:
  /// Takes the values that a node's rule gave, and returns those that later nodes are to read.
  using Decorator =
      std::function<std::unique_ptr<NodeValues<N>>(size_t node, std::unique_ptr<NodeValues<N>>)>;

  Evaluator(const BoundGraph& bound, const ErrorModel& model, double memory,
            Decorator decorate = {});

  /// The elements of a node. The node's rule is set up at the first call.
  NodeValues<N>& values(size_t node);
  [[nodiscard]] const BoundGraph& bound() const { return bound_; }
  [[nodiscard]] const ErrorModel& model() const { return model_; }
  CacheBudget& budget() { return budget_; }
  [[nodiscard]] Reading reading(size_t node) const { return readings_[node]; }

 private:
  BoundGraph bound_;
  const ErrorModel& model_;
  CacheBudget budget_;
  std::vector<std::unique_ptr<NodeValues<N>>> values_;
  Decorator decorate_;
  std::vector<Reading> readings_;
};

}  // namespace kerncheck::oracle
