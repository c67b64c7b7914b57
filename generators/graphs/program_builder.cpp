#include "generators/graphs/program_builder.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/graphs/lowering.hpp"
#include "core/util/error.hpp"

namespace kerncheck {
namespace {

using Family = GraphCapabilities::Family;
using Leaf = Step::Leaf;

// By size: the most elements in one value. One op may do four times as much work.
constexpr std::array<int64_t, 3> kMostElements{1 << 10, 1 << 14, 1 << 19};
constexpr int64_t kLargestConstant = 256;

bool fits(const Shape& shape, int64_t most) {
  Shape filled = shape;
  std::ranges::replace(filled, 0, 1);
  return shape.size() <= kMaxRank && element_count(filled) <= most;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const GraphCapabilities& capabilities,
                               const SpellingLookup& spellings_for, const Steering& steering,
                               Random& choices, Size size)
    : random(choices),
      capabilities_(capabilities),
      spellings_for_(spellings_for),
      steering_(steering),
      size_(size),
      half_(one_of({DType::f16, DType::bf16})) {}

int64_t ProgramBuilder::extent() {
  if (size_ == Size::tall) return one_of<int64_t>({1, 2, 2, 3, 3, 3, 4, 5});
  const size_t kind = weighted({1.5, 15, size_ == Size::small ? 60.0 : 25.0, 22}, random);
  if (kind < 2) return static_cast<int64_t>(kind);
  if (kind == 2) return between(2, 6);
  return (int64_t{8} << random.below(size_ == Size::small ? 3 : 8)) + between(-1, 1);
}

int64_t ProgramBuilder::axis(int64_t rank) {
  require(rank > 0);
  if (favourite_axis && !random.one_in(5)) return *favourite_axis % rank;
  return random.below(rank);
}

Shape ProgramBuilder::broadcastable_to(Shape shape) {
  if (!random.one_in(3)) return shape;
  shape.erase(shape.begin(), shape.begin() + random.below(std::ssize(shape) + 1));
  for (int64_t& size : shape) size = random.one_in(3) ? 1 : size;
  return shape;
}

// The oracle has one narrowest format for a graph, and f16 and bf16 are each narrower in one way.
DType ProgramBuilder::dtype() {
  std::vector<double> weights;
  for (const DType dtype : capabilities_.dtypes) {
    const DTypeInfo& type = info(dtype);
    const bool is_half = type.format && type.bits == 16;
    const double common = size_ == Size::tall ? 100 : 14;
    weights.push_back(dtype == DType::f32                          ? common
                      : is_half                                    ? (dtype == half_ ? 7 : 0)
                      : dtype == DType::f64 || dtype == DType::i32 ? 3
                      : type.bits == 8 && capabilities_.family == Family::qdq ? 7
                                                                              : 1);
  }
  return capabilities_.dtypes[weighted(weights, random)];
}

size_t ProgramBuilder::leaf(const Shape& shape, DType dtype, Leaf kind) {
  require(fits(shape, kMostElements[static_cast<size_t>(size_)]));
  const size_t number = program.steps.size();
  Step& step = program.steps.emplace_back(Step{.dtype = dtype, .shape = shape, .leaf = kind});
  step.name = step.name_at(number);
  return number;
}

size_t ProgramBuilder::data(const Shape& shape, DType dtype, bool may_be_constant) {
  Leaf kind =
      capabilities_.family == Family::tags && random.below(5) < 2 ? Leaf::weight : Leaf::input;
  if (may_be_constant && element_count(shape) <= kLargestConstant && random.one_in(4))
    kind = Leaf::constant;
  return values.emplace_back(leaf(shape, dtype, kind));
}

size_t ProgramBuilder::constant(const Shape& shape, DType dtype) {
  return leaf(shape, dtype, Leaf::constant);
}

// An index that a model takes as an input would make an activation of any weight that it picks
// from.
size_t ProgramBuilder::control_leaf(const Shape& shape, DType dtype) {
  const bool varies = capabilities_.family == Family::values
                          ? element_count(shape) > kLargestConstant || !random.one_in(3)
                          : capabilities_.family == Family::qdq && random.one_in(10);
  return leaf(shape, dtype, varies ? Leaf::input : Leaf::constant);
}

size_t ProgramBuilder::start(std::optional<DType> given) {
  if (given == DType::f16 || given == DType::bf16) half_ = *given;
  if (size_ == Size::tall) {
    Shape shape(weighted({0, 1, 8, 1.5}, random));
    for (int64_t& size : shape) size = extent();
    shape[random.below(std::ssize(shape))] =
        (int64_t{1} << one_of({10, 12, 13, 14, 15, 15, 15, 16})) +
        one_of({1, 1, 1, 1, 1, 1, 0, -1});
    return fresh(shape, given ? *given : dtype(), false);
  }
  Shape shape(weighted({3, 14, 36, 23, 12, 5, 3, 2, 2}, random), 1);
  const int64_t first = random.below(std::ssize(shape) + 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    int64_t& size = shape[(first + i) % shape.size()];
    // Half the room is left for ops that grow their operand.
    for (size = extent(); !fits(shape, kMostElements[static_cast<size_t>(size_)] / 2);) size /= 2;
  }
  return data(shape, given ? *given : dtype(), false);
}

size_t ProgramBuilder::extra_operand(const Shape& shape, DType dtype) {
  std::vector<size_t> fitting = values;
  std::erase_if(fitting, [&](size_t step) {
    return program.steps[step].shape != shape || program.steps[step].dtype != dtype;
  });
  if (!fitting.empty() && !random.one_in(3)) return fitting[random.below(std::ssize(fitting))];
  if (shape.size() == 1 && info(dtype).bits >= 32 && capabilities_.spellings.contains("arange") &&
      random.one_in(8))
    return add("arange", {}, {{"stop", shape[0]}}, dtype);
  return fresh(shape, dtype, true);
}

// Matrices are often stored transposed, and compilers fold that into what reads them.
size_t ProgramBuilder::fresh(const Shape& shape, DType dtype, bool may_be_constant) {
  if (shape.size() < 2 || !random.one_in(size_ == Size::tall ? 2 : 8))
    return data(shape, dtype, may_be_constant);
  std::vector<int64_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  Shape stored = shape;
  std::swap(order.end()[-1], order.end()[-2]);
  std::swap(stored.end()[-1], stored.end()[-2]);
  return add("transpose", {data(stored, dtype, may_be_constant)}, {{"perm", order}});
}

void ProgramBuilder::spell(Step& step) {
  const auto choose = [&](const std::vector<std::string>& names, const auto& feature) {
    std::vector<double> weights;
    weights.reserve(names.size());
    for (const std::string& name : names)
      weights.push_back(steering_.weight(feature(step.op, name)));
    return names[weighted(weights, random)];
  };
  if (!capabilities_.contexts.empty() && size_ != Size::tall && random.one_in(6))
    step.context = choose(capabilities_.contexts, features::under);
  const std::vector<std::string> spellings = spellings_for_(program, program.steps.size() - 1);
  require(!spellings.empty());
  step.spelling = choose(spellings, features::spelled);
}

size_t ProgramBuilder::add(std::string_view op, std::vector<size_t> inputs, StepOptions options,
                           std::optional<DType> dtype) {
  require(capabilities_.spellings.contains(op) && program.steps.size() < kMaxSteps);
  const size_t number = program.steps.size();
  const DType type = dtype ? *dtype : program.steps[inputs[0]].dtype;
  Step& step = program.steps.emplace_back(
      Step{"", std::string(op), std::move(inputs), std::move(options), type});
  step.name = step.name_at(number);
  try {
    const BoundStep bound = bind_step(program, number);
    const int64_t most = kMostElements[static_cast<size_t>(size_)];
    require(fits(bound.shape, most) && bound.work <= 4 * static_cast<double>(most));
    step.shape = bound.shape;
  } catch (const InputError&) {
    throw UnsuitableOp{};
  }
  spell(step);
  require(random.uniform() < steering_.keep_chance(program, number));
  return values.emplace_back(number);
}

void ProgramBuilder::truncate(size_t count) {
  program.steps.resize(count);
  std::erase_if(values, [&](size_t step) { return step >= count; });
}

}  // namespace kerncheck
