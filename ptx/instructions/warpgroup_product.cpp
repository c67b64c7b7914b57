// The `wgmma` instructions. The four warps of a warpgroup wait for each other at a product, and
// each then computes 16 rows of it. Like a copy, a product takes effect when it is issued, and the
// checkers hold it to be in flight until it is waited for.

#include <algorithm>
#include <charconv>

#include "ptx/instructions/factor.hpp"
#include "ptx/instructions/tensor_core.hpp"

namespace kerncheck::ptx {
namespace {

// A warp's rows are computed in tiles of this many columns, or at the end half as many.
constexpr int kTileRows = 16, kTileColumns = 16, kMaxDepth = 32;
// Each lane holds this many of a whole tile's sums.
constexpr int kSumsPerLane = kTileRows * kTileColumns / kWarpSize;

enum ProductInput : uint8_t { kLeftDescriptor, kRightDescriptor, kAccumulates };

// The row and the column of a lane's sum within its tile. See `add_fragment`.
constexpr int place_in_tile(int index, int lane, int columns) {
  return (index / 2 % 2 * 8 + lane / 4) * columns + index / 4 * 8 + lane % 4 * 2 + index % 2;
}

TensorCoreStep warpgroup_step(const FloatFormat& operands) {
  const bool is_fp8 = operands == kF8E4M3 || operands == kF8E5M2;
  return is_fp8 ? TensorCoreStep{32, 13, 13} : step_of(operands, TensorCores::h100);
}

// One warp's share of a product, with the values of its factors.
struct WarpProduct {
  const WarpgroupProduct& form;
  const Fragment& sum;
  Factor left, right;
  std::array<float, kTileRows * kMaxDepth> a;
  // Tile after tile, each with a row for each step along the depth.
  std::array<float, Factor::kMaxRows * kMaxDepth> b;
  bool accumulates = false;

  WarpProduct(const WarpgroupProduct& product, const std::vector<Fragment>& fragments)
      : form(product),
        sum(fragments[form.sum]),
        left(fragments[form.left]),
        right(fragments[form.right]) {}

  [[nodiscard]] int depth() const { return left.type.columns; }
  [[nodiscard]] int width_at(int column) const {
    return std::min(kTileColumns, sum.columns - column);
  }

  void decode_right() {
    std::array<float, Factor::kMaxRows * kMaxDepth> rows;
    right.decode(rows.data());
    for (int column = 0, k = depth(); column < sum.columns; column += kTileColumns) {
      for (int j = 0, width = width_at(column); j < width; ++j) {
        for (int i = 0; i < k; ++i) b[column * k + i * width + j] = rows[(column + j) * k + i];
      }
    }
  }

  void decode_left() {
    left.decode(a.data());
    for (int i = 0; form.negates && i < kTileRows * depth(); ++i) a[i] = -a[i];
  }

  // For sums in f32. Returns false, having done nothing, if anything is undefined or extreme.
  bool add_tile_quickly(Registers& regs, int column) const {
    if (sum.format != &kF32 || left.type.format != right.type.format ||
        !left.undefined_rows.empty() || !right.undefined_rows.empty())
      return false;
    FloatMatrices x;
    x.m = kTileRows;
    x.n = width_at(column);
    x.k = depth();
    const std::span held = std::span(sum.registers).subspan(column / 2, x.n / 2);
    if (!accumulates) x.c = {};
    for (int index = 0; accumulates && index < x.n / 2; ++index) {
      if (regs.undefined(held[index]) != 0) return false;
      const auto* values = regs.lanes<float>(held[index]);
      for (int lane = 0; lane < kWarpSize; ++lane)
        x.c[place_in_tile(index, lane, x.n)] = values[lane];
    }
    std::copy_n(a.begin(), x.m * x.k, x.a.begin());
    std::copy_n(&b[column * x.k], x.k * x.n, x.b.begin());
    if (!multiply_add_quickly(x, *left.type.format, warpgroup_step(*left.type.format)))
      return false;
    for (int index = 0; index < x.n / 2; ++index) {
      Lanes<float>& values = regs.whole<float>(held[index]);
      for (int lane = 0; lane < kWarpSize; ++lane)
        values[lane] = x.c[place_in_tile(index, lane, x.n)];
      regs.define(held[index], ~Mask{0});
    }
    return true;
  }

  // One undefined element of a factor makes every sum that it goes into undefined.
  void add_tile(Registers& regs, int column) const {
    Matrices x;
    x.m = kTileRows;
    x.n = width_at(column);
    x.k = depth();
    const int per_register = 32 / sum.bits;
    Fragment tile{{}, sum.format, sum.bits};
    const auto first = sum.registers.begin() + column / 2 / per_register;
    tile.registers.assign(first, first + x.n / 2 / per_register);
    tile.positions.resize(x.n / 2);
    std::array<std::optional<Origin>, kSumsPerLane * kWarpSize> undefined;
    x.c = {};
    for (int at = 0; accumulates && at < x.m * x.n; ++at) {
      const int index = at / kWarpSize, lane = at % kWarpSize,
                place = place_in_tile(index, lane, x.n);
      const TrackedValue element = read_element(tile, regs, index, lane);
      x.c[place] = value_of(sum, element.value);
      if (element.undefined != 0) undefined[place] = element.origin;
    }
    for (const auto& [row, origin] : left.undefined_rows)
      std::fill_n(&undefined[row * x.n], x.n, origin);
    for (const auto& [row, origin] : right.undefined_rows) {
      for (int i = 0; row >= column && row < column + x.n && i < x.m; ++i)
        undefined[i * x.n + row - column] = origin;
    }
    std::copy_n(a.begin(), x.m * x.k, x.a.begin());
    std::copy_n(&b[column * x.k], x.k * x.n, x.b.begin());
    if (sum.format) {
      multiply_add(x, {left.type.format, right.type.format, sum.format, sum.format},
                   warpgroup_step(*left.type.format));
    } else {
      multiply_add_plainly(x, false);
    }
    write_elements(tile, regs, [&](size_t index, int lane) {
      const int place = place_in_tile(static_cast<int>(index), lane, x.n);
      const uint64_t bits = bits_of(sum, x.c[place], form.saturates);
      const std::optional<Origin>& origin = undefined[place];
      return origin ? TrackedValue{bits, low_bits(sum.bits), origin->computed()}
                    : TrackedValue{bits};
    });
  }
};

// An operand that all the threads of a warpgroup must agree on.
uint64_t common_input(const Instruction& op, std::span<Warp> warps, ProductInput input) {
  const Arg arg = op.in[input];
  const uint64_t value = warps[0].regs.get(arg, 0) & low_bits(arg.bits);
  for (const Warp& warp : warps) {
    require_defined(op, warp, arg, ~Mask{0}, "an operand of a wgmma");
    const Mask strays = lanes_where(
        [&](int lane) { return (warp.regs.get(arg, lane) & low_bits(arg.bits)) != value; });
    if (strays != 0)
      misuse(op, warp, first_lane(strays),
             "the threads of a warpgroup give a wgmma different descriptors or scales");
  }
  return value;
}

void multiply_in_warpgroup(const Instruction& op, Warp& first, Mask /*mask*/) {
  LaunchContext& context = *first.context;
  const std::span warps(&first, kWarpsPerGroup);
  WarpProduct product(context.kernel->products[op.offset], context.kernel->fragments);
  const uint64_t left = common_input(op, warps, kLeftDescriptor),
                 right = common_input(op, warps, kRightDescriptor);
  product.accumulates = common_input(op, warps, kAccumulates) != 0;
  for (Warp& warp : warps) {
    if (product.left.type.registers.empty()) {
      product.left.read_shared(op, warp, left, warp.index % kWarpsPerGroup * kTileRows,
                               product.form.transposes_left);
    } else {
      product.left.read_registers(warp.regs);
    }
    product.decode_left();
    // Every warp must be ordered after the stores to the right factor, and so each loads it.
    product.right.read_shared(op, warp, right, 0, product.form.transposes_right);
    if (&warp == &first) product.decode_right();
    for (int column = 0; column < product.sum.columns; column += kTileColumns) {
      if (!product.add_tile_quickly(warp.regs, column)) product.add_tile(warp.regs, column);
    }
  }
  for (Warp& warp : warps) {
    warp.product_time = context.time;
    context.notify(&Observer::on_product, op, warp);
    warp.has_open_products = true;
  }
}

MatrixShape take_warpgroup_shape(Decoder& d) {
  const std::string_view name =
      d.take_first([](std::string_view word) { return word.starts_with("m64n"); }).value_or("m64n");
  MatrixShape shape{kTileRows};
  const char* rest = std::from_chars(name.begin() + 4, name.end(), shape.n).ptr;
  if (rest < name.end() && *rest == 'k') std::from_chars(rest + 1, name.end(), shape.k);
  if (shape.n < 8 || shape.n > Factor::kMaxRows || shape.n % 8 != 0)
    throw Unsupported("its shape is unknown");
  return shape;
}

uint32_t add_shared_factor(Decoder& d, Fragment type, int rows, int columns) {
  type.rows = rows;
  type.columns = columns;
  std::vector<Fragment>& fragments = d.builder().kernel().fragments;
  fragments.push_back(std::move(type));
  return static_cast<uint32_t>(fragments.size() - 1);
}

void decode_warpgroup_product(Decoder& d) {
  if (d.has("sp") || d.has("b1"))
    throw Unsupported("sparse and one-bit products are not supported");
  const MatrixShape shape = take_warpgroup_shape(d);
  const std::optional<Fragment> sum = take_element_type(d), left = take_element_type(d),
                                right = take_element_type(d);
  if (!sum || !left || !right || left->bits != right->bits || left->bits < 8 ||
      left->format == &kF32 || int64_t{shape.k} * left->bits != 8 * Factor::kRowBytes ||
      !left->format != !right->format ||
      (left->format ? left->bits > 32 || (sum->format != &kF32 && sum->format != &kF16)
                    : left->bits != 8 || sum->format || sum->bits != 32))
    throw Unsupported("it has no form with these types");
  WarpgroupProduct product{
      .sum = add_fragment(d, *sum, shape.m, shape.n, FragmentUse::accumulator, true)};
  const bool is_in_registers = d.peek_operand().kind == Operand::Kind::vector;
  product.left = is_in_registers
                     ? add_fragment(d, *left, shape.m, shape.k, FragmentUse::operand, false)
                     : add_shared_factor(d, *left, shape.m, shape.k);
  product.right = add_shared_factor(d, *right, shape.n, shape.k);
  DecodedKernel& kernel = d.builder().kernel();
  if (std::ssize(kernel.fragments[product.sum].registers) * 64 != shape.n * sum->bits ||
      kernel.fragments[product.left].registers.size() > 4)
    throw InputError("it has too many registers for its shape");
  std::vector inputs{is_in_registers ? d.constant(0, kB64) : d.source(kB64)};
  inputs.push_back(d.source(kB64));
  inputs.push_back(d.source(kPred));
  const auto next_is = [&](int64_t value) {
    return static_cast<int64_t>(d.next_operand().integer) == value;
  };
  for (int factor = 0; left->format && factor < 2; ++factor) product.negates ^= next_is(-1);
  product.transposes_left = left->bits == 16 && !is_in_registers && next_is(1);
  product.transposes_right = left->bits == 16 && next_is(1);
  product.saturates = d.take("satfinite");
  Instruction& op = emit_effect(d, multiply_in_warpgroup, BarrierOp::warpgroup, inputs);
  op.flow = Flow::barrier;
  op.offset = kernel.products.size();
  kernel.products.push_back(product);
}

void decode_warpgroup(Decoder& d) {
  d.ignore({"sync", "aligned"});
  if (d.take("fence")) return emit_fence(d, Fence::products);
  if (d.take("commit_group")) {
    emit_commit(d, Agent::products);
    // Pallas promises that only its latest wgmma is still running, though it emits no such wait.
    if (d.builder().kernel().is_from_mosaic) emit_wait(d, Agent::products, d.constant(1, kB32));
    return;
  }
  if (d.take("wait_group")) return emit_wait(d, Agent::products, d.source(kB32));
  d.require_one({"mma_async"});
  decode_warpgroup_product(d);
}

}  // namespace

void add_warpgroup_opcodes(OpcodeTable& table) { table["wgmma"] = decode_warpgroup; }

}  // namespace kerncheck::ptx
