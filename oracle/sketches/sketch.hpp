#pragma once

#include <memory>
#include <vector>

#include "oracle/contract.hpp"
#include "oracle/problem.hpp"
#include "oracle/vectors.hpp"

namespace kerncheck::oracle {

/// Neighbouring elements of an output. Each end of an element's range, before `limited`, lies
/// within `doubt` of `low` or `high`. These are NaN for an element that is left to the rules.
struct Strip {
  int64_t size = 0;
  std::vector<double> low, high, doubt, exact;

  void resize(int64_t count) {
    size = count;
    if (std::ssize(low) >= count) return;
    for (std::vector<double>* column : {&low, &high, &doubt, &exact}) column->resize(count);
  }
};

/// What the rules give for one of the commonest specs on ordinary values, worked out many elements
/// at a time. It only ever accepts: whatever it does not, the rules judge.
class Sketch {
 public:
  /// Null unless `node` is such a spec under `standard`, and its rows fit in `memory` bytes.
  static std::unique_ptr<Sketch> of(const Problem& problem, size_t node, const Arithmetic& rules,
                                    double memory);

  Sketch() = default;
  Sketch(const Sketch&) = delete;
  Sketch& operator=(const Sketch&) = delete;
  virtual ~Sketch() = default;

  /// Fills in the strip that starts where the one before it ended. Returns false if all of it is
  /// left to the rules.
  virtual bool draw(int64_t first, Strip& strip) = 0;

  bool rounds_once = false;  ///< The rule ends with `rounded_once`.
};

/// A node, as a sketch sees it.
struct Subject {
  const Problem& problem;
  size_t number;
  const Arithmetic& rules;
  double memory;

  [[nodiscard]] const Node& node() const { return problem.graph.nodes[number]; }
  [[nodiscard]] std::string_view op() const { return node().op ? node().op->name : ""; }
  [[nodiscard]] const Shape& shape() const { return problem.binding.shapes[number]; }
  [[nodiscard]] const Attributes& attributes() const { return problem.binding.attributes[number]; }
  [[nodiscard]] Subject input(size_t which) const {
    return {problem, node().inputs[which], rules, memory};
  }
  /// Null unless it is a tensor of floats that f32 holds.
  [[nodiscard]] const Tensor* floats() const;
  /// The same, if it is as long as a row of `whole` and is broadcast to each of them.
  [[nodiscard]] const Tensor* floats_along(const Shape& whole) const;
  [[nodiscard]] bool has_room_for(double doubles) const { return 64 * doubles <= memory; }
};

// Each is null where it does not apply.
std::unique_ptr<Sketch> sketch_elementwise(const Subject& subject);
std::unique_ptr<Sketch> sketch_rows(const Subject& subject);
std::unique_ptr<Sketch> sketch_product(const Subject& subject);

/// NaN for an infinity, and for a value below `least`, which may be flushed.
[[gnu::always_inline]] inline double ordinary(double value, double least) {
  const double size = std::abs(value);
  return ((size >= least) | (size == 0)) & (size < HUGE_VAL) ? value : NAN;
}

/// Within 2^-50 of exp(x), for x from -300 to 300.
[[gnu::always_inline]] inline double quick_exp(double x) {
  constexpr double kWhole = 0x1.8p52, kLn2Head = 0x1.62e42ffp-1, kLn2Tail = -0x1.718432a1b0e26p-35;
  const double shifted = x * 1.4426950408889634 + kWhole, doublings = shifted - kWhole;
  const double r = x - doublings * kLn2Head - doublings * kLn2Tail, r2 = r * r, r4 = r2 * r2;
  // Taylor's series to the twelfth power, in groups that do not wait for each other.
  const double a = 1 + r + r2 * (1. / 2 + r * (1. / 6));
  const double b = 1. / 24 + r * (1. / 120) + r2 * (1. / 720 + r * (1. / 5040));
  const double c = 1. / 40320 + r * (1. / 362880) + r2 * (1. / 3628800 + r * (1. / 39916800));
  return (a + r4 * (b + r4 * (c + r4 * (1. / 479001600)))) *
         std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

/// Covers a few hundred roundings in float64, and `quick_exp` of a rounded argument.
inline constexpr double kSlop = 0x1p-42;

}  // namespace kerncheck::oracle
