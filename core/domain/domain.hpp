#pragma once

// Describes which cases a target must handle: its dimensions, its tensors and the result that it
// must compute. Generators draw cases from a Domain, and shrinkers stay inside it.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/domain/case.hpp"
#include "core/domain/slice_starts.hpp"
#include "core/spec/graph.hpp"
#include "core/spec/syntax.hpp"

namespace kerncheck {

/// The most work that a case may take, unless even the smallest case takes more. ShapeBinding::work
/// defines work.
inline constexpr double kMaxCaseWork = 1 << 24;
/// Hard limits on the elements and on the work of a case, which bind even the smallest case.
inline constexpr double kMaxCaseElements = 1 << 26;
inline constexpr double kMaxLeastWork = 0x1p35;
/// The most memory that the tensors of a giant case would take on a GPU.
inline constexpr double kMaxGiantBytes = 0x1p38;
/// No tensor reaches further than this from its buffer's start, in bytes.
inline constexpr int64_t kMaxSpanBytes = int64_t{1} << 40;

/// What a scale may be, unless its tensor says otherwise.
inline constexpr std::pair kScaleRange{0x1p-24, 0x1p24};
/// The values to generate for an index into `indexed`. They lie within the axis that the op reads
/// (for segments, the axis that it writes), unless the op's `mode` defines stray indices.
std::pair<double, double> index_range(const Shape& indexed, const Attributes& attributes);

/// The values that one dimension may take, as an ascending list that is never empty. A value's rank
/// is its place in the list.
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

/// The declaration of one named dimension: a range with a step, or a list of values in `one_of`.
struct DimSpec {
  std::string name;
  std::string where;     ///< "file:line" of the declaration, for errors.
  SyntaxNode low, high;  ///< Formulas over earlier dimensions.
  int64_t multiple_of = 1;
  std::vector<int64_t> one_of;

  /// The allowed values, given the dimensions that are declared before this one.
  [[nodiscard]] DimValues values(const Case& earlier) const;
};

/// Which strides a tensor may have: dense row-major ones, a dense last axis with any outer strides,
/// any that do not overlap, or those in TensorSpec::fixed_strides.
enum class StrideKind : uint8_t { contiguous, rows, any, fixed };

/// The declaration of one tensor: its dtype, its shape as formulas over the dimensions, and the
/// layouts and values that a caller may pass.
struct TensorSpec {
  std::string name;
  std::string where;  ///< "file:line" of the declaration, for errors.
  DType dtype = DType::f32;
  std::vector<SyntaxNode> shape;
  StrideKind strides = StrideKind::contiguous;
  int64_t align = 1;                 ///< Of the first element, in bytes.
  int64_t stride_multiple_of = 1;    ///< Applies to every stride that the file leaves free.
  int64_t max_span = kMaxSpanBytes;  ///< The most that View::span may be, in elements.
  std::optional<std::pair<double, double>> range;
  bool finite = false;
  std::optional<double> init;  ///< What the caller fills it with.
  bool scratch = false;        ///< Working memory, whose final contents are not judged.
  bool read = false;           ///< It has contents before the launch.
  bool assigned = false;       ///< It is an output.
  /// A range that depends on the dimensions. Domain::resolved turns it into `range`.
  std::optional<std::pair<SyntaxNode, SyntaxNode>> range_formulas;
  bool sorted = false;         ///< Each row rises.
  bool unique = false;         ///< No row holds a value twice.
  std::optional<bool> packed;  ///< Whether two 4-bit elements share a byte.
  bool shape_is_open = false;  ///< For an output: the graph gives its shape.
  Role role = Role::values;
  std::vector<double> also;  ///< Sentinels, which are allowed whatever the range.
  std::optional<SliceStartSpec> slices;
  /// Domain::resolved sets this for a table of slice starts.
  std::optional<SliceStartRules> start_rules;
  bool may_expand = false;  ///< Strides may be 0 too, as in a tensor that was broadcast.
  std::vector<SyntaxNode> fixed_strides;
  // Each of these two is a spec with one output, kComputed.
  std::shared_ptr<const Graph> from;   ///< Computes the contents from other inputs.
  std::shared_ptr<const Graph> valid;  ///< Where it is 0, the kernel is given garbage.
  bool is_source = false;  ///< Another tensor's `from` or `valid` reads it, so the kernel need not.

  static constexpr const char* kComputed = "kerncheck_computed";

  /// The tensor must start at a multiple of this many elements, so as to keep `align`.
  [[nodiscard]] int64_t start_step() const;
  /// The axes from this one on have dense strides.
  [[nodiscard]] size_t first_dense_axis() const;
  [[nodiscard]] bool allows(double value) const;
  /// Whether an element's value depends on those of others.
  [[nodiscard]] bool has_order() const { return sorted || unique || start_rules; }
  /// Strides that leave `padding[axis]` elements after each step, with the axes nested in `order`,
  /// outermost first. Empty vectors mean no padding and row-major order.
  [[nodiscard]] Strides strides_for(const Shape& extents, const std::vector<size_t>& order = {},
                                    const std::vector<int64_t>& padding = {}) const;
  /// The plainest strides for `extents` that are 0 wherever those in `pattern` are.
  [[nodiscard]] Strides expanded_like(const Strides& pattern, Shape extents) const;
};

/// The set of valid cases for one target, and the graph and contract that its outputs are judged
/// by. A case is valid if neither `refuse_shapes` nor `refuse_values` gives a reason against it.
struct Domain {
  std::vector<DimSpec> dims;
  std::vector<TensorSpec> tensors;
  Graph graph;
  std::string contract = "standard";  ///< The name of a Contract.
  std::string contract_where;
  /// Traces a reference function to get the graph for a case's sizes. If set, it replaces `graph`.
  std::function<std::shared_ptr<const Graph>(const Case&)> tracer;
  double max_work = kMaxCaseWork;
  bool has_schedule = false;  ///< Whether Case::schedule is drawn.
  /// In most cases either all tensors start aligned or none does, since each mixture is compiled
  /// anew.
  bool has_alike_starts = false;
  /// Fills in the tensors that have a `from`. It is called whenever a case's contents have changed.
  std::function<void(Case&)> derive = [](Case&) {};

  [[nodiscard]] std::shared_ptr<const Graph> graph_for(const Case& test) const;
  /// See ShapeBinding::work.
  [[nodiscard]] double work(const Case& test) const;
  /// The tensors, with the roles and ranges that they have in this case.
  [[nodiscard]] std::vector<TensorSpec> resolved(const Case& test) const;
  /// The allowed dimensions nearest below `wanted`. A dimension that `wanted` lacks gets its least
  /// value.
  [[nodiscard]] Dims nearest_dims(const Dims& wanted) const;
  /// A case with exactly these dimensions, the plainest layouts, and no contents.
  [[nodiscard]] Case shaped(Dims sizes, bool is_giant = false) const;
  /// Like `shaped`, for `nearest_dims(wanted)`. So `skeleton({})` is the smallest case.
  [[nodiscard]] Case skeleton(const Dims& wanted) const;
  /// Throws InputError unless the case has this domain's dimensions, tensors and dtypes.
  void require_same_names(const Case& test) const;
  /// Why the case's sizes or layouts are not allowed, if they are not.
  [[nodiscard]] std::optional<std::string> refuse_shapes(const Case& test) const;
  /// Why the case's contents are not allowed, if they are not.
  [[nodiscard]] std::optional<std::string> refuse_values(const Case& test) const;

 private:
  [[nodiscard]] std::optional<std::string> refuse_slice_starts(const Case& test) const;
};

}  // namespace kerncheck
