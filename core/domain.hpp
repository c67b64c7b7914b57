#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/case.hpp"
#include "core/graph.hpp"
#include "core/syntax.hpp"
#include "core/walk.hpp"

namespace kerncheck {

/// No case has more work than this, unless the smallest has; see Binding::work.
inline constexpr double kMaxCaseWork = 1 << 24;
/// Not even the smallest case may have more elements in its tensors, or more work, than these.
inline constexpr double kMaxCaseElements = 1 << 26;
inline constexpr double kMaxLeastWork = 0x1p35;
/// No tensor reaches further than this from its buffer's start, in bytes.
inline constexpr int64_t kMaxSpanBytes = int64_t{1} << 40;

/// What a scale may be, unless its tensor says otherwise.
inline constexpr std::pair kScaleRange{0x1p-24, 0x1p24};
/// An index must lie within the axis that it reads, or for segments the axis that it writes, unless
/// the op says what becomes of others.
std::pair<double, double> index_range(const Shape& indexed, const Attributes& attributes);

/// The values of one dimension, in ascending order.
class DimValues {
 public:
  DimValues(int64_t low, int64_t high, int64_t step);
  explicit DimValues(std::vector<int64_t> listed);

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] int64_t operator[](int64_t rank) const;
  [[nodiscard]] int64_t back() const { return (*this)[count_ - 1]; }
  /// The rank of the largest value that is at most `value`, or else 0.
  [[nodiscard]] int64_t rank_of(int64_t value) const;
  [[nodiscard]] int64_t nearest_below(int64_t value) const { return (*this)[rank_of(value)]; }

 private:
  std::vector<int64_t> listed_;
  int64_t first_ = 0;
  int64_t step_ = 1;
  int64_t count_ = 0;
};

struct DimSpec {
  std::string name;
  std::string where;
  Syntax low, high;  ///< Formulas over earlier dimensions.
  int64_t multiple_of = 1;
  std::vector<int64_t> one_of;

  [[nodiscard]] DimValues values(const Case& earlier) const;
};

enum class StrideKind : uint8_t { contiguous, rows, any, fixed };

struct TensorSpec {
  std::string name;
  std::string where;
  DType dtype = DType::f32;
  std::vector<Syntax> shape;
  StrideKind strides = StrideKind::contiguous;
  int64_t align = 1;               ///< Of the first element, in bytes.
  int64_t stride_multiple_of = 1;  ///< Applies to every stride that the file leaves free.
  int64_t max_span = kMaxSpanBytes;
  std::optional<std::pair<double, double>> range;
  bool finite = false;
  std::optional<double> init;  ///< What the caller fills it with.
  bool scratch = false;
  bool read = false;      ///< It has contents before the launch.
  bool assigned = false;  ///< It is an output.
  /// A range that depends on the dimensions. Domain::resolved turns it into `range`.
  std::optional<std::pair<Syntax, Syntax>> range_formulas;
  bool sorted = false;         ///< Each row rises.
  bool unique = false;         ///< No row holds a value twice.
  std::optional<bool> packed;  ///< Whether two 4-bit elements share a byte.
  bool shape_is_open = false;  ///< For an output: the graph gives its shape.
  Role role = Role::values;
  std::vector<double> also;  ///< Sentinels, which are allowed whatever the range.
  std::optional<WalkRules> slices;
  std::optional<Walk> walk;  ///< Domain::resolved sets it for a table of slice starts.
  std::vector<Syntax> fixed_strides;

  [[nodiscard]] int64_t start_step() const;
  /// The axes from this one on have dense strides.
  [[nodiscard]] size_t first_dense_axis() const;
  [[nodiscard]] bool allows(double value) const;
  /// Strides that leave `padding[axis]` elements after each step, with the axes nested in `order`,
  /// outermost first. Empty vectors mean no padding and row-major order.
  [[nodiscard]] Strides strides_for(const Shape& extents, const std::vector<size_t>& order = {},
                                    const std::vector<int64_t>& padding = {}) const;
};

/// The caller's side of the bargain: what may be passed, and what must come back.
struct Domain {
  std::vector<DimSpec> dims;
  std::vector<TensorSpec> tensors;
  Graph graph;
  std::string contract = "standard";
  std::string contract_where;
  /// If set, it gives the graph for a case's sizes, in place of `graph`.
  std::function<std::shared_ptr<const Graph>(const Case&)> tracer;
  double max_work = kMaxCaseWork;
  bool has_schedule = false;  ///< Its cases have one; see Case::schedule.

  [[nodiscard]] std::shared_ptr<const Graph> graph_for(const Case& test) const;
  /// See Binding::work.
  [[nodiscard]] double work(const Case& test) const;
  /// The tensors, with the roles and ranges that they have in this case.
  [[nodiscard]] std::vector<TensorSpec> resolved(const Case& test) const;
  /// The allowed dimensions nearest below `wanted`, and the least where it has none.
  [[nodiscard]] Dims nearest_dims(const Dims& wanted) const;
  /// A case with exactly these dimensions, the plainest layouts, and no contents.
  [[nodiscard]] Case shaped(Dims sizes) const;
  /// The same, for the allowed dimensions nearest below `wanted`.
  [[nodiscard]] Case skeleton(const Dims& wanted) const;
  /// Throws InputError unless the case has this domain's dimensions, tensors and dtypes.
  void require_same_names(const Case& test) const;
  /// Why the case's sizes or layouts are not allowed, if they are not.
  [[nodiscard]] std::optional<std::string> refuse_shapes(const Case& test) const;
  /// Why its contents are not allowed, if they are not.
  [[nodiscard]] std::optional<std::string> refuse_values(const Case& test) const;

 private:
  [[nodiscard]] std::optional<std::string> refuse_walks(const Case& test) const;
};

}  // namespace kerncheck
