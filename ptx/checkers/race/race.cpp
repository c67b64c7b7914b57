// Words the finding for a race: its two accesses, and the synchronisation that is missing.

#include "ptx/checkers/race/race.hpp"

#include <fmt/core.h>

namespace kerncheck::ptx {
namespace {

bool is_copy(const AccessRecord& record) { return !is_threads(record.epoch.actor); }

Site site_of(const LaunchContext& context, const AccessRecord& record) {
  Site site = context.kernel->sites[record.pc];
  site.thread = describe_thread(*context.launch, record.epoch.block, record.thread);
  return site;
}

std::string noun(const LaunchContext& context, const AccessRecord& record, bool stores) {
  const char* name = stores ? "store" : "load";
  if (context.kernel->code[record.pc].order.is_atomic) name = "atomic";
  if (is_copy(record)) name = stores ? "asynchronous copy's store" : "asynchronous copy's load";
  if (is_products(record.epoch.actor)) name = "wgmma's load";
  return fmt::format("the {} at {}", name, context.kernel->sites[record.pc].short_name());
}

const char* hint_for(const Race& race, const LaunchContext& context, const Region& place) {
  if (race.kind == Race::Kind::unfenced_map)
    return "a tensor map that a kernel stores needs fence.proxy.tensormap::generic with .release "
           "after the store, and with .acquire before the copy";
  if (race.kind == Race::Kind::unproxied)
    return "put fence.proxy.async, for the space that is stored to, after the store and before the "
           "barrier that leads to the copy or the wgmma";
  if (race.kind == Race::Kind::refill)
    return "the load may still be in flight when its thread frees the slot; use the value first, "
           "or put fence.proxy.async between the load and the copy";
  if (is_products(race.other.epoch.actor)) {
    return "a wgmma reads its operands at any time from its start until its wait_group; wait for "
           "the store before that start, or free the slot only after that wait";
  }
  if (race.store.epoch.block != race.other.epoch.block) {
    if (race.store.block_only || race.other.block_only)
      return "the scope of one of them is its block, as for atomicAdd_block; give it the device's";
    if (place.space == Space::shared)
      return "put cluster.sync() between the two, or an mbarrier whose arrival has .cluster scope";
    if (context.kernel->code[race.store.pc].order.cluster_only ||
        context.kernel->code[race.other.pc].order.cluster_only)
      return "the scope of one of them is its cluster; give it the device's";
    return "blocks run in any order; give each its own elements, use atomics, or pass a flag after "
           "__threadfence()";
  }
  if (is_copy(race.store) || is_copy(race.other)) {
    return "a copy owns its bytes from its start until it is waited for, and other threads need a "
           "barrier before that start and after that wait";
  }
  return race.store.epoch.actor == race.other.epoch.actor
             ? "lanes need not run in step; put __syncwarp() between the two, or __syncthreads() "
               "if other warps share these bytes too"
             : "put __syncthreads(), or in Triton tl.debug_barrier(), between the two";
}

}  // namespace

Defect Race::describe(const LaunchContext& context) const {
  // A finding is known by its store's line, whichever of two stores came first.
  const bool swaps = kind == Kind::store && other.pc < store.pc;
  const AccessRecord& first = swaps ? other : store;
  const AccessRecord& second = swaps ? store : other;
  const Region& place = *context.memory.regions()[region];
  return {
      .kind = is_copy(store) || is_copy(other) || kind == Kind::unfenced_map ? kinds::kAsyncHazard
                                                                             : kinds::kRace,
      .summary = fmt::format("{} and {} meet in {}{} with no {} between them, and the value",
                             noun(context, first, true), noun(context, second, kind == Kind::store),
                             place.space == Space::shared ? "shared " : "", place.name,
                             kind >= Kind::unproxied ? "proxy fence" : "order"),
      .site = site_of(context, first),
      .tensor = place.buffer ? place.name : "",
      .hint = hint_for(*this, context, place),
      .other = site_of(context, second),
      .allocation = place.allocation_address()};
}

}  // namespace kerncheck::ptx
