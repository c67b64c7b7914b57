// An mbarrier's state lies in its own eight bytes, so that using one before it is set up, or
// overwriting one, shows as it would for any other value.

#include <algorithm>
#include <cstring>

#include "ptx/instructions/parcel.hpp"

namespace kerncheck::ptx {
namespace {

constexpr int kBytes = 8;
constexpr int64_t kMaxCount = (1 << 20) - 1;

struct State {
  int64_t pending, expected, bytes;
  bool is_odd;

  static State of(uint64_t bits) {
    const auto word = static_cast<int64_t>(bits);
    return {word & kMaxCount, word >> 20 & kMaxCount, word >> 41, (word >> 40 & 1) != 0};
  }
  [[nodiscard]] uint64_t bits() const {
    return static_cast<uint64_t>(pending | expected << 20 | int64_t{is_odd} << 40 | bytes << 41);
  }
};

struct Change {
  int64_t arrivals = 0, dropped = 0, bytes = 0;
};

// Returns whether the phase has ended.
bool apply(const Change& change, State& state, const Instruction& op, const Warp& warp, int lane) {
  if (change.arrivals > state.pending) {
    misuse(op, warp, lane,
           fmt::format("an mbarrier's phase gets more arrivals than it expects: {} with {} left",
                       change.arrivals, state.pending));
  }
  state.pending -= change.arrivals;
  state.expected -= change.dropped;
  state.bytes += change.bytes;
  if (std::abs(state.bytes) > kMaxCount || state.pending > kMaxCount || state.expected < 0)
    misuse(op, warp, lane, "a count of an mbarrier leaves its range of 20 bits");
  warp.block->idle_rounds = 0;
  if (state.pending != 0 || state.bytes != 0) return false;
  state = {state.expected, state.expected, 0, !state.is_odd};
  return true;
}

State load_state(const Access& access, const Arena& arena, int lane) {
  const Loaded loaded = load_bytes(access, arena, lane, 0, kBytes);
  if (loaded.undefined != 0) {
    access.warp.machine->notify(&Observer::on_undefined, access.instruction, access.warp, lane,
                                loaded.origin, std::string_view("an mbarrier's state"));
  }
  return State::of(loaded.value);
}

int64_t operand(const Instruction& op, const Warp& warp, size_t which, int lane) {
  require_defined(op, warp, op.in[which], kLaneBits[lane], "an mbarrier's operand");
  return static_cast<int64_t>(warp.regs.get(op.in[which], lane));
}

uint32_t barrier_of(const Access& access, int lane) {
  return static_cast<uint32_t>(access.addresses[lane]);
}

// With no count it invalidates, and leaves the bytes undefined.
void set_up(const Instruction& op, Warp& warp, Mask mask) {
  Parcel parcel;
  for_each_lane(mask, [&](int lane) {
    const int64_t count = op.inputs > 1 ? operand(op, warp, 1, lane) : 1;
    if (count < 1 || count > kMaxCount)
      misuse(op, warp, lane, fmt::format("an mbarrier is set up to expect {} arrivals", count));
    put_bytes(parcel, lane, 0, kBytes,
              {State{count, count, 0, false}.bits(), op.inputs > 1 ? 0 : ~uint64_t{0}, {op.pc}});
  });
  Reach reach(warp, op.space, kBytes);
  reach.aim(op, warp, mask, op.in[0], op.offset);
  store_parcel(op, warp, mask, reach, parcel);
}

enum ArrivalFlags : uint8_t { kDrops = 1, kCompletesBytes = 2 };

// Its inputs after the address are a count of arrivals and one of bytes.
void update(const Instruction& op, Warp& warp, Mask mask) {
  const auto move = [&](const Access& access, Arena& arena) {
    Mask arrived = 0;
    for (Mask open = access.lanes; open != 0;) {
      const int lane = first_lane(open);
      open &= open - 1;
      const int64_t count = operand(op, warp, 1, lane);
      const int64_t bytes = operand(op, warp, 2, lane);
      State state = load_state(access, arena, lane);
      write_register(warp.regs, op.out[0], lane, {state.bits()});
      const Change change{count, (op.variant & kDrops) != 0 ? count : 0,
                          (op.variant & kCompletesBytes) != 0 ? -bytes : bytes};
      const bool ends = apply(change, state, op, warp, lane);
      store_bytes(access, arena, lane, 0, kBytes, {state.bits()});
      arrived |= count > 0 ? kLaneBits[lane] : 0;
      const uint32_t barrier = barrier_of(access, lane);
      if (!ends && open != 0 && barrier_of(access, first_lane(open)) == barrier) continue;
      if (arrived != 0)
        warp.machine->notify(&Observer::on_arrive, warp, std::exchange(arrived, 0), barrier);
      if (ends) warp.machine->notify(&Observer::on_phase_end, *warp.block, barrier);
    }
  };
  for_each_access(op, warp, mask, Access::Kind::atomic, kBytes, move);
}

// It asks about the phase of a parity, or of a state that an arrival returned.
void test(const Instruction& op, Warp& warp, Mask mask) {
  const auto move = [&](const Access& access, const Arena& arena) {
    Mask passed = 0;
    for_each_lane(access.lanes, [&](int lane) {
      const auto given = static_cast<uint64_t>(operand(op, warp, 1, lane));
      const bool asks_odd = op.in[1].is_wide() ? State::of(given).is_odd : (given & 1) != 0;
      const bool has_ended = load_state(access, arena, lane).is_odd != asks_odd;
      write_register(warp.regs, op.out[0], lane, {has_ended});
      passed |= has_ended ? kLaneBits[lane] : 0;
    });
    if (passed != access.lanes) warp.waits_at = &op;
    while (passed != 0) {
      const uint32_t barrier = barrier_of(access, first_lane(passed));
      const Mask lanes =
          passed & lanes_where([&](int lane) { return barrier_of(access, lane) == barrier; });
      warp.machine->notify(&Observer::on_phase_seen, warp, lanes, barrier);
      passed &= ~lanes;
    }
  };
  for_each_access(op, warp, mask, Access::Kind::load, kBytes, move);
}

void deliver(Block& block, const Signal& signal) {
  uint64_t bits = 0;
  std::memcpy(&bits, &block.shared.data[signal.offset], kBytes);
  State state = State::of(bits);
  const Machine& machine = *signal.warp->machine;
  machine.notify(&Observer::on_signal, block, signal.copies, signal.barrier);
  const Change change{signal.bytes == 0 ? 1 : 0, 0, -signal.bytes};
  if (apply(change, state, *signal.instruction, *signal.warp, signal.lane))
    machine.notify(&Observer::on_phase_end, block, signal.barrier);
  bits = state.bits();
  std::memcpy(&block.shared.data[signal.offset], &bits, kBytes);
}

// `variant` is 1 for an arrival that the barrier does not yet expect.
void arrive_after_copies(const Instruction& op, Warp& warp, Mask mask) {
  const auto move = [&](const Access& access, Arena& arena) {
    for_each_lane(access.inside, [&](int lane) {
      State state = load_state(access, arena, lane);
      state.pending += op.variant;
      store_bytes(access, arena, lane, 0, kBytes, {state.bits()});
      const Copies copies{actor_of(warp.index, Stream::copies), kLaneBits[lane],
                          warp.machine->time};
      warp.block->signals.push_back(
          {&op, &warp, lane, barrier_of(access, lane), access.offsets[lane], copies, 0});
    });
  };
  for_each_access(op, warp, mask, Access::Kind::atomic, kBytes, move);
  if (warp.machine->schedule.copies_end_at_once()) deliver_signals(*warp.block, true);
}

uint32_t pending_in(uint64_t token) { return static_cast<uint32_t>(State::of(token).pending); }

Instruction& emit_on(Decoder& d, Handler run, const std::vector<Arg>& results,
                     const Address& address, std::vector<Arg> inputs) {
  d.take_space();
  take_memory_modifiers(d);
  d.take("b64");
  inputs.insert(inputs.begin(), address.base);
  Instruction& op = d.emit(run, results, inputs);
  op.flow = Flow::effect;
  op.space = Space::shared;
  op.offset = address.offset;
  // cuda::pipeline's destructor invalidates after one lane has left for its whole warp.
  op.order.strong = run != set_up || inputs.size() == 1;
  return op;
}

void decode_arrival(Decoder& d, bool drops) {
  const Arg token = d.destination(kB64);
  const Address address(d, d.next_operand());
  d.take("noComplete");
  const Arg one = d.constant(1, kB32);
  const Arg given = d.has_operand() ? d.source(kB32) : one;
  const auto counts =
      d.take("expect_tx") ? std::vector{one, given} : std::vector{given, d.constant(0, kB32)};
  emit_on(d, update, {token}, address, counts).variant = drops ? kDrops : 0;
}

void decode_mbarrier(Decoder& d) {
  if (const auto drops = d.take_one({"arrive", "arrive_drop"}))
    return decode_arrival(d, *drops != 0);
  if (d.take("pending_count")) {
    d.take("b64");
    const Arg to = d.destination(kB32);
    d.emit(lanewise<pending_in>(), {to}, {d.source(kB64)});
    return;
  }
  if (d.take_one({"test_wait", "try_wait"})) {
    const Arg to = d.destination(kPred);
    const Address address(d, d.next_operand());
    emit_on(d, test, {to}, address, {d.source(d.take("parity") ? kB32 : kB64)});
    if (d.has_operand()) d.next_operand();  // How long to sleep.
    return;
  }
  const size_t which = d.require_one({"init", "inval", "expect_tx", "complete_tx"});
  const Address address(d, d.next_operand());
  if (which < 2) {
    emit_on(d, set_up, {}, address, which == 0 ? std::vector{d.source(kB32)} : std::vector<Arg>{});
    return;
  }
  emit_on(d, update, {d.temporary(kB64)}, address, {d.constant(0, kB32), d.source(kB32)}).variant =
      which == 3 ? kCompletesBytes : 0;
}

}  // namespace

void promise_signal(const Instruction& op, Warp& warp, int lane, const Reach& barrier,
                    const Copies& copies, int64_t bytes) {
  Instruction watching = op;
  watching.order.strong = true;
  const auto move = [&](const Access& access, const Arena& arena) {
    load_state(access, arena, lane);
    warp.block->signals.push_back(
        {&op, &warp, lane, barrier_of(access, lane), access.offsets[lane], copies, bytes});
  };
  for_each_access(watching, warp, kLaneBits[lane], Access::Kind::load, barrier, move);
  if (warp.machine->schedule.copies_end_at_once()) deliver_signals(*warp.block, true);
}

void deliver_signals(Block& block, bool at_least_one) {
  std::vector<Signal>& signals = block.signals;
  Schedule& schedule = block.warps[0].machine->schedule;
  while (!signals.empty() && (std::exchange(at_least_one, false) || schedule.ends_copy())) {
    // Copies overtake each other, but those for one barrier keep their order.
    const uint32_t barrier = signals[schedule.any_of(signals.size())].barrier;
    const auto oldest = std::ranges::find(signals, barrier, &Signal::barrier);
    const Signal signal = *oldest;
    signals.erase(oldest);
    deliver(block, signal);
  }
}

void decode_copy_arrival(Decoder& decoder) {
  decoder.require_one({"arrive"});
  const bool is_expected = decoder.take("noinc");
  const Address address(decoder, decoder.next_operand());
  emit_on(decoder, arrive_after_copies, {}, address, {}).variant = is_expected ? 0 : 1;
}

void add_mbarrier_opcodes(OpcodeTable& table) { table["mbarrier"] = decode_mbarrier; }

}  // namespace kerncheck::ptx
