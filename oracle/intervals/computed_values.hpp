#pragma once

// The NodeValues of rules that compute: by the row, with a cache, or by the strip, with none.

#include "oracle/intervals/node_values.hpp"

namespace kerncheck::oracle {

/// NodeValues whose elements `Derived::at` gives as T, which is Range, OpenSum or OpenProduct.
template <class N, class T, class Derived>
class ComputedValues : public NodeValues<N> {
 public:
  [[nodiscard]] Form form() const override {
    if constexpr (std::is_same_v<T, OpenSum<N>>) return Form::sum;
    return std::is_same_v<T, OpenProduct<N>> ? Form::product : Form::single;
  }
  Range<N> range(At<N> i) override {
    if constexpr (std::is_same_v<T, Range<N>>) {
      return element(i);
    } else {
      return closed(element(i), model_);
    }
  }
  OpenSum<N> open_sum(At<N> i) override {
    if constexpr (std::is_same_v<T, OpenSum<N>>) return element(i);
    if constexpr (std::is_same_v<T, OpenProduct<N>>) return as_term(element(i), model_);
    return NodeValues<N>::open_sum(i);
  }
  OpenProduct<N> open_product(At<N> i) override {
    if constexpr (std::is_same_v<T, OpenProduct<N>>) return element(i);
    return NodeValues<N>::open_product(i);
  }

 private:
  friend Derived;
  explicit ComputedValues(const ErrorModel& model) : model_(model) {}
  const T& element(At<N> i) { return static_cast<Derived*>(this)->at(i); }

  const ErrorModel& model_;
};

/// The strip that was asked for last, since a reader often asks for it twice.
template <class T>
class LatestStrip {
 public:
  /// The reference is valid until the next call.
  template <class Make>
  const T& get(const Positions& positions, Make&& make) {
    if (positions != positions_) {
      positions_.count = 0;
      // In place, since a copy would cost as much as most rules do.
      ::new (&value_) T(make(positions));
      positions_ = positions;
    }
    return value_;
  }

 private:
  Positions positions_;
  T value_;
};

/// Strips that a function computes whenever they are asked for.
template <class T>
class StreamedStrips : public ComputedValues<Strip, T, StreamedStrips<T>> {
 public:
  using Make = std::function<T(const Positions&)>;

  StreamedStrips(const ErrorModel& model, Make make)
      : ComputedValues<Strip, T, StreamedStrips>(model), make_(std::move(make)) {}

  const T& at(const Positions& positions) { return latest_.get(positions, make_); }

 private:
  Make make_;
  LatestStrip<T> latest_;
};

/// NodeValues that a function computes one row at a time, and a RowCache keeps. Unless it `keeps`
/// them, only the latest row is held.
template <class N, class T>
class CachedRows : public ComputedValues<N, T, CachedRows<N, T>> {
 public:
  using Fill = std::function<std::vector<T>(int64_t row)>;

  CachedRows(CacheBudget& budget, const ErrorModel& model, const Rows& rows, Fill fill,
             bool keeps = true)
      : ComputedValues<N, T, CachedRows>(model),
        rows_(rows),
        fill_(std::move(fill)),
        cache_(budget, static_cast<double>(items_in<N>(rows.length)) * sizeof(T), keeps) {}

  const T& at(int64_t i) {
    const auto [number, place] = locate(i);
    return row(number)[place];
  }

  const T& at(const Positions& positions) {
    const auto [number, place] = locate(positions.first);
    const bool is_whole_strip = positions.listed.empty() && positions.step == rows_.step &&
                                place % Strip::kLanes == 0 &&
                                place + positions.count <= rows_.length;
    if (is_whole_strip) return row(number)[place / Strip::kLanes];
    if (!assembled_) assembled_ = std::make_unique<LatestStrip<T>>();
    return assembled_->get(positions, [this](const Positions& own) { return assemble(own); });
  }

 private:
  T assemble(const Positions& positions) {
    T result;
    LaneAssembler<T> assembler(result);
    for (int64_t lane = 0; lane < positions.count;) {
      const auto [number, place] = locate(positions[lane]);
      const int64_t source = place % Strip::kLanes;
      const int64_t room = std::min(Strip::kLanes - source, rows_.length - place);
      const bool repeats = lane + 1 < positions.count && positions[lane + 1] == positions[lane];
      const int64_t step = repeats ? 0 : rows_.step;
      int64_t count = 1;
      while (lane + count < positions.count && (repeats || count < room) &&
             positions[lane + count] == positions[lane] + count * step)
        ++count;
      assembler.put(lane, count, row(number)[place / Strip::kLanes], source, repeats ? 0 : 1);
      lane += count;
    }
    return result;
  }

  // The row of a position, and its place in that row.
  std::pair<int64_t, int64_t> locate(int64_t i) {
    if (rows_.step != 1) return {rows_.row_of(i), rows_.place_of(i)};
    if (static_cast<uint64_t>(i - row_ * rows_.length) >= static_cast<uint64_t>(rows_.length))
      row_ = i / rows_.length;
    return {row_, i - row_ * rows_.length};
  }
  const std::vector<T>& row(int64_t number) {
    return cache_.get(number, [&] { return fill_(number); });
  }

  Rows rows_;
  Fill fill_;
  RowCache<std::vector<T>> cache_;
  int64_t row_ = 0;
  std::unique_ptr<LatestStrip<T>> assembled_;
};

}  // namespace kerncheck::oracle
