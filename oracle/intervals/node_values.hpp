#pragma once

// The lazy tensors through which the rules of a graph's nodes read each other's elements.

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/tensor/shape.hpp"
#include "oracle/intervals/in_registers.hpp"
#include "oracle/intervals/positions.hpp"
#include "oracle/intervals/row_cache.hpp"

namespace kerncheck::oracle {

/// An element that lies in its range but is wrong in view of other elements, such as an index that
/// a top-k returns twice.
struct Violation {
  int64_t position;
  std::string fault;
};

/// What the kernel gave for each element of a node.
using Observed = std::function<double(int64_t position)>;

/// The form of a node's formula, as far as regrouping it goes; see regrouping.hpp.
enum class Form : uint8_t {
  single,   ///< An input, or the result of a function such as exp.
  product,  ///< A product of such values.
  sum,      ///< A sum, or a product with one among its factors, which may be multiplied out.
  centred,  ///< A value less its own mean, maximum or the like, which is never multiplied out.
};

/// A product as one term of a sum.
template <class N>
OpenSum<N> as_term(const OpenProduct<N>& product, const ErrorModel& model) {
  OpenSum<N> term = OpenSum<N>::of(closed(product, model));
  term.has_factors = true;
  term.peak = nearest(product.most);
  return term;
}

/// The elements of one node, computed when they are asked for by row-major position. A reader that
/// goes on adding or multiplying asks for an open sum or product, and any other asks for a range.
template <class N>
class NodeValues {
 public:
  NodeValues() = default;
  NodeValues(const NodeValues&) = delete;
  NodeValues& operator=(const NodeValues&) = delete;
  virtual ~NodeValues() = default;

  [[nodiscard]] virtual Form form() const { return Form::single; }
  virtual Range<N> range(At<N> i) = 0;
  virtual OpenSum<N> open_sum(At<N> i) { return OpenSum<N>::of(range(i)); }
  virtual OpenProduct<N> open_product(At<N> i) { return OpenProduct<N>::of(range(i)); }
  /// The element, if it is one known whole number.
  virtual std::optional<int64_t> index(int64_t i) {
    if constexpr (!kIsStrip<N>) {
      const Range<N> value = range(i);
      if (value.regular && value.is_point() && std::abs(nearest(value.low)) <= 0x1p53)
        return static_cast<int64_t>(nearest(value.low));
    }
    return std::nullopt;
  }

  /// Names the property that a value outside an element's range breaks, if there is a name.
  virtual std::string fault(int64_t /*i*/, double /*got*/) { return ""; }
  /// Whether elements that are each in range can still be wrong together.
  [[nodiscard]] virtual bool has_joint_check() const { return false; }
  virtual std::optional<Violation> check_jointly(const Observed& /*got*/) { return std::nullopt; }
};

/// Reads a node's values as if they were broadcast to another shape.
template <class N>
class BroadcastInput {
 public:
  BroadcastInput(NodeValues<N>& values, const Shape& own, const Shape& wanted) : values_(&values) {
    if (own != wanted) map_ = broadcast_map(own, wanted).merged();
  }

  [[nodiscard]] Form form() const { return values_->form(); }
  [[nodiscard]] Range<N> range(At<N> i) const {
    return map_ ? values_->range(mapped(*map_, i)) : values_->range(i);
  }
  [[nodiscard]] OpenSum<N> open_sum(At<N> i) const {
    return map_ ? values_->open_sum(mapped(*map_, i)) : values_->open_sum(i);
  }
  [[nodiscard]] OpenProduct<N> open_product(At<N> i) const {
    return map_ ? values_->open_product(mapped(*map_, i)) : values_->open_product(i);
  }

  /// The ranges of one row. The last strip may have lanes to spare.
  [[nodiscard]] std::vector<Range<N>> row(const Rows& rows, int64_t number) const {
    std::vector<Range<N>> result;
    const int64_t items = items_in<N>(rows.length), start = rows.at(number, 0);
    result.reserve(items);
    for (int64_t i = 0; i < items; ++i) result.push_back(range(item_of<N>(rows, start, i)));
    return result;
  }

 private:
  NodeValues<N>* values_;
  std::optional<IndexMap> map_;
};

}  // namespace kerncheck::oracle
