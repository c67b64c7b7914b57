#include "oracle/strips/strip_evaluator.hpp"

#include "oracle/rules/rule.hpp"

namespace kerncheck::oracle {
namespace {

constexpr double kLeastWork = 96;
constexpr double kLeastMemory = 1 << 20;
// A rule's strips lie on the stack while it reads its inputs, so their chains must be short.
constexpr int kMostDepth = 128;

// A node's single elements, packed into strips.
class PackedElements : public NodeValues<Strip> {
 public:
  PackedElements(Evaluator<Ball>& evaluator, size_t node) : evaluator_(evaluator), node_(node) {}

  [[nodiscard]] Form form() const override { return evaluator_.values(node_).form(); }
  Range<Strip> range(const Positions& at) override {
    return pack(at, ranges_, &NodeValues<Ball>::range);
  }
  OpenSum<Strip> open_sum(const Positions& at) override {
    return pack(at, sums_, &NodeValues<Ball>::open_sum);
  }
  OpenProduct<Strip> open_product(const Positions& at) override {
    return pack(at, products_, &NodeValues<Ball>::open_product);
  }

 private:
  template <class T, class Element>
  const T& pack(const Positions& at, std::unique_ptr<LatestStrip<T>>& latest,
                Element (NodeValues<Ball>::*read)(int64_t)) {
    if (!latest) latest = std::make_unique<LatestStrip<T>>();
    return latest->get(at, [&](const Positions&) {
      NodeValues<Ball>& elements = evaluator_.values(node_);
      T result;
      LaneAssembler<T> assembler(result);
      for (int64_t lane = 0, count = 0; lane < at.count; lane += count) {
        for (count = 1; lane + count < at.count && at[lane + count] == at[lane];) ++count;
        try {
          assembler.put(lane, count, (elements.*read)(at[lane]));
        } catch (const Undecided&) {
          continue;
        }
      }
      return result;
    });
  }

  Evaluator<Ball>& evaluator_;
  size_t node_;
  std::unique_ptr<LatestStrip<Range<Strip>>> ranges_;
  std::unique_ptr<LatestStrip<OpenSum<Strip>>> sums_;
  std::unique_ptr<LatestStrip<OpenProduct<Strip>>> products_;
};

// A node's strips, read one lane at a time. The node's own rule gives what they leave out.
class UnpackedStrips : public NodeValues<Ball> {
 public:
  UnpackedStrips(NodeValues<Strip>& strips, ValuesPtr<Ball> by_rule, int64_t size,
                 CacheBudget& budget)
      : strips_(strips),
        by_rule_(std::move(by_rule)),
        size_(size),
        ranges_(budget, sizeof(Range<Strip>)),
        sums_(budget, sizeof(OpenSum<Strip>)),
        products_(budget, sizeof(OpenProduct<Strip>)) {}

  [[nodiscard]] Form form() const override { return by_rule_->form(); }
  Range<Ball> range(int64_t i) override {
    return unpack(i, ranges_, &NodeValues<Strip>::range, &NodeValues<Ball>::range);
  }
  OpenSum<Ball> open_sum(int64_t i) override {
    return unpack(i, sums_, &NodeValues<Strip>::open_sum, &NodeValues<Ball>::open_sum);
  }
  OpenProduct<Ball> open_product(int64_t i) override {
    return unpack(i, products_, &NodeValues<Strip>::open_product, &NodeValues<Ball>::open_product);
  }

 private:
  template <class T, class Element>
  Element unpack(int64_t i, RowCache<T>& cache,
                 T (NodeValues<Strip>::*read_strip)(const Positions&),
                 Element (NodeValues<Ball>::*read_element)(int64_t)) {
    const int64_t lane = i % Strip::kLanes;
    const T& strip = cache.get(i / Strip::kLanes, [&] {
      return (strips_.*read_strip)(Positions::along(0, 1, size_, i - lane));
    });
    const std::optional<Element> element = lane_of<Element>(strip, lane);
    return element ? *element : (*by_rule_.*read_element)(i);
  }

  NodeValues<Strip>& strips_;
  ValuesPtr<Ball> by_rule_;
  int64_t size_;
  RowCache<Range<Strip>> ranges_;
  RowCache<OpenSum<Strip>> sums_;
  RowCache<OpenProduct<Strip>> products_;
};

std::vector<bool> shallow_nodes(const Graph& graph) {
  std::vector<int> depths(graph.nodes.size());
  std::vector<bool> result(depths.size());
  for (size_t node = 0; node < depths.size(); ++node) {
    for (const size_t input : graph.nodes[node].inputs)
      depths[node] = std::max(depths[node], depths[input] + 1);
    result[node] = depths[node] <= kMostDepth;
  }
  return result;
}

}  // namespace

bool StripEvaluator::suits(const BoundGraph& bound, const ErrorModel& model, double memory) {
  return bound.binding.work >= kLeastWork && memory >= kLeastMemory &&
         model.huge <= kF32.max_finite();
}

StripEvaluator::StripEvaluator(const BoundGraph& bound, const ErrorModel& model, double memory)
    : may_use_strips_(shallow_nodes(bound.graph)),
      in_strips_(bound.graph.nodes.size()),
      strips_(bound, model, memory, std::bind_front(&StripEvaluator::strips_of, this)),
      elements_(bound, model, memory, std::bind_front(&StripEvaluator::elements_of, this)) {}

ValuesPtr<Strip> StripEvaluator::strips_of(size_t node, ValuesPtr<Strip> by_rule) {
  if (!by_rule || !may_use_strips_[node]) return std::make_unique<PackedElements>(elements_, node);
  // Leaves and moved elements are as quick to read singly.
  const OpDef* op = strips_.bound().graph.nodes[node].op;
  if (op && !op->movement) in_strips_[node] = by_rule.get();
  return by_rule;
}

ValuesPtr<Ball> StripEvaluator::elements_of(size_t node, ValuesPtr<Ball> by_rule) {
  if (may_use_strips_[node]) strips_.values(node);
  if (!in_strips_[node]) return by_rule;
  return std::make_unique<UnpackedStrips>(*in_strips_[node], std::move(by_rule),
                                          element_count(strips_.bound().binding.shapes[node]),
                                          elements_.budget());
}

}  // namespace kerncheck::oracle
