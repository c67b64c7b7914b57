#include <algorithm>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

const Region& region_named(const Machine& machine, std::string_view name) {
  return *std::ranges::find_if(machine.memory.regions(), [&](const Region& region) {
    return region.buffer && region.name == name;
  });
}

}  // namespace

std::string element_name(const Region& region, int64_t position) {
  const Shape& shape = region.buffer->slice->tensor.shape;
  return shape.empty() ? region.name : region.name + bracketed(coordinates(shape, position));
}

void Writers::on_launch(const Machine& machine) {
  machine_ = &machine;
  writers_.resize(machine.memory.regions().size());
  for (const Region& region : machine.memory.regions()) {
    const bool is_output = region.buffer && region.buffer->role == Buffer::Role::output;
    writers_[region.index].assign(is_output ? region.buffer->slice->tensor.size() : 0, {});
  }
}

void Writers::on_access(const Access& access) {
  if (access.kind == Access::Kind::load || !access.region) return;
  std::vector<Writer>& writers = writers_[access.region->index];
  if (writers.empty()) return;
  const int shift = std::countr_zero<uint32_t>(access.region->element_bytes);
  const int elements = std::max(access.bytes >> shift, 1);
  const auto block = static_cast<uint32_t>(access.warp.block->number);
  for_each_lane(access.inside, [&](int lane) {
    const auto thread =
        static_cast<uint32_t>(access.warp.index * kWarpSize + access.thread_lane(lane));
    std::fill_n(&writers[access.offsets[lane] >> shift], elements,
                Writer{access.instruction.pc, block, thread});
  });
}

Site Writers::last_writer(std::string_view output, int64_t position) const {
  const Writer writer = writers_[region_named(*machine_, output).index][position];
  if (writer.pc == Origin::kNone) return nearest_store(output, position);
  Site site = machine_->program->sites[writer.pc];
  site.thread = describe_thread(*machine_->launch, writer.block, writer.thread);
  return site;
}

Site Writers::nearest_store(std::string_view output, int64_t position) const {
  const std::vector<Writer>& writers = writers_[region_named(*machine_, output).index];
  const auto& sites = machine_->program->sites;
  for (int64_t distance = 0; distance < std::ssize(writers); ++distance) {
    for (const int64_t at : {position - distance, position + distance}) {
      if (at < 0 || at >= std::ssize(writers) || writers[at].pc == Origin::kNone) continue;
      return sites[writers[at].pc];
    }
  }
  const auto& code = machine_->program->code;
  const auto store = std::find_if(code.rbegin(), code.rend(), [](const Instruction& op) {
    return op.flow == Flow::effect && op.space == Space::global && op.inputs > 1;
  });
  return sites[store == code.rend() ? 0 : store->pc];
}

}  // namespace kerncheck::ptx
