// The rules for sorts, top-k and argmax. An answer passes if it is right for some values within the
// ranges of the inputs.

#include <numeric>

#include "oracle/intervals/flushing.hpp"
#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

// Which of two equal elements comes first, in the order of the words that `ties=` takes.
enum class TieOrder : uint8_t { any, first, last };

// Which elements of each row an op returns.
enum class Selection : uint8_t { all, top_k, largest, smallest };

// A node's rows, negated if need be so that what comes first is smallest.
template <class N>
struct SortKeys {
  using Row = std::vector<Range<N>>;

  BroadcastInput<N> input;
  Rows rows, results;
  bool negates;

  SortKeys(RuleContext<N> context, Selection selection)
      : input(context.input_as_is(0)), rows(context.rows()), results(rows) {
    const bool picks_one = selection == Selection::largest || selection == Selection::smallest;
    results.length = picks_one ? 1 : context.attributes().integer("k", rows.length);
    negates = selection == Selection::largest || selection == Selection::top_k ||
              context.attributes().flag("descending");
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
template <class N, Selection selection>
ValuesPtr<N> sorted_values(RuleContext<N> context) {
  const SortKeys<N> keys(context, selection);
  return context.by_row(keys.results, [context, keys, tiny = context.model().tiny](int64_t number) {
    auto row = keys.row(number);
    if (keys.has_nan(row))
      return typename SortKeys<N>::Row(keys.results.length, Range<N>::anything());
    // A comparison that flushes leaves zeros and subnormals in any order.
    const auto is_small = [&](const Range<N>& key) { return less(key.smallest(), N(tiny)); };
    const Range<N> small = with_flushed_ties<N>(Range<N>::of(0), row, context.model());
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

// The indices that an argsort, argtopk, argmax or argmin may return.
template <class N>
class RankIndices : public CachedRows<N, Range<N>> {
 public:
  RankIndices(RuleContext<N> context, Selection selection)
      : CachedRows<N, Range<N>>(context.evaluator->budget(), context.model(),
                                SortKeys<N>(context, selection).results,
                                [this](int64_t row) { return certain(row); }),
        keys_(context, selection),
        tie_order_(context.template word<TieOrder>("ties")),
        ordered_(context.attributes().integer("sorted", 1) != 0) {}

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
    const bool tied =
        tie_order_ != TieOrder::any && row[a].is_point() && row[b].is(nearest(row[a].low));
    return tied && (a < b) == (tie_order_ == TieOrder::first);
  }

  [[nodiscard]] Violation out_of_order(const Row& row, int64_t better, int64_t given,
                                       int64_t place) const {
    const char* why = keys_.negates ? "is larger" : "is smaller";
    if (!less(row[better].high, row[given].low))
      why = "is equal, and comes before it by the spec's tie rule";
    return {place, fmt::format("element {} of its row {}", better, why)};
  }

  SortKeys<N> keys_;
  TieOrder tie_order_;
  bool ordered_;
};

template <class N, Selection selection>
ValuesPtr<N> ranks(RuleContext<N> context) {
  return std::make_unique<RankIndices<N>>(context, selection);
}

}  // namespace

template <class N>
RuleTable<N> order_rules() {
  return {{"sort", sorted_values<N, Selection::all>}, {"topk", sorted_values<N, Selection::top_k>},
          {"argsort", ranks<N, Selection::all>},      {"argtopk", ranks<N, Selection::top_k>},
          {"argmax", ranks<N, Selection::largest>},   {"argmin", ranks<N, Selection::smallest>}};
}

template RuleTable<Ball> order_rules();
template RuleTable<MpfrNumber> order_rules();

}  // namespace kerncheck::oracle
