#include "runtime/gpu/sampler.hpp"

#include <cstring>

#include "core/util/error.hpp"
#include "ptx/sampling/block_sample.hpp"

namespace kerncheck::runtime {

std::set<ptx::Allocation*> Sampler::arguments_of(const ptx::Launch& launch) const {
  std::set<ptx::Allocation*> found;
  for (size_t at = 0; at + sizeof(uint64_t) <= launch.parameters.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &launch.parameters[at], sizeof word);
    if (ptx::Allocation* allocation = memory_.owner_of(word)) found.insert(allocation);
  }
  return found;
}

std::optional<Defect> Sampler::run(const ptx::DecodedKernel& kernel, ptx::Launch launch,
                                   ptx::Footprints& footprints) {
  const std::set<ptx::Allocation*> arguments = arguments_of(launch);
  std::vector<ptx::TensorExtent> extents;
  for (ptx::Allocation* allocation : arguments) {
    if (memory_.giant_case->stale.contains(allocation->address))
      allocation->bytes.make_all_unwritten();
    extents.push_back({allocation->region.view.span(), allocation->region.element_bytes});
  }
  launch.sample = ptx::sample_blocks(launch.grid, extents);
  launch.schedule = 0;
  ptx::SampledExecutor executor(kernel);
  SampledOutcome outcome = executor.run(memory_.device, launch);
  if (outcome.defect && outcome.defect->kind == kinds::kUninitializedRead && totals.blocks > 0)
    throw Unsupported("a later launch needs what the other blocks would have written");
  totals.blocks += outcome.blocks;
  totals.steps += outcome.steps;
  if (!outcome.overflow.empty() && (outcome.defect || totals.overflow.empty()))
    totals.overflow = outcome.overflow;
  footprints = executor.footprints();
  const bool is_whole = outcome.blocks == ptx::volume(launch.grid);
  for (const ptx::Allocation* allocation : arguments) {
    const auto found = footprints.find(allocation->address);
    if (found != footprints.end() && !found->second.has_stores()) continue;
    const ptx::Footprint used = found == footprints.end() ? ptx::Footprint{} : found->second;
    const bool is_final = is_whole || executor.is_final(used);
    stored_[allocation->address] =
        is_final ? used.bytes[ptx::Footprint::kStored] : ptx::ByteRanges{};
    if (!is_whole && (!is_final || memory_.record_of(allocation->address).version != 0))
      memory_.giant_case->stale.insert(allocation->address);
  }
  return std::move(outcome.defect);
}

std::vector<uint64_t> Sampler::results_in(const ptx::Allocation& allocation, int width) const {
  const auto found = stored_.find(allocation.address);
  if (found == stored_.end()) return {};
  std::vector<uint64_t> offsets = ptx::spread_over(found->second, width);
  std::erase_if(offsets, [&](uint64_t at) { return !allocation.bytes.is_defined(at, width); });
  return offsets;
}

}  // namespace kerncheck::runtime
