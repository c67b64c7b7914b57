#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/shape.hpp"
#include "oracle/memo.hpp"
#include "oracle/product.hpp"
#include "oracle/tally.hpp"

namespace kerncheck::oracle {

/// An element that is wrong only in view of others.
struct Violation {
  int64_t position;
  std::string fault;
};

/// What the kernel gave for each element of a node.
using Observed = std::function<double(int64_t position)>;

/// One node's elements, computed as they are asked for. Sums and products stay open until
/// something else reads them.
template <class N>
class Values {
 public:
  Values() = default;
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;
  virtual ~Values() = default;

  virtual Range<N> range(int64_t i) = 0;
  virtual Tally<N> tally(int64_t i) { return Tally<N>::of(range(i)); }
  virtual Product<N> product(int64_t i) { return Product<N>::of(range(i)); }
  /// The element, if it is one known whole number.
  virtual std::optional<int64_t> index(int64_t i) {
    const Range<N> value = range(i);
    if (!value.regular || !value.is_point() || std::abs(nearest(value.low)) > 0x1p53)
      return std::nullopt;
    return static_cast<int64_t>(nearest(value.low));
  }

  /// Names the property that a value outside an element's range breaks, if there is a name.
  virtual std::string fault(int64_t /*i*/, double /*got*/) { return ""; }
  /// Whether elements that are each in range can still be wrong together.
  [[nodiscard]] virtual bool has_joint_check() const { return false; }
  virtual std::optional<Violation> check_jointly(const Observed& /*got*/) { return std::nullopt; }
};

/// Values that are computed a row at a time. T is a Range, a Tally or a Product.
template <class N, class T>
class ByRow : public Values<N> {
 public:
  using Fill = std::function<std::vector<T>(int64_t row)>;

  ByRow(Budget& budget, const Arithmetic& rules, const Rows& rows, Fill fill)
      : rules_(rules),
        rows_(rows),
        fill_(std::move(fill)),
        memo_(budget, static_cast<double>(rows.length) * sizeof(T)) {}

  Range<N> range(int64_t i) override {
    if constexpr (std::is_same_v<T, Range<N>>) {
      return at(i);
    } else {
      return at(i).settle(rules_);
    }
  }
  Tally<N> tally(int64_t i) override {
    if constexpr (std::is_same_v<T, Tally<N>>) return at(i);
    return Values<N>::tally(i);
  }
  Product<N> product(int64_t i) override {
    if constexpr (std::is_same_v<T, Product<N>>) return at(i);
    return Values<N>::product(i);
  }

 private:
  const T& at(int64_t i) {
    if (rows_.step != 1) return row(rows_.row_of(i))[rows_.place_of(i)];
    if (static_cast<uint64_t>(i - row_ * rows_.length) >= static_cast<uint64_t>(rows_.length))
      row_ = i / rows_.length;
    return row(row_)[i - row_ * rows_.length];
  }
  const std::vector<T>& row(int64_t number) {
    return memo_.get(number, [&] { return fill_(number); });
  }

  const Arithmetic& rules_;
  Rows rows_;
  Fill fill_;
  Memo<std::vector<T>> memo_;
  int64_t row_ = 0;
};

/// A node's values, read at the positions of a shape that they broadcast to.
template <class N>
class Input {
 public:
  Input(Values<N>& values, const Shape& own, const Shape& wanted) : values_(&values) {
    if (own != wanted) map_ = broadcast_map(own, wanted).merged();
  }

  [[nodiscard]] Range<N> range(int64_t i) const { return values_->range(at(i)); }
  [[nodiscard]] Tally<N> tally(int64_t i) const { return values_->tally(at(i)); }
  [[nodiscard]] Product<N> product(int64_t i) const { return values_->product(at(i)); }

  [[nodiscard]] std::vector<Range<N>> row(const Rows& rows, int64_t number) const {
    std::vector<Range<N>> result;
    result.reserve(rows.length);
    for (int64_t i = 0, first = rows.at(number, 0); i < rows.length; ++i)
      result.push_back(range(first + i * rows.step));
    return result;
  }

 private:
  [[nodiscard]] int64_t at(int64_t i) const { return map_ ? map_->at(i) : i; }

  Values<N>* values_;
  std::optional<IndexMap> map_;
};

}  // namespace kerncheck::oracle
