// Copies of a box between a tensor and shared memory, and the instructions that build a tensor map.

#include <algorithm>
#include <cstddef>

#include "ptx/device/tensor_map.hpp"
#include "ptx/instructions/bulk_copy.hpp"
#include "ptx/instructions/fragment.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kBoxAlignment = 128;
constexpr Mask kMapPieces = (1 << sizeof(TensorMap) / Payload::kBytes) - 1;
// Repeated, this is a NaN in every format.
constexpr uint16_t kNanFiller = 0x7ff7;

// Lets the checkers object to an address, if it is not aligned.
void require_alignment(const Instruction& op, Warp& warp, int lane, uint64_t address,
                       int alignment) {
  if (address % alignment == 0) return;
  AccessRequest request(warp, Space::generic, Payload::kBytes);
  request.addresses.fill(address);
  request.alignment = alignment;
  for_each_access(op, warp, kLaneBits[lane], Access::Kind::load, request,
                  [](const Access&, const TrackedBytes&) {});
}

AccessRequest pieces_of_map(const Warp& warp, Space space, uint64_t address) {
  AccessRequest request(warp, space, Payload::kBytes);
  for (int lane = 0; lane < kWarpSize; ++lane)
    request.addresses[lane] = address + lane * Payload::kBytes;
  return request;
}

TensorMap read_map(const Instruction& op, Warp& warp, int lane, uint64_t address) {
  if (const Region* region = warp.context->memory.region_at(address);
      region && (region->space == Space::local || region->space == Space::shared)) {
    misuse(op, warp, lane,
           "a tensor map is in a thread's or a block's own memory; pass it as a __grid_constant__ "
           "parameter, or keep it in global or constant memory");
  }
  require_alignment(op, warp, lane, address, TensorMap::kAlignment);
  AccessRequest request = pieces_of_map(warp, Space::generic, address);
  request.issuer = lane;
  request.is_of_tensor_map = true;
  Instruction reading = op;
  reading.order = {};
  Payload payload;
  load_payload(reading, warp, kMapPieces, request, payload);
  if (payload.undefined_lanes != 0) {
    warp.context->notify(&Observer::on_undefined, op, warp, lane,
                         payload.origins[first_lane(payload.undefined_lanes)],
                         std::string_view("a tensor map"));
  }
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), payload.data.data(), sizeof map);
  if (const std::string rule = map.broken_rule(); !rule.empty())
    misuse(op, warp, lane, "a tensor map is not valid: " + rule);
  return map;
}

// The reference does not say what a GPU does with these.
void refuse_unknown_layouts(const TensorMap& map, int64_t rows, const Site& site) {
  const char* what = nullptr;
  if (map.swizzle != 0 && rows > 1 &&
      std::cmp_less(map.box[0] * map.type().bytes(), 16 << map.swizzle))
    what = "rows that are shorter than their swizzle";
  if (map.element == TensorMap::Element::f32_ftz || map.element == TensorMap::Element::tf32_ftz)
    what = "elements that flush subnormals";
  if (map.interleave != 0) what = "an interleaved layout";
  if (what) throw Unsupported("unsupported tensor map at {}: it has {}", site.short_name(), what);
}

using Coordinates = std::array<int64_t, TensorMap::kMaxRank>;

Coordinates read_corner(const BulkCopy& copy, const TensorMap& map) {
  const Instruction& op = copy.op;
  const Warp& warp = copy.warp;
  const std::vector<Arg>& given =
      warp.context->kernel->fragments[warp.regs.get(op.in[kSize], 0)].registers;
  if (given.size() != map.last_axis + size_t{1}) {
    misuse(op, warp, copy.issuer,
           fmt::format("a copy gives {} coordinates, and its tensor map has rank {}", given.size(),
                       map.last_axis + 1));
  }
  Coordinates corner{};
  for (size_t axis = 0; axis < given.size(); ++axis) {
    require_defined(op, warp, given[axis], kLaneBits[copy.issuer], "a box's coordinates");
    corner[axis] = static_cast<int32_t>(warp.regs.get(given[axis], copy.issuer));
    if (corner[axis] < 0 && op.space == Space::global) {
      misuse(op, warp, copy.issuer,
             fmt::format("a box is stored from the coordinate {}, and only a load may start before "
                         "its tensor",
                         corner[axis]));
    }
  }
  return corner;
}

// The box lies in shared memory row after row. What sticks out of the tensor is filled by a load,
// and left out by a store.
void list_box(BulkCopy& copy) {
  const bool loads = copy.op.space == Space::shared;
  const uint64_t tile = loads ? copy.to : copy.from;
  const TensorMap map = read_map(copy.op, copy.warp, copy.issuer, loads ? copy.from : copy.to);
  const Coordinates corner = read_corner(copy, map);
  Coordinates counts{};
  int64_t rows = 1;
  for (size_t axis = 1; axis <= map.last_axis; ++axis)
    rows *= counts[axis] = (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
  refuse_unknown_layouts(map, rows, copy.warp.context->kernel->sites[copy.op.pc]);
  copy.element = map.type();
  copy.filler = map.fills_with_nan != 0 ? kNanFiller : 0;
  copy.rounds_to_tf32 = loads && map.element == TensorMap::Element::tf32;
  const int64_t size = copy.element.bytes(), first = corner[0] * size,
                end = first + map.box[0] * size;
  require_alignment(copy.op, copy.warp, copy.issuer, tile, kBoxAlignment);
  require_alignment(copy.op, copy.warp, copy.issuer, map.address + (first & 15), Payload::kBytes);
  uint64_t in_tile = tile;
  for (int64_t row = 0; row < rows; ++row) {
    uint64_t start = map.address;
    int64_t length = static_cast<int64_t>(map.sizes[0]) * size;
    for (int64_t axis = 1, rest = row; axis <= map.last_axis; rest /= counts[axis++]) {
      const auto at = static_cast<uint64_t>(corner[axis] + rest % counts[axis] * map.steps[axis]);
      if (at >= map.sizes[axis]) length = 0;
      start += at * map.strides[axis - 1];
    }
    for (int64_t byte = first; byte < end; byte += Payload::kBytes, in_tile += Payload::kBytes) {
      const auto inside =
          static_cast<int>(byte < 0 ? 0 : std::clamp<int64_t>(length - byte, 0, Payload::kBytes));
      const uint64_t shared = swizzled(in_tile, map.swizzle), global = start + byte;
      loads ? copy.add(global, shared, inside) : copy.add(shared, global, inside);
    }
  }
}

// `variant` is where the field lies in the map, and `source_type` has its size.
void replace_field(const Instruction& op, Warp& warp, Mask mask) {
  const int bytes = op.source_type.bytes();
  AccessRequest request(warp, op.space, bytes);
  request.take_addresses(op, warp, mask, op.in[0], op.offset + op.variant);
  Payload payload;
  for_each_lane(mask, [&](int lane) {
    TrackedValue value = read_register(warp.regs, op.in[1], lane);
    // A value that is too large for its field must stay invalid.
    value.value = std::min(value.value, low_bits(8 * bytes));
    put_bytes(payload, lane, 0, bytes, value);
  });
  store_payload(op, warp, mask, request, payload);
}

// For `tensormap.cp_fenceproxy`, in which a whole warp copies one map.
void publish_map(const Instruction& op, Warp& warp, Mask mask) {
  const auto pieces = [&](CopyInput input, Space space) {
    return pieces_of_map(warp, space, request_for(op, warp, mask, input, space, 0).addresses[0]);
  };
  Payload payload;
  load_payload(op, warp, kMapPieces, pieces(kFrom, Space::shared), payload);
  store_payload(op, warp, kMapPieces, pieces(kTo, Space::global), payload);
  warp.context->notify_collective(op, warp, mask);
}

void decode_replace(Decoder& d) {
  struct Field {
    std::string_view name;
    size_t offset;
    int bytes;
    size_t count = 1;
  };
  constexpr size_t kAxes = TensorMap::kMaxRank;
  constexpr std::array kFields{Field{"global_address", offsetof(TensorMap, address), 8},
                               Field{"global_dim", offsetof(TensorMap, sizes), 8, kAxes},
                               Field{"global_stride", offsetof(TensorMap, strides), 8, kAxes - 1},
                               Field{"box_dim", offsetof(TensorMap, box), 4, kAxes},
                               Field{"element_stride", offsetof(TensorMap, steps), 2, kAxes},
                               Field{"rank", offsetof(TensorMap, last_axis), 1},
                               Field{"elemtype", offsetof(TensorMap, element), 1},
                               Field{"interleave_layout", offsetof(TensorMap, interleave), 1},
                               Field{"swizzle_mode", offsetof(TensorMap, swizzle), 1},
                               Field{"fill_mode", offsetof(TensorMap, fills_with_nan), 1}};
  const auto* field =
      std::ranges::find_if(kFields, [&](const Field& one) { return d.take(one.name); });
  if (field == kFields.end()) throw Unsupported("an H100's tensor maps have no such field");
  d.require_one({"tile"});
  d.require_one({"b1024"});
  const Space space = d.take_space();
  const Type type = d.take_type();
  const Address address(d, d.next_operand());
  const uint64_t axis = field->count > 1 ? d.next_operand().integer : 0;
  if (axis >= field->count) throw Unsupported("a tensor map has no {} {}", field->name, axis);
  Instruction& op = emit_effect(d, replace_field, field->offset + axis * field->bytes,
                                {address.base, d.source(type)});
  op.space = space;
  op.offset = address.offset;
  op.source_type.bits = 8 * field->bytes;
}

void decode_tensor_map(Decoder& d) {
  if (d.require_one({"replace", "cp_fenceproxy"}) == 0) return decode_replace(d);
  d.ignore(
      {"global", "shared::cta", "tensormap::generic", "release", "cta", "cluster", "gpu", "sys"});
  std::vector<Arg> inputs;
  take_address(d, inputs);
  take_address(d, inputs);
  if (d.next_operand().integer != sizeof(TensorMap)) throw InputError("it copies 128 bytes");
  emit_for_warp(d, publish_map, {}, inputs).order.releases = true;
  emit_fence(d, Fence::map_release);
}

}  // namespace

void copy_box(const Instruction& op, Warp& warp, Mask mask) {
  run_bulk_copies(op, warp, mask, list_box);
}

void add_tensor_map_opcodes(OpcodeTable& table) { table["tensormap"] = decode_tensor_map; }

}  // namespace kerncheck::ptx
