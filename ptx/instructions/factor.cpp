// Where the factors of a `wgmma` lie in shared memory. A matrix there is made of pieces of 16
// bytes. Eight rows of pieces, each as wide as the swizzle, make an atom, and two strides lead from
// one atom to the next. With no swizzle, the strides of a transposed matrix change roles.

#include "ptx/instructions/factor.hpp"

#include <algorithm>

#include "ptx/device/tensor_map.hpp"
#include "ptx/instructions/halves.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kAtomRows = 8, kPiece = Payload::kBytes;

// The fields of a matrix descriptor.
struct MatrixDescriptor {
  uint32_t start, leading, stride, base;
  int swizzle;  // Numbered as in a TensorMap.

  explicit MatrixDescriptor(uint64_t bits)
      : start(field(bits)),
        leading(field(bits >> 16)),
        stride(field(bits >> 32)),
        base(bits >> 49 & 7),
        swizzle(static_cast<int>(4 - (bits >> 62)) % 4) {}

  static uint32_t field(uint64_t bits) { return (bits & 0x3fff) << 4; }

  // For the piece that is so many pieces along the contiguous axis, and so many rows along the
  // other.
  [[nodiscard]] uint32_t offset_of(int along, int row, bool is_transposed) const {
    const bool swaps = is_transposed && swizzle == 0;
    const uint32_t in_atom =
        ((row % kAtomRows << swizzle) + (along & ((1 << swizzle) - 1))) * kPiece;
    return start + in_atom + (along >> swizzle) * (swaps ? stride : leading) +
           row / kAtomRows * (swaps ? leading : stride);
  }
};

// What turns an offset in shared memory into an address, near the variable that holds `start`.
uint64_t window_for(const DecodedKernel& kernel, uint32_t start) {
  const Symbol* holder = nullptr;
  for (const size_t index : kernel.shared_symbols) {
    const Symbol& symbol = kernel.symbols[index];
    if (symbol.base_offset <= start && (!holder || symbol.base_offset > holder->base_offset))
      holder = &symbol;
  }
  return holder ? holder->address - holder->base_offset : 0;
}

std::array<float, 256> values_of_bytes(const Fragment& type) {
  std::array<float, 256> values{};
  for (size_t bits = 0; bits < values.size(); ++bits)
    values[bits] = static_cast<float>(value_of(type, bits));
  return values;
}

}  // namespace

void Factor::read_registers(const Registers& regs) {
  undefined_rows.clear();
  const size_t per_register = 32 / type.bits;
  for (size_t index = 0; index < type.registers.size(); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const TrackedValue word = read_register(regs, type.registers[index], lane);
      const int position = type.positions[index * per_register][lane];
      std::memcpy(&bytes[position * type.bits / 8], &word.value, 4);
      if (word.undefined >> (type.format == &kTf32 ? kTf32Padding : 0) != 0)
        undefined_rows.emplace_back(position / type.columns, word.origin);
    }
  }
}

void Factor::read_shared(const Instruction& op, Warp& warp, uint64_t descriptor, int first_row,
                         bool is_transposed) {
  const MatrixDescriptor matrix(descriptor);
  const DecodedKernel& kernel = *warp.context->kernel;
  if (matrix.base != 0 && matrix.swizzle != 0)
    throw Unsupported("unsupported matrix descriptor at {}: it has a base offset",
                      kernel.sites[op.pc].short_name());
  undefined_rows.clear();
  const uint64_t window = window_for(kernel, matrix.start);
  AccessRequest request(warp, Space::shared, kPiece);
  request.actor = actor_of(warp.index, Agent::products);
  request.issuer = 0;
  Payload payload;
  // Each access takes 16 rows. Transposed, a piece holds one element of each of eight rows.
  for (int done = 0; done < type.rows; done += kWarpSize / 2) {
    const auto lanes = static_cast<Mask>(low_bits(2 * (type.rows - done)));
    const int top = first_row + done;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t offset = is_transposed ? matrix.offset_of(top / 8 + lane / 16, lane % 16, true)
                                            : matrix.offset_of(lane % 2, top + lane / 2, false);
      request.addresses[lane] = window + swizzled(offset % kSharedOffsets, matrix.swizzle);
    }
    load_payload(op, warp, lanes, request, payload);
    uint8_t* rows = &bytes[done * kRowBytes];
    if (!is_transposed) std::memcpy(rows, payload.data.data(), sizeof payload.data);
    for_each_lane(is_transposed ? lanes : 0, [&](int lane) {
      for (int i = 0; i < 8; ++i)
        std::memcpy(rows + (lane / 16 * 8 + i) * kRowBytes + lane % 16 * 2,
                    &payload.data[lane][2 * i], 2);
    });
    for_each_lane(lanes & payload.undefined_lanes, [&](int lane) {
      if (!is_transposed)
        return void(undefined_rows.emplace_back(done + lane / 2, payload.origins[lane]));
      for (int i = 0; i < 8; ++i) {
        if (take_bytes(payload, lane, 2 * i, 2).undefined != 0)
          undefined_rows.emplace_back(done + lane / 16 * 8 + i, payload.origins[lane]);
      }
    });
  }
}

void Factor::decode(float* values) const {
  const auto convert = [&]<class Word>(Word, auto&& value) {
    with_vectors([&] {
      const auto* words = reinterpret_cast<const Word*>(bytes.data());
      for (int i = 0, count = type.rows * type.columns; i < count; ++i) values[i] = value(words[i]);
    });
  };
  if (type.format == &kF16)
    return convert(uint16_t{}, [](uint32_t bits) { return widen<Half::f16>(bits); });
  if (type.format == &kBf16)
    return convert(uint16_t{}, [](uint32_t bits) { return widen<Half::bf16>(bits); });
  if (type.format == &kTf32)
    return convert(uint32_t{},
                   [](uint32_t bits) { return std::bit_cast<float>(bits & ~0U << kTf32Padding); });
  if (!type.format)
    return convert(uint8_t{}, [&](uint8_t bits) {
      return static_cast<float>(type.is_signed ? static_cast<int8_t>(bits) : bits);
    });
  static const std::array by_format{values_of_bytes({{}, &kF8E4M3, 8}),
                                    values_of_bytes({{}, &kF8E5M2, 8})};
  convert(uint8_t{}, [&by_bits = by_format[type.format == &kF8E4M3 ? 0 : 1]](uint8_t bits) {
    return by_bits[bits];
  });
}

}  // namespace kerncheck::ptx
