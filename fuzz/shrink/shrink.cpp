#include "fuzz/shrink/shrink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "fuzz/shrink/minimizer.hpp"
#include "fuzz/shrink/resize.hpp"
#include "generators/values.hpp"

namespace kerncheck {
namespace {

constexpr double kWorkPerAttempt = 500;
constexpr int kMaxValueAttempts = 400;
constexpr double kMaxCutAttempts = 100;
constexpr double kMaxCutWork = 5e5;

// Lower is plainer: 0, 1, and then by how long the value takes to write.
std::pair<size_t, double> plainness(double value) {
  if (value == 0 || value == 1) return {std::signbit(value) ? 1 : 0, value};
  if (!std::isfinite(value)) return {std::isnan(value) ? 101 : 100, 0};
  const std::string text = fmt::format("{}", static_cast<float>(value));
  return {text.find_last_not_of('0') + 1, std::abs(value)};
}

// Tries simpler schedules, layouts, sizes and values in turn, until a whole round changes nothing
// or the effort is spent.
class InputShrinker {
 public:
  InputShrinker(const Domain& domain, Case test, const std::function<bool(const Case&)>& fails,
                double effort)
      : domain_(domain), minimizer_(std::move(test), fails), effort_(effort) {}

  Case run(bool changes_values) {
    const double scan_effort = effort_ / 8;
    for (Case before; before != best() && effort_ > 0;) {
      before = best();
      plain_schedule();

      for (const TensorSpec& spec : domain_.tensors) plain_layout(spec);
      for (const DimSpec& dim : domain_.dims) lower(dim);
      for (const TensorSpec& spec : domain_.tensors) lower_layout(spec);
      if (before != best()) continue;
      for (const TensorSpec& spec : domain_.resolved(best())) {
        if (changes_values) simplify_values(spec);
      }
      if (before != best()) continue;
      for (const DimSpec& dim : domain_.dims) scan(dim, effort_ - scan_effort);
    }
    return best();
  }

 private:
  [[nodiscard]] const Case& best() const { return minimizer_.best(); }

  bool attempt(Case candidate) {
    effort_ -= kWorkPerAttempt;
    if (effort_ <= 0 || candidate == best()) return false;
    effort_ -= domain_.work(candidate);
    domain_.derive(candidate);
    return minimizer_.try_case(std::move(candidate));
  }

  template <class Change>
  bool attempt_on(const TensorSpec& spec, Change&& change) {
    Case candidate = best();
    change(candidate.tensors.at(spec.name));
    candidate.tensors.at(spec.name).repeat_expanded();
    return attempt(std::move(candidate));
  }

  bool attempt_size(const DimSpec& dim, int64_t value, Crop crop) {
    if (effort_ <= 0) return false;
    Dims dims = best().dims;
    dims[dim.name] = value;
    return attempt(resized(domain_, best(), dims, crop));
  }

  bool attempt_size(const DimSpec& dim, int64_t value) {
    using enum Crop::Strided;
    const bool strided = std::ranges::any_of(
        best().tensors, [](const auto& entry) { return !entry.second.is_dense(); });
    return attempt_size(dim, value, {}) || attempt_size(dim, value, {0}) ||
           attempt_size(dim, value, {std::max<int64_t>(value / 2, 1)}) ||
           (strided && (attempt_size(dim, value, {.strided = keep_strides}) ||
                        attempt_size(dim, value, {.strided = keep_span})));
  }

  void lower(const DimSpec& dim) {
    const DimValues values = dim.values(best());
    const auto rank = [&] { return values.rank_of(best().dims.at(dim.name)); };
    // A value below zero gets simpler as it rises.
    const int64_t origin = values.rank_of(0);
    if (rank() < origin) {
      bisect(-1, origin - rank(), [&](int64_t i) { return attempt_size(dim, values[origin - i]); });
      return;
    }
    std::set<int64_t> likely{origin, origin + 1, origin + 2, origin + 3};
    for (int64_t edge = 4; edge <= values[rank()]; edge *= 2) {
      likely.insert({values.rank_of(edge) - 1, values.rank_of(edge), values.rank_of(edge) + 1});
    }
    int64_t passing = origin - 1;
    for (const int64_t next : likely) {
      if (next < origin) continue;
      if (next >= rank() || attempt_size(dim, values[next])) break;
      passing = next;
    }
    bisect(passing, rank(), [&](int64_t i) { return attempt_size(dim, values[i]); });
    // The elements that matter may lie on both sides of some that do not.
    auto attempts = static_cast<int>(
        std::ceil(std::min(kMaxCutAttempts, kMaxCutWork / (domain_.work(best()) + 1))));
    for (int64_t cut = (rank() - origin + 1) / 2; cut > 0; cut /= 2) {
      for (int64_t from = 1; rank() - cut >= origin && from < values[rank() - cut] && attempts > 0;
           --attempts) {
        const int64_t width = values[rank()] - values[rank() - cut];
        if (!attempt_size(dim, values[rank() - cut], {from})) from += (width + 1) / 2;
      }
    }
  }

  // Failure need not be monotonic in a size, so the smaller ones are tried in turn.
  void scan(const DimSpec& dim, double until) {
    const DimValues values = dim.values(best());
    const int64_t current = values.rank_of(best().dims.at(dim.name));
    for (int64_t rank = values.rank_of(0); rank < current && effort_ > std::max(until, 0.0);
         ++rank) {
      if (attempt_size(dim, values[rank], {}) || attempt_size(dim, values[rank], {0})) return;
    }
  }

  void plain_schedule() {
    for (uint64_t seed = 0; seed < std::min<uint64_t>(best().schedule, 4); ++seed) {
      Case candidate = best();
      candidate.schedule = seed;
      attempt(std::move(candidate));
    }
  }

  void plain_layout(const TensorSpec& spec) {
    attempt_on(spec, [](TensorSlice& slice) { slice.layout.start = 0; });
    attempt_on(spec, [&](TensorSlice& slice) {
      slice.layout.strides = spec.strides_for(slice.tensor.shape);
    });
  }

  void lower_layout(const TensorSpec& spec) {
    const auto current = [&]() -> const TensorSlice& { return best().tensors.at(spec.name); };
    for (int64_t start = 0; start < std::min<int64_t>(current().layout.start, 4096);
         start += spec.start_step()) {
      attempt_on(spec, [&](TensorSlice& slice) { slice.layout.start = start; });
    }
    for (size_t axis = 0; current().is_expanded() && axis < spec.first_dense_axis(); ++axis) {
      attempt_on(spec, [&](TensorSlice& slice) {
        slice.layout.strides[axis] = 1;
        slice.layout.strides = spec.expanded_like(slice.layout.strides, slice.tensor.shape);
      });
    }
    for (size_t axis = 0; !current().is_expanded() && axis < spec.first_dense_axis(); ++axis) {
      AxisNesting nesting(spec, current());
      const int64_t padding = nesting.padding[axis];
      const auto with_padding = [&](int64_t value) {
        nesting.padding[axis] = value;
        return attempt_on(spec, [&](TensorSlice& slice) {
          slice.layout.strides =
              spec.strides_for(slice.tensor.shape, nesting.order, nesting.padding);
        });
      };
      int64_t value = 0;
      while (value < std::min<int64_t>(padding, 8) && !with_padding(value)) ++value;
      if (value == 8) bisect(7, padding, with_padding);
    }
  }

  // Sets the elements in a stretch to `value`, where that is plainer than what they hold.
  bool attempt_value(const TensorSpec& spec, int64_t first, int64_t count, double value) {
    const auto target = plainness(value = nearest_allowed(spec, value));
    return attempt_on(spec, [&](TensorSlice& slice) {
      for (int64_t i = first; i < std::min(first + count, slice.tensor.size()); ++i) {
        const double old = slice.tensor.value(i);
        if (old != value &&
            (target.first == 0 ? old != 0 || std::signbit(old) : target < plainness(old))) {
          slice.tensor.set_value(i, value);
        }
      }
    });
  }

  // A fault found among huge values may need only their ratios.
  void scale_down(const TensorSpec& spec) {
    const Tensor old = best().tensors.at(spec.name).tensor;
    double largest = 0;
    for (int64_t i = 0; i < old.size(); ++i) {
      if (std::isfinite(old.value(i))) largest = std::max(largest, std::abs(old.value(i)));
    }
    for (const double goal : {1.0, 1e2, 1e4, 1e8}) {
      if (largest < 1e3 * goal) return;
      const int shift = std::ilogb(goal) - std::ilogb(largest);
      const auto scale = [&](TensorSlice& slice) {
        for (int64_t i = 0; i < old.size(); ++i) {
          slice.tensor.set_value(i, std::ldexp(old.value(i), shift));
        }
      };
      if (attempt_on(spec, scale)) return;
    }
  }

  void simplify_values(const TensorSpec& spec) {
    if (!spec.read || spec.init || spec.from) return;
    const int64_t size = best().tensors.at(spec.name).tensor.size();
    const auto value_at = [&](int64_t i) { return best().tensors.at(spec.name).tensor.value(i); };
    scale_down(spec);
    // Splits only the stretches that could not be replaced whole.
    for (const double plain : {0.0, 1.0}) {
      std::vector<std::pair<int64_t, int64_t>> open{{0, size}};
      for (size_t i = 0; i < open.size() && i < kMaxValueAttempts && effort_ > 0; ++i) {
        const auto [first, count] = open[i];
        bool done = true;
        for (int64_t j = first; j < first + count && done; ++j)
          done = value_at(j) == 0 || value_at(j) == plain;
        if (attempt_value(spec, first, count, plain) || done || count < 2) continue;
        open.emplace_back(first, count / 2);
        open.emplace_back(first + count / 2, count - count / 2);
      }
    }
    for (int64_t i = 0, tried = 0; i < size && tried < 32; ++i) {
      const double value = value_at(i);
      if (value == 0 || value == 1) continue;
      ++tried;
      std::vector candidates{2.0, -1.0};
      for (int digits = 0; digits < 5 && std::isfinite(value); ++digits) {
        candidates.push_back(std::strtod(fmt::format("{:.{}e}", value, digits).c_str(), nullptr));
      }
      for (const double candidate : candidates) attempt_value(spec, i, 1, candidate);
    }
  }

  const Domain& domain_;
  Minimizer minimizer_;
  double effort_;
};

}  // namespace

Case shrink(const Domain& domain, Case test, const std::function<bool(const Case&)>& fails,
            double effort) {
  return InputShrinker(domain, std::move(test), fails, effort).run(true);
}

Case shrink_shapes(const Domain& domain, Case test, const std::function<bool(const Case&)>& fails,
                   double effort) {
  return InputShrinker(domain, std::move(test), fails, effort).run(false);
}

}  // namespace kerncheck
