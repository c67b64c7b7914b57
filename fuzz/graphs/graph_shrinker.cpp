#include "fuzz/graphs/graph_shrinker.hpp"

#include <algorithm>
#include <set>

#include "core/ops/op_def.hpp"
#include "core/util/error.hpp"
#include "fuzz/search/interrupt.hpp"
#include "fuzz/shrink/shrink.hpp"
#include "generators/graphs/programs.hpp"

namespace kerncheck {
namespace {

using Family = GraphCapabilities::Family;
using Leaf = Step::Leaf;

bool needs_another_build(const Case& a, const Case& b) {
  return a.program != b.program || std::ranges::any_of(a.program.steps, [&](const Step& step) {
           if (!step.is_leaf()) return false;
           const TensorSlice& ours = a.tensors.at(step.name);
           const TensorSlice& theirs = b.tensors.at(step.name);
           return ours.layout.strides != theirs.layout.strides ||
                  (step.leaf != Leaf::input && ours.tensor != theirs.tensor);
         });
}

}  // namespace

GraphShrinker::GraphShrinker(GraphRunner& runner, Case test, GraphDefect fault, int64_t effort)
    : runner_(runner),
      minimizer_(std::move(test),
                 [this](const Case& candidate) { return has_same_fault(candidate); }),
      fault_(std::move(fault)),
      effort_(effort),
      builds_(effort * runner.capabilities().builds_per_shrink) {}

// Where the op at fault is known it must stay the same. Otherwise that is what shrinking finds out.
bool GraphShrinker::has_same_fault(const Case& candidate) {
  if (needs_another_build(candidate, best()) && builds_-- <= 0) return false;
  const bool by_tags = runner_.capabilities().family == Family::tags;
  const bool by_op = best().program.stepwise && fault_.defect.kind != kinds::kCrash;
  GraphCaseResult checked = runner_.check(candidate);
  const auto same = std::ranges::find_if(checked.faults, [&](const GraphDefect& other) {
    if (other.defect.kind != fault_.defect.kind) return false;
    if (by_tags && !fault_.evidence.tag.empty())
      return other.defect.culprit == fault_.defect.culprit;
    return by_tags || !by_op ||
           candidate.program.steps[other.evidence.step].op == steps()[fault_.evidence.step].op;
  });
  if (same == checked.faults.end()) return false;
  fault_ = std::move(*same);
  return true;
}

bool GraphShrinker::attempt(const std::function<void(Case&)>& change, Crop crop) {
  if (builds_ <= 0) return false;
  Case candidate = best();
  change(candidate);
  if (candidate == best()) return false;
  const auto whole =
      settled(std::move(candidate), runner_.capabilities(), runner_.spellings_for(), crop);
  return whole && minimizer_.try_case(*whole);
}

bool GraphShrinker::remove_step(size_t step) {
  const Step old = steps()[step];
  if (old.is_leaf()) return false;
  if (!old.returned) {
    if (runner_.capabilities().family == Family::tags &&
        attempt([&](Case& test) { cut(test, step, Leaf::weight, seen_); }))
      return true;
    if (attempt([&](Case& test) { cut(test, step, Leaf::input, seen_); })) return true;
  }
  if (old.returned && attempt([&](Case& test) { test.program.steps[step].returned = false; }))
    return true;
  for (size_t which = 0; which < old.inputs.size(); ++which) {
    const size_t input = old.inputs[which];
    const bool is_read = std::ranges::any_of(
        steps(), [&](const Step& user) { return std::ranges::count(user.inputs, step) > 0; });
    const bool stands_in = find_op(old.op).role(which) == Role::values &&
                           (steps()[input].dtype == old.dtype || !is_read);
    if (stands_in && attempt([&](Case& test) { bypass(test.program, step, input); })) return true;
  }
  return false;
}

void GraphShrinker::remove_steps() {
  const GraphCapabilities& capabilities = runner_.capabilities();
  const auto keep_only_the_fault = [&](Case& test) {
    for (Step& step : test.program.steps) step.returned = false;
    test.program.steps[fault_.evidence.step].returned = true;
  };
  attempt(keep_only_the_fault);
  if (capabilities.family != Family::tags) {
    Case apart = best();
    apart.program.stepwise = true;
    seen_ = runner_.check(apart).outputs;
    if (minimizer_.try_case(apart)) attempt(keep_only_the_fault);
  }
  for (size_t step = steps().size(); step-- > 0;) {
    if (remove_step(step)) step = steps().size();
  }
  for (size_t step = 0; step < steps().size(); ++step)
    attempt([&](Case& test) { test.program.steps[step].context.clear(); });
}

void GraphShrinker::generalise() {
  for (size_t step = 0; step < steps().size(); ++step) {
    const Step old = steps()[step];
    if (old.is_leaf() || old.op == "reshape" || !find_op(old.op).only_moves()) continue;
    const bool by_tags = runner_.capabilities().family == Family::tags;
    if (by_tags ? old.context.empty() : best().program.stepwise) continue;
    for (const size_t input : std::set(old.inputs.begin(), old.inputs.end())) {
      const auto replace = [&](Case& test) {
        Step& own = test.program.steps[step];
        own.op = "reshape";
        own.inputs = {input};
        own.options = {{"shape", old.shape}};
      };
      if (steps()[input].dtype == old.dtype && attempt(replace)) break;
    }
  }
}

void GraphShrinker::lower_extent(int64_t extent, const AxisFilter& filter) {
  const auto shrinks_to = [&](int64_t size) {
    const auto change = [&](Case& test) { change_extents(test.program, extent, size, filter); };
    const bool matters = runner_.capabilities().family != Family::tags;
    if (!attempt(change) && !(matters && attempt(change, {0}))) return false;
    extent = size;
    return true;
  };
  // Faults gather just past a power of two, and between two of those they are taken as monotonic.
  int64_t passing = 0;
  for (int64_t size = 1; size < extent && !shrinks_to(size);
       size = size < 3 ? size + 1 : 2 * size - 1)
    passing = size;
  if (extent - passing <= 1 || !shrinks_to(extent - 1)) return;
  bisect(passing, extent, shrinks_to);
}

// All equal extents together, then those of one axis, and then each alone.
void GraphShrinker::lower_extents() {
  std::set<int64_t, std::greater<>> extents;
  for (const Step& step : steps()) extents.insert(step.shape.begin(), step.shape.end());
  for (const int64_t extent : extents) lower_extent(extent, [](size_t, int64_t) { return true; });
  for (size_t step = 0; step < steps().size(); ++step) {
    for (int64_t back = 0; back < steps()[step].rank(); ++back) {
      const auto extent = [&] {
        return back < steps()[step].rank() ? steps()[step].shape.end()[-1 - back] : 0;
      };
      const auto times = [&](const Step& other) {
        return std::ranges::count(other.shape, extent());
      };
      if (extent() > 64 || std::ranges::none_of(steps(), times)) continue;
      if (times(steps()[step]) > 1)
        lower_extent(extent(), [&](size_t, int64_t at) { return at == back; });
      lower_extent(extent(), [&](size_t leaf, int64_t at) { return leaf == step && at == back; });
    }
  }
}

// An op that does nothing may lose a tag too, but makes a poor bug report.
void GraphShrinker::drop_axes() {
  const int64_t least_rank = runner_.capabilities().family == Family::tags ? 1 : 0;
  for (auto back = static_cast<int64_t>(kMaxRank); back-- > 0;) {
    const auto has_one = [&](const Step& step) {
      return step.is_leaf() && std::max(back, least_rank) < step.rank() &&
             step.shape.end()[-1 - back] == 1;
    };
    if (std::ranges::any_of(steps(), has_one))
      attempt([&](Case& test) { drop_axis(test, back, {}); });
    for (size_t step = 0; step < steps().size(); ++step) {
      if (has_one(steps()[step])) attempt([&](Case& test) { drop_axis(test, back, step); });
    }
  }
}

void GraphShrinker::simplify_options(size_t step) {
  const Step old = steps()[step];
  const auto edit = [&](const auto& change) {
    return attempt([&](Case& test) { change(test.program.steps[step]); });
  };
  if (old.is_leaf()) {
    if (old.leaf == Leaf::constant && runner_.capabilities().family == Family::values)
      edit([](Step& own) { own.leaf = Leaf::input; });
    return;
  }
  edit([](Step& own) { own.spelling.clear(); });
  if (old.options.contains("part")) edit([](Step& own) { own.options["part"] = 0; });
  const int64_t least = runner_.capabilities().family == Family::tags ? 2 : 0;  // See drop_axes.
  for (const auto& entry : old.options) {
    const auto* number = std::get_if<int64_t>(&entry.second);
    for (int64_t plain = least; number && plain < std::min<int64_t>(std::abs(*number), 3);
         ++plain) {
      const bool counts = entry.first == "k" || entry.first == "size";
      if ((plain > 0 || !counts) && edit([&](Step& own) { own.options[entry.first] = plain; }))
        break;
    }
  }
  const OpDef& op = find_op(old.op);
  for (size_t which = old.inputs.size(); which-- > 0 && old.inputs.size() > 2;) {
    const bool may_go = op.max_inputs > kMaxRank ||
                        (which + 1 == old.inputs.size() && op.role(which) != Role::scale);
    if (may_go && edit([&](Step& own) {
          own.inputs.erase(own.inputs.begin() + static_cast<ptrdiff_t>(which));
        }))
      return;
  }
}

void GraphShrinker::simplify_types() {
  std::set<DType> floats;
  for (const Step& step : steps()) {
    if (info(step.dtype).format && info(step.dtype).bits >= 16) floats.insert(step.dtype);
  }
  attempt([](Case& test) { change_dtype(test, DType::i16, DType::i8); });
  for (const DType dtype : floats)
    attempt([&](Case& test) { change_dtype(test, dtype, DType::f32); });
  const GraphCapabilities::Mode& plainest = runner_.capabilities().modes[0];
  attempt([&](Case& test) {
    test.program.mode = plainest.name;
    test.program.stepwise |= !plainest.fuses;
  });
}

// Tags do not depend on values, and their effects show best on those that were drawn.
void GraphShrinker::simplify_values() {
  if (runner_.capabilities().family == Family::tags) return;
  const Domain domain = domain_of(best().program, runner_.capabilities());
  shrink(
      domain, best(),
      [&](const Case& candidate) {
        return !domain.refuse_values(candidate) && minimizer_.try_case(candidate);
      },
      static_cast<double>(effort_) * kShrinkEffort / 2);
}

Finding GraphShrinker::finish() {
  for (Program before; before != best().program && builds_ > 0 && !interrupted();) {
    before = best().program;
    simplify_types();
    lower_extents();
    drop_axes();
    for (size_t step = 0; step < steps().size(); ++step) simplify_options(step);
    seen_.clear();
    for (size_t step = steps().size(); step-- > 0 && best().program.op_count() > 1;) {
      if (remove_step(step)) step = steps().size();
    }
  }
  Case tidy = best();
  rename(tidy);
  builds_ = std::max<int64_t>(builds_, 0) + 1;
  minimizer_.try_case(tidy);
  const std::pair lively(best(), fault_);
  simplify_values();
  try {
    return runner_.confirm(best(), fault_);
  } catch (const Unsupported&) {
    // A read of stray memory may well give zeros in a new process, and zeros are what is left now.
    if (lively.first == best()) throw;
    return runner_.confirm(lively.first, lively.second);
  }
}

}  // namespace kerncheck
