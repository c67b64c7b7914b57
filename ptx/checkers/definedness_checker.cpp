// Reports an undefined or racy value that decides an address or a branch, or that reaches one of a
// case's tensors, and an output element that nothing wrote.

#include <fmt/core.h>

#include <utility>

#include "ptx/checkers/checkers.hpp"
#include "ptx/checkers/explain_origin.hpp"
#include "ptx/checkers/last_writers.hpp"
#include "ptx/exec/vectors.hpp"

namespace kerncheck::ptx {
namespace {

class DefinednessChecker : public Observer {
 public:
  explicit DefinednessChecker(const CheckerInputs& inputs)
      : writers_(*inputs.writers), races_(*inputs.races) {}

  void on_undefined(const Instruction& op, const Warp& warp, int lane, Origin origin,
                    std::string_view use) override {
    const Site site = warp.site(op.pc, lane);
    report(*warp.context, origin, fmt::format("decides {} at {}", use, site.short_name()), site);
  }

  // Outputs are looked at only now, since a kernel may park anything in one before the end.
  void on_finish(const LaunchContext& context) override {
    if (!context.launch->sample.empty()) return;
    for (const Region* region : context.memory.regions()) {
      if (region->buffer) check_races(context, *region);
    }
    for (const Region* region : context.memory.regions()) {
      if (region->buffer && region->buffer->role == Buffer::Role::output)
        check_output(context, *region);
    }
  }

 private:
  [[noreturn]] void report(const LaunchContext& context, Origin origin, const std::string& effect,
                           Site used) const {
    Defect defect = explain_origin(context, races_, origin, std::move(used));
    defect.summary += ' ' + effect;
    throw StopLaunch{std::move(defect)};
  }

  // A scratch tensor may stay undefined, but it must not hold a racy value, since someone reads it.
  void check_races(const LaunchContext& context, const Region& region) const {
    const TrackedBytes& memory = *region.memory;
    if (memory.launches_cited().empty()) return;
    for (uint64_t byte = 0; byte < memory.size(); ++byte) {
      if (memory.undefined_bits(byte) == 0) continue;
      const std::optional<Origin> origin = memory.origin(byte);
      if (!origin || origin->cause != Origin::Cause::race) continue;
      const int64_t position = static_cast<int64_t>(byte) / region.element_bytes;
      report(context, *origin, "reaches " + element_name(region, position), {});
    }
  }

  void check_output(const LaunchContext& context, const Region& region) const {
    const TrackedBytes& memory = *region.memory;
    if (with_vectors([&] { return memory.is_defined(0, memory.size()); })) return;
    int64_t first = -1;
    int64_t unwritten = 0;
    for (int64_t byte = 0, counted = -1; std::cmp_less(byte, memory.size()); ++byte) {
      if (memory.undefined_bits(byte) == 0) continue;
      const int64_t position = byte / region.element_bytes;
      if (const std::optional<Origin> origin = memory.origin(byte)) {
        report(context, *origin, "reaches " + element_name(region, position),
               writers_.last_writer(region.name, position));
      }
      if (first < 0) first = position;
      unwritten += std::exchange(counted, position) != position ? 1 : 0;
    }
    throw StopLaunch{
        {kinds::kUnwrittenOutput,
         fmt::format("{} was never written ({} of {} elements)", element_name(region, first),
                     unwritten, region.buffer->slice->tensor.size()),
         writers_.nearest_store(region.name, first), region.name,
         volume(context.launch->grid) == 0 ? "the grid is empty, so nothing ran" : ""}};
  }

  const LastWriters& writers_;
  const RaceDetector& races_;
};

}  // namespace

std::unique_ptr<Observer> make_definedness_checker(const CheckerInputs& inputs) {
  return std::make_unique<DefinednessChecker>(inputs);
}

}  // namespace kerncheck::ptx
