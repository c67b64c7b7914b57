#pragma once

// Moves ranges, open sums and open products between the lanes of strips, and between a lane and a
// single element.

#include <optional>
#include <tuple>

#include "oracle/intervals/open_product.hpp"
#include "oracle/intervals/open_sum.hpp"

namespace kerncheck::oracle {

/// What a range, an open sum or an open product is made of. `numbers` differ from lane to lane,
/// while all the lanes of a strip share their `flags`.
template <class T>
struct Parts;

template <class N>
struct Parts<Range<N>> {
  static auto numbers(auto& x) { return std::tie(x.low, x.high); }
  static auto flags(auto& /*x*/) { return std::tie(); }
  static bool is_regular(const Range<N>& x) { return x.regular; }
};

template <class N>
struct Parts<OpenSum<N>> {
  static auto numbers(auto& x) {
    return std::tie(x.low, x.high, x.magnitudes, x.terms, x.grain, x.peak);
  }
  static auto flags(auto& x) {
    return std::tie(x.accumulates, x.has_products, x.has_factors, x.regroups, x.accumulator);
  }
  static bool is_regular(const OpenSum<N>& x) {
    return !(x.unknown || x.has_nan || x.has_infinity || x.has_minus_infinity);
  }
};

template <class N>
struct Parts<OpenProduct<N>> {
  static auto numbers(auto& x) { return std::tie(x.value.low, x.value.high, x.most, x.least); }
  static auto flags(auto& x) { return std::tie(x.roundings); }
  static bool is_regular(const OpenProduct<N>& x) { return x.value.regular; }
};

/// Calls `visit` with each number of `to` and its counterpart in `from`.
template <class To, class From, class Visit>
void for_each_number(To& to, const From& from, Visit visit) {
  std::apply(
      [&](auto&... ours) {
        std::apply([&](auto&... theirs) { (visit(ours, theirs), ...); },
                   Parts<From>::numbers(from));
      },
      Parts<To>::numbers(to));
}

/// Puts a T of strips together from pieces. A lane stays NaN if nothing is put there, or if its
/// piece is irregular or has other flags than the first piece.
template <class T>
class LaneAssembler {
 public:
  explicit LaneAssembler(T& result) : result_(result) {
    for_each_number(result, result, [](Strip& own, const Strip&) { own = Strip(NAN); });
  }

  /// Sets `count` lanes, from `lane` on, to those of `piece` from `source` on, `step` apart.
  void put(int64_t lane, int64_t count, const T& piece, int64_t source, int64_t step) {
    if (!fits(piece)) return;
    for_each_number(result_, piece, [&](Strip& own, const Strip& other) {
      if (step == 0) std::fill_n(&own[lane], count, other[source]);
      if (step == 1) std::copy_n(&other[source], count, &own[lane]);
    });
  }

  /// Sets `count` lanes, from `lane` on, to one element.
  template <class Element>
  void put(int64_t lane, int64_t count, const Element& element) {
    if (!fits(element)) return;
    for_each_number(result_, element, [&](Strip& own, const auto& other) {
      std::fill_n(&own[lane], count, nearest(other));
    });
  }

 private:
  template <class Piece>
  bool fits(const Piece& piece) {
    if (!Parts<Piece>::is_regular(piece)) return false;
    if (!std::exchange(has_flags_, true)) Parts<T>::flags(result_) = Parts<Piece>::flags(piece);
    return Parts<T>::flags(result_) == Parts<Piece>::flags(piece);
  }

  T& result_;
  bool has_flags_ = false;
};

/// One lane as an element, unless it has been left to the other number types.
template <class Element, class T>
std::optional<Element> lane_of(const T& strips, int64_t lane) {
  Element element;
  bool is_known = Parts<T>::is_regular(strips);
  Parts<Element>::flags(element) = Parts<T>::flags(strips);
  for_each_number(element, strips, [&](auto& own, const Strip& other) {
    own = other[lane];
    is_known &= !std::isnan(other[lane]);
  });
  return is_known ? std::optional(element) : std::nullopt;
}

}  // namespace kerncheck::oracle
