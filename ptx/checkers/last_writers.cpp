// Finds the line to blame for an element of an output.

#include "ptx/checkers/last_writers.hpp"

#include <algorithm>

namespace kerncheck::ptx {
namespace {

const Region& region_named(const LaunchContext& context, std::string_view name) {
  return **std::ranges::find_if(context.memory.regions(), [&](const Region* region) {
    return region->buffer && region->name == name;
  });
}

}  // namespace

std::string element_name(const Region& region, int64_t position) {
  const Shape& shape = region.buffer->slice->tensor.shape;
  return shape.empty() ? region.name : region.name + bracketed(coordinates(shape, position));
}

AccessRecord LastWriters::last_store(const Region& region, int64_t position) const {
  for (const RaceDetector* races : detectors_) {
    const AccessRecord store =
        races->last_store(region, position * region.element_bytes, region.element_bytes);
    if (store.epoch.time != 0) return store;
  }
  return {};
}

Site LastWriters::last_writer(std::string_view output, int64_t position) const {
  const AccessRecord store = last_store(region_named(*context_, output), position);
  if (store.epoch.time == 0) return nearest_store(output, position);
  Site site = context_->kernel->sites[store.pc];
  site.thread = describe_thread(*context_->launch, store.epoch.block, store.thread);
  return site;
}

Site LastWriters::nearest_store(std::string_view output, int64_t position) const {
  const Region& region = region_named(*context_, output);
  const int64_t size = region.buffer->slice->tensor.size();
  const auto& sites = context_->kernel->sites;
  for (int64_t distance = 0; distance < size; ++distance) {
    for (const int64_t at : {position - distance, position + distance}) {
      const AccessRecord store = at < 0 || at >= size ? AccessRecord{} : last_store(region, at);
      if (store.epoch.time != 0) return sites[store.pc];
    }
  }
  const auto& code = context_->kernel->code;
  const auto store = std::find_if(code.rbegin(), code.rend(), [](const Instruction& op) {
    return op.flow == Flow::effect && op.space == Space::global && op.inputs > 1;
  });
  return sites[store == code.rend() ? 0 : store->pc];
}

}  // namespace kerncheck::ptx
