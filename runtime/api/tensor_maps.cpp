// The driver's encoder of tensor maps.

#include <cstring>

#include "ptx/device/tensor_map.hpp"
#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

using ptx::TensorMap;

// The driver numbers the types in another order than PTX does.
TensorMap::Element element_of(CUtensorMapDataType type) {
  using enum TensorMap::Element;
  constexpr std::array kElements{u8,  u16, u32,  s32,     u64,  s64,     f16,
                                 f32, f64, bf16, f32_ftz, tf32, tf32_ftz};
  require(static_cast<size_t>(type) < kElements.size());
  return kElements[type];
}

// A value that is too large for its field must stay invalid.
template <class Field>
Field clamped(uint32_t value) {
  return static_cast<Field>(std::min<uint32_t>(value, std::numeric_limits<Field>::max()));
}

void store_if_valid(const TensorMap& map, CUtensorMap* to, Gpu& gpu) {
  std::string rule = map.broken_rule();
  if (address_of(to) % TensorMap::kAlignment != 0) rule = "its own address is no multiple of 64";
  if (!rule.empty()) gpu.reporter.note(kCommandTarget, "the driver refused a tensor map: " + rule);
  require(rule.empty());
  std::memcpy(to, &map, sizeof map);
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* to, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return driver_call([&](Gpu& gpu) {
    require(gpu.arch.number >= 90, cudaErrorNotSupported);
    require(to && sizes && (strides || rank == 1) && box && steps &&
            promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
    TensorMap map{.address = address_of(address),
                  .last_axis = clamped<uint8_t>(rank - 1),
                  .element = element_of(type),
                  .interleave = clamped<uint8_t>(interleave),
                  .swizzle = clamped<uint8_t>(swizzle),
                  .fills_with_nan = clamped<uint8_t>(fill)};
    for (size_t axis = 0; rank <= TensorMap::kMaxRank && axis < rank; ++axis) {
      map.sizes[axis] = sizes[axis];
      map.box[axis] = box[axis];
      map.steps[axis] = clamped<uint16_t>(steps[axis]);
      if (axis > 0) map.strides[axis - 1] = strides[axis - 1];
    }
    store_if_valid(map, to, gpu);
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* to, void* address) {
  return driver_call([&](Gpu& gpu) {
    TensorMap map;
    std::memcpy(static_cast<void*>(&map), &result(to), sizeof map);
    map.address = address_of(address);
    store_if_valid(map, to, gpu);
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
