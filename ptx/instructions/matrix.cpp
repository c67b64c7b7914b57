// Matrices on their way between memory and a warp's registers. The whole warp makes each of these
// accesses at once, so it counts as having passed a warp barrier before and after.

#include "ptx/instructions/fragment.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kSide = 8;
constexpr int kMatrixAlignment = 32, kStrideAlignment = 16;

// For the half of a lane's register in a matrix of 8 by 8: its row, and its byte in that.
std::pair<int, int> place_of(int lane, int half, bool transposed) {
  const int row = lane / 4;
  const int column = lane % 4 * 2 + half;
  return transposed ? std::pair(column, 2 * row) : std::pair(row, 2 * column);
}

void unload_defined(const Payload& rows, const Instruction& op, Registers& regs, bool transposed) {
  for (int matrix = 0; matrix < op.outputs; ++matrix) {
    Lanes<uint32_t> words;
    std::memcpy(words.data(), &rows.data[matrix * kSide], sizeof words);
    if (transposed) {
      const auto halves = std::bit_cast<std::array<uint16_t, kSide * kSide>>(words);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int at = lane % 4 * 2 * kSide + lane / 4;
        words[lane] = halves[at] | uint32_t{halves[at + kSide]} << 16;
      }
    }
    regs.write(op.out[matrix], words, ~Mask{0});
    regs.define(op.out[matrix], ~Mask{0});
  }
}

[[gnu::noinline]] void unload(const Payload& rows, const Instruction& op, Registers& regs,
                              bool transposed) {
  for (int matrix = 0; matrix < op.outputs; ++matrix) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      TrackedValue word;
      for (const int half : {0, 1}) {
        const auto [row, byte] = place_of(lane, half, transposed);
        insert(word, take_bytes(rows, matrix * kSide + row, byte, 2), 16 * half);
      }
      write_register(regs, op.out[matrix], lane, word);
    }
  }
}

[[gnu::noinline]] Payload rows_of(std::span<const Arg> matrices, const Registers& regs,
                                  bool transposed) {
  Payload rows;
  for (int first = 0; const Arg matrix : matrices) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (const int half : {0, 1}) {
        const auto [row, byte] = place_of(lane, half, transposed);
        put_bytes(rows, first + row, byte, 2,
                  extract(read_register(regs, matrix, lane), 16 * half, 16));
      }
    }
    first += kSide;
  }
  return rows;
}

// Eight lanes give the rows' addresses for each matrix. `variant` says whether it is transposed.
void move_rows(const Instruction& op, Warp& warp, Mask mask) {
  const int matrices = op.outputs + op.inputs - 2;
  const auto givers = static_cast<Mask>(mask & low_bits(matrices * kSide));
  AccessRequest request(warp, Space::shared, Payload::kBytes);
  request.take_addresses(op, warp, givers, op.in[0], op.offset);
  if (op.outputs == 0) {
    store_payload(op, warp, givers, request,
                  rows_of({&op.in[1], static_cast<size_t>(matrices)}, warp.regs, op.variant != 0));
  } else {
    Payload rows;
    load_payload(op, warp, givers, request, rows);
    (rows.undefined_lanes == 0 ? unload_defined : unload)(rows, op, warp.regs, op.variant != 0);
  }
  warp.context->notify_collective(op, warp, mask);
}

void transpose(const Instruction& op, Warp& warp, Mask /*mask*/) {
  unload(rows_of({op.in.data(), 1}, warp.regs, false), op, warp.regs, true);
}

// Its inputs are the address, the stride, and whether the fragment's rows are columns in memory.
template <bool stores>
void move_fragment(const Instruction& op, Warp& warp, Mask mask) {
  const Fragment& fragment = warp.context->kernel->fragments[op.variant];
  const int bytes = fragment.bits / 8;
  AccessRequest request(warp, op.space, bytes);
  request.take_addresses(op, warp, mask, op.in[0], op.offset);
  require_defined(op, warp, op.in[1], mask, "a matrix's stride");
  const Lanes<uint64_t> bases = request.addresses;
  const auto* strides = warp.regs.lanes<uint32_t>(op.in[1]);
  // The matrix must be aligned to the size of a lane's fragment. So must each row according to the
  // ISA, but CUDA's guide asks at most 16 bytes of a stride, and padded tiles rely on that.
  const auto fragment_bytes =
      static_cast<int>(fragment.registers.size()) * fragment.registers[0].bits / 8;
  for (const int row : {0, 1}) {
    AccessRequest start = request;
    start.addresses[0] += uint64_t{strides[0]} * bytes * row;
    start.alignment = std::min(fragment_bytes, row == 0 ? kMatrixAlignment : kStrideAlignment);
    for_each_access(op, warp, mask & 1, Access::Kind::load, start,
                    [](const Access&, const TrackedBytes&) {});
  }
  warp.context->notify_collective(op, warp, mask);

  std::vector<Lanes<TrackedValue>> loaded(stores ? 0 : fragment.positions.size());
  Payload payload;
  for (size_t index = 0; index < fragment.positions.size(); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      uint64_t row = fragment.positions[index][lane] / fragment.columns;
      uint64_t column = fragment.positions[index][lane] % fragment.columns;
      if (warp.regs.get(op.in[2], 0) != 0) std::swap(row, column);
      request.addresses[lane] = bases[lane] + (row * strides[lane] + column) * bytes;
      if (stores)
        put_bytes(payload, lane, 0, bytes, read_element(fragment, warp.regs, index, lane));
    }
    if (stores) {
      store_payload(op, warp, mask, request, payload);
      continue;
    }
    load_payload(op, warp, mask, request, payload);
    for (int lane = 0; lane < kWarpSize; ++lane)
      loaded[index][lane] = take_bytes(payload, lane, 0, bytes);
  }
  if (!stores)
    write_elements(fragment, warp.regs,
                   [&](size_t index, int lane) { return loaded[index][lane]; });
  warp.context->notify_collective(op, warp, mask);
}

void finish_access(Instruction& op, Space space, const Address& address, uint32_t variant) {
  op.space = space;
  op.offset = address.offset;
  op.variant = variant;
  op.order.releases = true;
}

void decode_rows(Decoder& d) {
  const bool stores = d.opcode() == "stmatrix";
  d.require_one({"m8n8"});
  d.require_one({"b16"});
  d.take_space();
  const size_t count = size_t{1} << d.require_one({"x1", "x2", "x4"});
  const bool transposed = d.take("trans");
  const std::vector<Operand> first = d.next_group();
  const std::vector<Operand> second = d.next_group();
  const Address address(d, (stores ? first : second)[0]);
  if ((stores ? second : first).size() != count)
    throw InputError("the operand does not match the number of matrices");
  std::vector inputs{address.base};
  std::vector<Arg> outputs;
  for (const Operand& name : stores ? second : first)
    stores ? inputs.push_back(d.source(name, kB32)) : outputs.push_back(d.destination(name, kB32));
  finish_access(emit_for_warp(d, vectorized<move_rows>(), outputs, inputs), Space::shared, address,
                transposed ? 1 : 0);
}

void decode_wmma(Decoder& d) {
  if (d.take("mma")) return decode_matrix_product(d);
  const bool stores = d.require_one({"load", "store"}) == 1;
  const size_t which = d.require_one({"a", "b", "c", "d"});
  const bool is_transposed = (d.require_one({"row", "col"}) == 1) != (which == 1);
  const MatrixShape shape = take_matrix_shape(d);
  const std::optional<Fragment> type = take_element_type(d);
  if (!type || type->bits < 8)
    throw Unsupported("its elements are unknown or narrower than a byte");
  const Space space = d.take_space();
  const int rows = which == 1 ? shape.n : shape.m;
  const int columns = which < 2 ? shape.k : shape.n;
  const Operand* place = stores ? &d.next_operand() : nullptr;
  const uint32_t fragment =
      add_fragment(d, *type, rows, columns,
                   which < 2 ? FragmentUse::operand : FragmentUse::accumulator, !stores);
  const Address address(d, stores ? *place : d.next_operand());
  const Arg stride =
      d.has_operand() ? d.source(kB32) : d.constant(is_transposed ? rows : columns, kB32);
  finish_access(emit_for_warp(d, stores ? move_fragment<true> : move_fragment<false>, {},
                              {address.base, stride, d.constant(is_transposed ? 1 : 0, kB32)}),
                space, address, fragment);
}

}  // namespace

void add_matrix_opcodes(OpcodeTable& table) {
  table["ldmatrix"] = table["stmatrix"] = decode_rows;
  table["mma"] = decode_matrix_product;
  table["wmma"] = decode_wmma;
  table["movmatrix"] = [](Decoder& d) {
    for (const char* modifier : {"m8n8", "trans", "b16"}) d.require_one({modifier});
    const Arg to = d.destination(kB32);
    emit_for_warp(d, transpose, {to}, {d.source(kB32)});
  };
}

}  // namespace kerncheck::ptx
