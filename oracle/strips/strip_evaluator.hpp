#pragma once

// Evaluates any graph in strips, as far as its rules allow.
//
// Most rules work on strips of finite values. The others, such as a sort or a gather, and any lane
// that meets an infinity, a NaN or an overflow, need single elements. So there are two evaluators,
// and each reads the other's results: a node is computed in strips if it can be, and otherwise
// its elements are computed one by one and packed into strips for the next node.
//
// Strips do not track the rounding of float64 itself. Under a contract that rounds to f32 or less,
// that is about 2^-29 of a range's width. So these ranges serve to accept elements that lie well
// inside them, and to measure errors, but never to reject an element.

#include "oracle/intervals/evaluator.hpp"

namespace kerncheck::oracle {

/// Gives nearly the ranges that Evaluator<Ball> does, for strips or for single elements.
class StripEvaluator {
 public:
  /// Whether a case has enough work and memory for strips to pay, and a model that they suit.
  static bool suits(const BoundGraph& bound, const ErrorModel& model, double memory);

  StripEvaluator(const BoundGraph& bound, const ErrorModel& model, double memory);

  NodeValues<Strip>& strips(size_t node) { return strips_.values(node); }
  /// Any question to these may throw Undecided.
  NodeValues<Ball>& elements(size_t node) { return elements_.values(node); }

 private:
  std::unique_ptr<NodeValues<Strip>> strips_of(size_t node,
                                               std::unique_ptr<NodeValues<Strip>> by_rule);
  std::unique_ptr<NodeValues<Ball>> elements_of(size_t node,
                                                std::unique_ptr<NodeValues<Ball>> by_rule);

  std::vector<bool> may_use_strips_;
  std::vector<NodeValues<Strip>*> in_strips_;  // For each node that a rule computes in strips.

  Evaluator<Strip> strips_;
  Evaluator<Ball> elements_;
};

}  // namespace kerncheck::oracle
