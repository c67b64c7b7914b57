#include "ptx/checkers/race.hpp"

#include <fmt/core.h>

namespace kerncheck::ptx {
namespace {

bool is_copy(const Touch& touch) { return !is_threads(touch.past.actor); }

Site site_of(const Machine& machine, const Touch& touch) {
  Site site = machine.program->sites[touch.pc];
  site.thread = describe_thread(*machine.launch, touch.past.block, touch.thread);
  return site;
}

std::string noun(const Machine& machine, const Touch& touch, bool stores) {
  const char* name = stores ? "store" : "load";
  if (machine.program->code[touch.pc].order.is_atomic) name = "atomic";
  if (is_copy(touch)) name = stores ? "asynchronous copy's store" : "asynchronous copy's load";
  return fmt::format("the {} at {}", name, machine.program->sites[touch.pc].short_name());
}

const char* hint_for(const Race& race) {
  if (race.kind == Race::Kind::unproxied)
    return "put fence.proxy.async after the store, and before the barrier that leads to the copy";
  if (race.store.past.block != race.other.past.block) {
    if (race.store.block_only || race.other.block_only)
      return "the scope of one of them is its block, as for atomicAdd_block; give it the device's";
    return "blocks run in any order; give each its own elements, use atomics, or pass a flag after "
           "__threadfence()";
  }
  if (is_copy(race.store) || is_copy(race.other)) {
    return "a copy owns its bytes from its start until it is waited for, and other threads need a "
           "barrier before that start and after that wait";
  }
  return race.store.past.actor == race.other.past.actor
             ? "lanes need not run in step; put __syncwarp() between the two, or __syncthreads() "
               "if other warps share these bytes too"
             : "put __syncthreads(), or in Triton tl.debug_barrier(), between the two";
}

}  // namespace

Defect Race::describe(const Machine& machine, const std::string& fate) const {
  // A finding is known by its store's line, whichever of two stores came first.
  const bool swaps = kind == Kind::store && other.pc < store.pc;
  const Touch& first = swaps ? other : store;
  const Touch& second = swaps ? store : other;
  const Region& place = machine.memory.regions()[region];
  return {
      .kind = is_copy(store) || is_copy(other) ? kinds::kAsyncHazard : kinds::kRace,
      .summary = fmt::format("{} and {} meet in {}{} with no {} between them, and the value {}",
                             noun(machine, first, true), noun(machine, second, kind == Kind::store),
                             place.space == Space::shared ? "shared " : "", place.name,
                             kind == Kind::unproxied ? "proxy fence" : "order", fate),
      .site = site_of(machine, first),
      .tensor = place.buffer ? place.name : "",
      .hint = hint_for(*this),
      .other = site_of(machine, second)};
}

}  // namespace kerncheck::ptx
