#pragma once

// Ops that pick among their operands, such as relu, clamp and where. They round nothing themselves,
// but a factor may be moved through them: relu(a + b) / 6 equals relu(a / 6 + b / 6).

#include <algorithm>
#include <array>
#include <memory>

#include "oracle/intervals/regrouping.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {

/// The values of a selection among sums or products. A reader that multiplies gets ranges which
/// also hold the results of scaling each term before the selection. It also learns how large a part
/// of the operands may be, since another grouping may flush the other part and then multiply by
/// that.
template <class N>
class SelectedTerms : public NodeValues<N> {
 public:
  using Peak = std::function<Plain<N>(At<N>)>;

  /// `scaled` is null if no operand is a sum.
  SelectedTerms(ValuesPtr<N> as_written, ValuesPtr<N> scaled, Peak peak)
      : as_written_(std::move(as_written)), scaled_(std::move(scaled)), peak_(std::move(peak)) {}

  Range<N> range(At<N> i) override { return as_written_->range(i); }
  OpenSum<N> open_sum(At<N> i) override {
    OpenSum<N> term = OpenSum<N>::of(range(i));
    term.peak = max(term.peak, peak_(i));
    return term;
  }
  OpenProduct<N> open_product(At<N> i) override {
    OpenProduct<N> factor = OpenProduct<N>::of((scaled_ ? scaled_ : as_written_)->range(i));
    if (!factor.value.regular) return factor;
    factor.most = max(factor.most, N(peak_(i)));
    factor.least = min(factor.least, factor.value.smallest() / factor.most);
    factor.roundings = 1;
    return factor;
  }

 private:
  ValuesPtr<N> as_written_, scaled_;
  Peak peak_;
};

/// `pick(operand)` gives one element of the result, where `operand(k)` is the range of input k
/// there.
template <class N, class Pick>
ValuesPtr<N> selection(RuleContext<N> context, Pick pick) {
  std::vector<BroadcastInput<N>> inputs;
  std::vector<LinearOperand<N>> regrouped;
  regrouped.reserve(context.node().inputs.size());
  for (size_t k = 0; k < context.node().inputs.size(); ++k)
    regrouped.emplace_back(inputs.emplace_back(context.input(k)), 1, context.model());
  ValuesPtr<N> as_written =
      context.each([=](At<N> i) { return pick([&](size_t k) { return inputs[k].range(i); }); });
  const auto has = [&](Form form) {
    return std::ranges::count(inputs, form, &BroadcastInput<N>::form) > 0;
  };
  if (!(has(Form::sum) || has(Form::product)) || context.model().unit == 0) return as_written;
  const auto scaled = [=](At<N> i) {
    return pick([&](size_t k) { return regrouped[k].at(i).range; });
  };
  const auto peak = [inputs](At<N> i) {
    Plain<N> largest = 0;
    for (const BroadcastInput<N>& input : inputs) {
      if (input.form() != Form::product && input.form() != Form::sum) continue;
      const Plain<N> own = input.form() == Form::sum
                               ? input.open_sum(i).peak
                               : Plain<N>(nearest(input.open_product(i).most));
      // An operand with no bound has not been picked, or else leaves the result with none.
      largest = max(largest, select(less(own, kInfinity), own, Plain<N>(0)));
    }
    return largest;
  };
  return std::make_unique<SelectedTerms<N>>(std::move(as_written),
                                            has(Form::sum) ? context.each(scaled) : nullptr, peak);
}

}  // namespace kerncheck::oracle
