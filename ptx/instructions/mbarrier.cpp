// The `mbarrier` instructions, and the signals that asynchronous copies send to an mbarrier.
//
// An mbarrier's state lies in its own eight bytes, so that using one before it is set up, or
// overwriting one, shows as it would for any other value.

#include <algorithm>
#include <cstring>

#include "ptx/instructions/payload.hpp"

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

State load_state(const Access& access, const TrackedBytes& memory, int lane) {
  const TrackedValue loaded = load_bytes(access, memory, lane, 0, kBytes);
  if (loaded.undefined != 0) {
    access.warp.context->notify(&Observer::on_undefined, access.instruction, access.warp, lane,
                                loaded.origin, std::string_view("an mbarrier's state"));
  }
  return State::of(loaded.value);
}

int64_t operand(const Instruction& op, const Warp& warp, size_t which, int lane) {
  require_defined(op, warp, op.in[which], kLaneBits[lane], "an mbarrier's operand");
  return static_cast<int64_t>(warp.regs.get(op.in[which], lane));
}

uint32_t barrier_of(const Access& access, int lane) {
  return static_cast<uint32_t>(access.address(lane));
}

// For `mbarrier.init`. With no count it is `mbarrier.inval`, which leaves the bytes undefined.
void set_up(const Instruction& op, Warp& warp, Mask mask) {
  Payload payload;
  for_each_lane(mask, [&](int lane) {
    const int64_t count = op.inputs > 1 ? operand(op, warp, 1, lane) : 1;
    if (count < 1 || count > kMaxCount)
      misuse(op, warp, lane, fmt::format("an mbarrier is set up to expect {} arrivals", count));
    put_bytes(payload, lane, 0, kBytes,
              {State{count, count, 0, false}.bits(),
               op.inputs > 1 ? 0 : ~uint64_t{0},
               {op.pc, Origin::Cause::absent_lane}});
  });
  AccessRequest request(warp, op.space, kBytes);
  request.take_addresses(op, warp, mask, op.in[0], op.offset);
  store_payload(op, warp, mask, request, payload);
}

enum ArrivalFlags : uint8_t { kDrops = 1, kCompletesBytes = 2, kMustNotEndPhase = 4 };

// For an arrival or a change of the byte count. The inputs after the address are a count of
// arrivals and one of bytes.
void update(const Instruction& op, Warp& warp, Mask mask) {
  if (op.order.cluster_only && !op.order.is_relaxed)
    warp.context->store_buffer.drain_block(*warp.block);
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    Mask arrived = 0;
    for (Mask open = access.lanes; open != 0;) {
      const int lane = first_lane(open);
      open &= open - 1;
      const int64_t count = operand(op, warp, 1, lane);
      const int64_t bytes = operand(op, warp, 2, lane);
      State state = load_state(access, memory, lane);
      write_register(warp.regs, op.out[0], lane, {state.bits()});
      const Change change{count, (op.variant & kDrops) != 0 ? count : 0,
                          (op.variant & kCompletesBytes) != 0 ? -bytes : bytes};
      const bool ends = apply(change, state, op, warp, lane);
      if (ends && (op.variant & kMustNotEndPhase) != 0)
        misuse(op, warp, lane, "an arrival marked .noComplete ends its mbarrier's phase");
      store_bytes(access, memory, lane, 0, kBytes, {state.bits()});
      arrived |= count > 0 ? kLaneBits[lane] : 0;
      const uint32_t barrier = barrier_of(access, lane);
      const Block& owner = owner_of(access);
      if (bytes != 0)
        warp.context->notify(&Observer::on_transaction, op, change.bytes, owner, barrier);
      if (!ends && open != 0 && barrier_of(access, first_lane(open)) == barrier) continue;
      if (arrived != 0)
        warp.context->notify(&Observer::on_arrive, op, warp, std::exchange(arrived, 0), owner,
                             barrier);
      if (ends) warp.context->notify(&Observer::on_phase_end, owner, barrier);
    }
  };
  for_each_access(op, warp, mask, Access::Kind::atomic, kBytes, move);
}

// For `test_wait` and `try_wait`, which ask about the phase of a parity, or of a state that an
// arrival returned.
void test(const Instruction& op, Warp& warp, Mask mask) {
  const auto move = [&](const Access& access, const TrackedBytes& memory) {
    Mask passed = 0;
    for_each_lane(access.lanes, [&](int lane) {
      const auto given = static_cast<uint64_t>(operand(op, warp, 1, lane));
      const bool asks_odd = op.in[1].is_wide() ? State::of(given).is_odd : (given & 1) != 0;
      const bool has_ended = load_state(access, memory, lane).is_odd != asks_odd;
      write_register(warp.regs, op.out[0], lane, {has_ended});
      passed |= has_ended ? kLaneBits[lane] : 0;
    });
    if (passed != access.lanes) warp.waits_at = &op;
    while (passed != 0) {
      const uint32_t barrier = barrier_of(access, first_lane(passed));
      const Mask lanes =
          passed & lanes_where([&](int lane) { return barrier_of(access, lane) == barrier; });
      warp.context->notify(&Observer::on_phase_seen, op, warp, lanes, owner_of(access), barrier);
      passed &= ~lanes;
    }
  };
  for_each_access(op, warp, mask, Access::Kind::load, kBytes, move);
}

void deliver(Block& block, const PendingSignal& signal) {
  uint64_t bits = 0;
  std::memcpy(&bits, block.shared.data() + signal.offset, kBytes);
  State state = State::of(bits);
  const LaunchContext& context = *signal.warp->context;
  context.notify(&Observer::on_signal, *signal.warp->block, signal.copies, block, signal.barrier);
  if (signal.bytes != 0)
    context.notify(&Observer::on_transaction, *signal.instruction, -signal.bytes, block,
                   signal.barrier);
  block.idle_rounds = 0;
  const Change change{signal.bytes == 0 ? 1 : 0, 0, -signal.bytes};
  if (apply(change, state, *signal.instruction, *signal.warp, signal.lane))
    context.notify(&Observer::on_phase_end, block, signal.barrier);
  bits = state.bits();
  std::memcpy(block.shared.data() + signal.offset, &bits, kBytes);
}

// `variant` is 1 for an arrival that the barrier does not yet expect.
void arrive_after_copies(const Instruction& op, Warp& warp, Mask mask) {
  const auto move = [&](const Access& access, TrackedBytes& memory) {
    for_each_lane(access.inside, [&](int lane) {
      State state = load_state(access, memory, lane);
      state.pending += op.variant;
      store_bytes(access, memory, lane, 0, kBytes, {state.bits()});
      const CompletedCopies copies{actor_of(warp.index, Agent::copies), kLaneBits[lane],
                                   warp.context->time};
      warp.block->signals.push_back(
          {&op, &warp, lane, barrier_of(access, lane), access.offsets[lane], copies, 0});
    });
  };
  for_each_access(op, warp, mask, Access::Kind::atomic, kBytes, move);
  if (warp.context->schedule.copies_end_at_once()) deliver_signals(*warp.block, true);
}

uint32_t pending_in(uint64_t token) { return static_cast<uint32_t>(State::of(token).pending); }

Instruction& emit_on(Decoder& d, Handler run, const std::vector<Arg>& results,
                     const Address& address, std::vector<Arg> inputs) {
  d.take_space();
  const MemoryOrder order = take_memory_modifiers(d);
  d.take("b64");
  inputs.insert(inputs.begin(), address.base);
  Instruction& op = d.emit(run, results, inputs);
  op.flow = Flow::effect;
  op.space = Space::shared;
  op.offset = address.offset;
  op.order.is_relaxed = order.is_relaxed;
  op.order.cluster_only = order.cluster_only;
  op.sets_up_mbarrier = run == set_up;
  // cuda::pipeline's destructor invalidates after one lane has left for its whole warp.
  op.order.strong = run != set_up || inputs.size() == 1;
  return op;
}

void decode_arrival(Decoder& d, bool drops) {
  const Arg token = d.destination(kB64);
  const Address address(d, d.next_operand());
  const uint32_t flags = (drops ? kDrops : 0) | (d.take("noComplete") ? kMustNotEndPhase : 0);
  const Arg one = d.constant(1, kB32);
  const Arg given = d.has_operand() ? d.source(kB32) : one;
  const auto counts =
      d.take("expect_tx") ? std::vector{one, given} : std::vector{given, d.constant(0, kB32)};
  emit_on(d, update, {token}, address, counts).variant = flags;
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

void schedule_signal(const Instruction& op, Warp& warp, int lane, uint32_t barrier, int64_t bytes) {
  Instruction watching = op;
  watching.order.strong = true;
  AccessRequest request(warp, Space::shared, kBytes);
  request.addresses.fill(barrier);
  // A peer learns that its barrier has been used from the copy, and not from this thread.
  if (is_peer_address(barrier)) request.actor = barrier;
  Block* owner = warp.block;
  const auto move = [&](const Access& access, const TrackedBytes& memory) {
    load_state(access, memory, lane);
    owner = &owner_of(access);
    owner->signals.push_back({&op,
                              &warp,
                              lane,
                              barrier_of(access, lane),
                              access.offsets[lane],
                              {barrier, ~Mask{0}, warp.context->time},
                              bytes});
  };
  for_each_access(watching, warp, kLaneBits[lane], Access::Kind::load, request, move);
  if (warp.context->schedule.copies_end_at_once()) deliver_signals(*owner, true);
}

void deliver_signals(Block& block, bool at_least_one) {
  std::vector<PendingSignal>& signals = block.signals;
  Schedule& schedule = block.warps[0].context->schedule;
  while (!signals.empty() && (std::exchange(at_least_one, false) || schedule.ends_copy())) {
    // Copies overtake each other, but those for one barrier keep their order.
    const uint32_t barrier = signals[schedule.any_of(signals.size())].barrier;
    const auto oldest = std::ranges::find(signals, barrier, &PendingSignal::barrier);
    const PendingSignal signal = *oldest;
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
