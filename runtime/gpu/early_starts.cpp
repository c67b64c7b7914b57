// Programmatic dependent launch. Such a launch may start while the one ahead of it on its stream
// still runs, and sees that one's stores only after `griddepcontrol.wait`. Here it runs afterwards,
// and what it accesses with no such wait before is compared with what the launch ahead accessed.

#include <fmt/format.h>

#include "runtime/gpu/launcher.hpp"

namespace kerncheck::runtime {
namespace {

// Whether the next launch may start before this kernel has run the instruction at `pc`. With no
// `launch_dependents`, it starts only when every block has exited.
bool may_follow_trigger(const ptx::DecodedKernel& kernel, uint32_t pc) {
  return std::ranges::any_of(kernel.code, [&](const ptx::Instruction& op) {
    return op.launches_dependents && kernel.reachable_from(op.pc)[pc];
  });
}

// Whether the next launch may start before the one ahead of this kernel has ended.
bool triggers_before_wait(const ptx::DecodedKernel& kernel) {
  const auto wait = std::ranges::find_if(kernel.code, &ptx::Instruction::waits_for_grid);
  return std::any_of(kernel.code.begin(), wait,
                     [](const ptx::Instruction& op) { return op.launches_dependents; });
}

}  // namespace

void Launcher::check_early_start(const ptx::Footprints& early, const Stream& stream,
                                 const Doer& doer) {
  using ptx::Footprint;
  const uint64_t tick = stream.clock.of(stream.number);
  Overlap& latest = overlaps_[stream.number];
  const uint64_t first = latest.next_tick == tick ? latest.first_tick : tick - 1;
  latest = triggers_before_wait(*doer.kernel) ? Overlap{tick + 1, first} : Overlap{};
  for (const auto& [address, ours] : early) {
    const ptx::Allocation* allocation = memory_.owner_of(address);
    if (!allocation) continue;
    for (const Memory::Record::Touch& ahead : memory_.record_of(address).touches) {
      if (ahead.stream != stream.number || streams_.host().covers(ahead.stream, ahead.tick))
        continue;
      const Doer& other = *ahead.doer;
      const Footprint& theirs = *ahead.footprint;
      for (const ptx::Conflict& conflict : ptx::conflicts_between(theirs, ours)) {
        if (!other.kernel && Footprint::stores(conflict.earlier))
          reporter_.note(doer.target,
                         fmt::format("before its griddepcontrol.wait it uses what {} stores, and "
                                     "whether the two may overlap was not checked",
                                     other.what));
        if (!other.kernel || ahead.tick < first) continue;
        const uint32_t pc = theirs.pcs[conflict.earlier];
        if (!Footprint::stores(conflict.earlier) && !may_follow_trigger(*other.kernel, pc))
          continue;
        const Defect defect{
            .kind = kinds::kRace,
            .summary =
                fmt::format("{} {} byte {} of {} before its griddepcontrol.wait, while {} that {} "
                            "it may still run",
                            doer.what, Footprint::verb(conflict.later), conflict.byte,
                            allocation->region.name, other.what, Footprint::verb(conflict.earlier)),
            .site = doer.kernel->sites[ours.pcs[conflict.later]],
            .hint =
                "put cudaGridDependencySynchronize(), or in Triton gdc_wait(), before this access",
            .other = other.kernel->sites[pc],
            .allocation = address};
        return memory_.report({doer.target, defect, doer.launch, "", doer.stack, other.stack});
      }
    }
  }
}

}  // namespace kerncheck::runtime
