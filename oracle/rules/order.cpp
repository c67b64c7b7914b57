// Sorting and selecting. Any answer passes that is right for some values within the ranges.

#include <numeric>

#include "oracle/flushing.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

enum class Equals : uint8_t { any, first, last };

// A node's rows, negated if need be so that what comes first is smallest.
template <class N>
struct Keys {
  using Row = std::vector<Range<N>>;

  Input<N> input;
  Rows rows, results;
  bool negates;

  explicit Keys(Use<N> use) : input(use.whole(0)), rows(use.rows()), results(rows) {
    const std::string_view op = use.node().op->name;
    const bool picks_one = op == "argmax" || op == "argmin";
    results.length = picks_one ? 1 : use.attributes().integer("k", rows.length);
    negates = op == "argmax" || op.ends_with("topk") || use.attributes().flag("descending");
  }

  [[nodiscard]] Row row(int64_t number) const {
    Row keys = input.row(rows, number);
    for (size_t i = 0; negates && i < keys.size(); ++i) keys[i] = keys[i].negated();
    return keys;
  }

  // A NaN leaves no order to keep.
  static bool has_nan(const Row& keys) { return std::ranges::any_of(keys, &Range<N>::may_be_nan); }
};

// The k-th smallest value lies between the k-th smallest of the lows and that of the highs.
template <class N>
Made<N> sorted_values(Use<N> use) {
  const Keys<N> keys(use);
  return use.by_row(keys.results, [use, keys, tiny = use.rules().tiny](int64_t number) {
    auto row = keys.row(number);
    if (keys.has_nan(row)) return typename Keys<N>::Row(keys.results.length, Range<N>::anything());
    // A comparison that flushes leaves zeros and subnormals in any order.
    const auto is_small = [&](const Range<N>& key) { return less(key.smallest(), N(tiny)); };
    const Range<N> small = with_flushed_ties<N>(Range<N>::of(0), row, use.rules());
    std::vector<N> lows;
    std::vector<N> highs;
    for (const Range<N>& given : row) {
      const Range<N> key = is_small(given) ? hull(given, small) : given;
      lows.push_back(key.low);
      highs.push_back(key.high);
    }
    for (auto* ends : {&lows, &highs})
      std::sort(ends->begin(), ends->end(), [](const N& a, const N& b) { return less(a, b); });
    row.resize(keys.results.length);
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Range<N>::spanning(lows[i], highs[i]);
      if (keys.negates) row[i] = row[i].negated();
    }
    return row;
  });
}

template <class N>
class Ranks : public ByRow<N, Range<N>> {
 public:
  explicit Ranks(Use<N> use)
      : ByRow<N, Range<N>>(use.evaluator->budget(), use.rules(), Keys<N>(use).results,
                           [this](int64_t row) { return certain(row); }),
        keys_(use),
        equals_(use.template word<Equals>("ties")),
        ordered_(use.attributes().integer("sorted", 1) != 0) {}

  [[nodiscard]] bool has_joint_check() const override { return true; }

  std::optional<Violation> check_jointly(const Observed& got) override {
    for (int64_t row = 0; row < keys_.rows.count && keys_.rows.length > 0; ++row) {
      std::vector<int64_t> chosen(keys_.results.length);
      for (int64_t i = 0; i < std::ssize(chosen); ++i) {
        const double index = got(keys_.results.at(row, i));
        if (!(index >= 0 && index < static_cast<double>(keys_.rows.length)) ||
            index != std::floor(index)) {
          return Violation{keys_.results.at(row, i), "that is no index into its row"};
        }
        chosen[i] = static_cast<int64_t>(index);
      }
      if (auto violation = check_row(keys_.row(row), chosen)) {
        violation->position = keys_.results.at(row, violation->position);
        return violation;
      }
    }
    return std::nullopt;
  }

 private:
  using Row = std::vector<Range<N>>;

  // An index is certain where its key is clear of all others. The joint check has the rest.
  [[nodiscard]] Row certain(int64_t number) const {
    const Row row = keys_.row(number);
    const auto size = std::ssize(row);
    if (size == 0) return Row(keys_.results.length, Range<N>::anything());
    Row result(keys_.results.length, Range<N>::between(0, static_cast<double>(size - 1)));
    if (keys_.has_nan(row) || (!ordered_ && result.size() > 1)) return result;
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t i) { return nearest(row[i].low); });
    std::vector<N> least_after(size, N(kInfinity));
    for (int64_t i = size - 1; i > 0; --i)
      least_after[i - 1] = min(least_after[i], row[order[i]].low);
    N most_before = -kInfinity;
    for (int64_t i = 0; i < std::ssize(result); ++i) {
      const Range<N>& key = row[order[i]];
      if ((i == 0 || less(most_before, key.low)) &&
          (i + 1 == size || less(key.high, least_after[i]))) {
        result[i] = Range<N>::of(static_cast<double>(order[i]));
      }
      most_before = max(most_before, key.high);
    }
    return result;
  }

  [[nodiscard]] std::optional<Violation> check_row(const Row& row,
                                                   const std::vector<int64_t>& chosen) const {
    std::vector<bool> taken(row.size());
    for (int64_t place = 0; const int64_t index : chosen) {
      if (taken[index]) return Violation{place, "that index is in its row twice"};
      taken[index] = true;
      ++place;
    }
    if (chosen.empty() || keys_.has_nan(row)) return std::nullopt;
    int64_t last = 0;  // The place of the chosen element that most surely comes last.
    for (int64_t place = 1; place < std::ssize(chosen); ++place) {
      if (ordered_ && precedes(row, chosen[place], chosen[last]))
        return out_of_order(row, chosen[place], chosen[last], last);
      if (less(row[chosen[last]].low, row[chosen[place]].low) ||
          precedes(row, chosen[last], chosen[place]))
        last = place;
    }
    for (int64_t index = 0; index < std::ssize(row); ++index) {
      if (!taken[index] && precedes(row, index, chosen[last]))
        return out_of_order(row, index, chosen[last], last);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool precedes(const Row& row, int64_t a, int64_t b) const {
    if (less(row[a].high, row[b].low)) return true;
    const bool tied = equals_ != Equals::any && row[a].is_point() && row[b].is(nearest(row[a].low));
    return tied && (a < b) == (equals_ == Equals::first);
  }

  [[nodiscard]] Violation out_of_order(const Row& row, int64_t better, int64_t given,
                                       int64_t place) const {
    const char* why = keys_.negates ? "is larger" : "is smaller";
    if (!less(row[better].high, row[given].low))
      why = "is equal, and comes before it by the spec's tie rule";
    return {place, fmt::format("element {} of its row {}", better, why)};
  }

  Keys<N> keys_;
  Equals equals_;
  bool ordered_;
};

template <class N>
Made<N> ranks(Use<N> use) {
  return std::make_unique<Ranks<N>>(use);
}

}  // namespace

template <class N>
Rules<N> order_rules() {
  return {{"sort", sorted_values<N>}, {"topk", sorted_values<N>}, {"argsort", ranks<N>},
          {"argtopk", ranks<N>},      {"argmax", ranks<N>},       {"argmin", ranks<N>}};
}

template Rules<Ball> order_rules();
template Rules<Big> order_rules();

}  // namespace kerncheck::oracle
