// mbarrier, and the arrivals of cp.async and tcgen05.commit on one.
#include "vgpu/execute/mbarrier.h"

#include <fmt/format.h>

#include "support/text.h"
#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/cluster.h"

namespace kvet::vgpu {
namespace {

using ptx::Type;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

// An mbarrier in the shared memory of some block of the cluster.
struct Found {
  std::byte* memory = nullptr;  // null if the address is out of bounds
  unsigned rank = 0;
  U32 offset = 0;

  Signal signal(Signal::Kind kind, LaneMask lanes) const {
    return {.kind = kind, .lanes = lanes, .value = offset, .rank = rank};
  }
};

bool find(Warp& warp, const Op& op, unsigned lane, U32 address, Found& found) {
  Addresses addresses;
  addresses[lane] = address;
  Targets targets;
  if (!resolve(warp, op, 1U << lane, addresses, targets)) return false;
  if (targets.valid == 0) return true;
  found.memory = targets.host[lane];
  const bool names_rank = warp.program->shared.is_packed &&
                          warp.program->accesses[AccessSite::index_of(op)].reaches_peers;
  found.rank = names_rank ? address >> Window::kRankShift : warp.block->rank;
  found.offset = found.memory - warp.block->cluster.block(found.rank).shared.data();
  return true;
}

// Calls visit(found, lanes) for each mbarrier that the lanes name. False if the launch must end.
template <class Visit>
bool each_mbarrier(Warp& warp, const Op& op, LaneMask lanes, const U32* addresses, Visit visit) {
  while (lanes != 0) {
    const unsigned first = std::countr_zero(lanes);
    LaneMask alike = 0;
    for (const unsigned lane : EachLane{lanes}) {
      alike |= LaneMask{addresses[lane] == addresses[first]} << lane;
    }
    lanes &= ~alike;
    Found found;
    if (!find(warp, op, first, addresses[first] + AccessSite::offset_of(op), found)) return false;
    if (found.memory != nullptr && !visit(found, alike)) return false;
  }
  return true;
}

struct Change {
  U32 arrivals = 0;
  std::int32_t bytes = 0;
  bool drops = false;
};

// Gives the state before. What is not yet an mbarrier stays as it is, and those who wait say so.
std::optional<U64> apply(Warp& warp, const Op& op, unsigned lane, const Found& found,
                         Change change) {
  Mbarrier barrier = Mbarrier::at(found.memory);
  const auto before = std::bit_cast<U64>(barrier);
  if (barrier.mark != Mbarrier::kValid) return before;

  if (change.arrivals > barrier.pending) {
    warp.fail(&op, FindingKind::kTrap, 1U << lane,
              fmt::format("{} on an mbarrier that awaits {} more of its {}",
                          counted(change.arrivals, "arrival"), U64{barrier.pending},
                          U64{barrier.expected}));
    return std::nullopt;
  }
  barrier.bytes += change.bytes;
  barrier.pending -= change.arrivals;
  if (change.drops) barrier.expected -= change.arrivals;
  if (barrier.pending == 0 && barrier.bytes == 0) {
    barrier.phase ^= 1;
    barrier.pending = barrier.expected;
    warp.signal(&op, found.signal(Signal::kComplete, 1U << lane));
    warp.block->cluster.note_progress();
  }
  warp.block->cluster.note_work();
  std::memcpy(found.memory, &barrier, sizeof barrier);
  return before;
}

enum UpdateOperand : std::uint8_t { kState, kAddress, kArrivals, kBytes, kGuard };
enum Variant : U64 { kPlain, kDrops, kCompletes };  // in AccessSite::detail

const Op* update(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const U64 variant = warp.program->accesses[AccessSite::index_of(*op)].detail;
  const auto visit = [&](const Found& found, LaneMask lanes) {
    warp.signal(op, found.signal(Signal::kArrive, lanes));
    for (const unsigned lane : EachLane{lanes}) {
      const auto bytes = operands.row<std::int32_t>(kBytes)[lane] & Mbarrier::kMaxCount;
      const auto before = apply(
          warp, *op, lane, found,
          {operands.row<U32>(kArrivals)[lane],
           static_cast<std::int32_t>(variant == kCompletes ? -bytes : bytes), variant == kDrops});
      if (!before) return false;
      operands.row<U64>(kState)[lane] = *before;
    }
    return true;
  };
  const LaneMask lanes = warp.active & operands.predicate(kGuard);
  return each_mbarrier(warp, *op, lanes, operands.row<U32>(kAddress), visit) ? op + 1 : nullptr;
}

// Sources: the address, the count and the guard.
const Op* initialise(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  for (const unsigned lane : EachLane{warp.active & operands.predicate(2)}) {
    const U32 count = operands.row<U32>(1)[lane];
    if (count == 0 || count > Mbarrier::kMaxCount) {
      return warp.fail(op, FindingKind::kTrap, 1U << lane,
                       fmt::format("an mbarrier cannot count {} arrivals", count));
    }
    const Mbarrier barrier{count, count, 0, 0, Mbarrier::kValid};
    std::memcpy(&warp.block->staged[kPieceBytes * lane], &barrier, sizeof barrier);
    Found found;
    if (!find(warp, *op, lane, operands.row<U32>(0)[lane] + AccessSite::offset_of(*op), found)) {
      return nullptr;
    }
    if (found.memory == nullptr) continue;
    std::memcpy(found.memory, &barrier, sizeof barrier);
    warp.block->cluster.note_progress();
  }
  return op + 1;
}

// The result, then the address, the parity of the phase, and the guard.
const Op* test(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  LaneMask passing = 0;
  const auto visit = [&](const Found& found, LaneMask lanes) {
    const Mbarrier barrier = Mbarrier::at(found.memory);
    for (const unsigned lane : EachLane{barrier.mark == Mbarrier::kValid ? lanes : 0}) {
      passing |= ((operands.row<U32>(2)[lane] ^ barrier.phase) & 1) << lane;
    }
    warp.signal(op, found.signal(Signal::kPass, passing & lanes));
    if ((lanes & ~passing) != 0) warp.note_vain_wait(op, found.offset);
    return true;
  };
  if (!each_mbarrier(warp, *op, warp.active & operands.predicate(3), operands.row<U32>(1), visit)) {
    return nullptr;
  }
  operands.predicate(0) = passing;
  return op + 1;
}

template <U32 (*kField)(Mbarrier)>
const Op* read_state(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    operands.row<U32>(0)[lane] = kField(std::bit_cast<Mbarrier>(operands.row<U64>(1)[lane]));
  }
  return run_next(op, registers, warp);
}
U32 phase_of(Mbarrier barrier) { return barrier.phase; }
U32 pending_of(Mbarrier barrier) { return barrier.pending; }

// A generic address within the shared window has the shared one as its lower half.
EffectBuilder::Address address_at(EffectBuilder& b, std::size_t index) {
  return b.address(b.operand(index), ptx::Space::kShared);
}

Value emit_update(EffectBuilder& b, std::size_t index, Value arrivals, Value bytes,
                  Variant variant) {
  const EffectBuilder::Address address = address_at(b, index);
  const Value state = b.temporary(Width::k64);
  const U64 access = add_mbarrier_access(b, address.offset);
  b.program().accesses.back().detail = variant;
  b.emit_effect(Effect::kActs, update, {state}, {address.base, arrivals, bytes, b.guard()}, access);
  return state;
}

void decode_arrive(EffectBuilder& b) {
  const Value one = b.constant(1, Width::k32);
  const Value given = b.instruction().operands.size() > 2 ? b.source(2, Type::kU32) : one;
  const Variant variant = b.has("arrive_drop") ? kDrops : kPlain;
  const Value state = b.has("expect_tx")
                          ? emit_update(b, 1, one, given, variant)
                          : emit_update(b, 1, given, b.constant(0, Width::k32), variant);
  b.copy(b.result(0, Type::kB64), state);
}

void decode_wait(EffectBuilder& b) {
  const EffectBuilder::Address address = address_at(b, 1);
  const Value parity = b.has("parity")
                           ? b.source(2, Type::kU32)
                           : b.compute(read_state<phase_of>, Width::k32, {b.source(2, Type::kB64)});
  b.emit_effect(Effect::kActs, test, {b.result(0, Type::kPred)}, {address.base, parity, b.guard()},
                add_mbarrier_access(b, address.offset));
}

void decode_mbarrier(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const Value zero = b.constant(0, Width::k32);
  if (b.has("arrive") || b.has("arrive_drop")) return decode_arrive(b);
  if (b.has("test_wait") || b.has("try_wait")) return decode_wait(b);
  if (b.has("expect_tx") || b.has("complete_tx")) {
    emit_update(b, 0, zero, b.source(1, Type::kU32), b.has("expect_tx") ? kPlain : kCompletes);
  } else if (b.has("pending_count")) {
    b.emit(read_state<pending_of>, {b.result(0, Type::kU32)}, {b.source(1, Type::kB64)});
  } else if (b.has("init")) {
    const EffectBuilder::Address address = address_at(b, 0);
    const AccessSite site{ptx::Space::kShared, AccessKind::kWrite, sizeof(Mbarrier)};
    b.emit_effect(Effect::kActs, initialise, {}, {address.base, b.source(1, Type::kU32), b.guard()},
                  b.add_access(site, address.offset));
    b.program().accesses.back().is_staged = true;
  } else if (!b.has("inval")) {
    throw Unsupported();
  }
}

const Op* finish_copies(const Op* op, std::byte* registers, Warp& warp) {
  const LaneMask lanes = warp.active & Operands{op, registers}.predicate(0);
  warp.signal(op, {Signal::kHandOver, lanes, Queue::kCopy});
  return run_next(op, registers, warp);
}

// The copies are done by now, so the arrival follows at once.
void decode_copy_arrival(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  b.emit_effect(Effect::kActs, finish_copies, {}, {b.guard()});
  emit_update(b, 0, b.constant(b.has("noinc") ? 1 : 0, Width::k32), b.constant(0, Width::k32),
              kPlain);
}

// Sources: the address, the blocks of a multicast, and the guard.
template <bool kIsMulticast>
const Op* commit_tensor_work(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const LaneMask lanes = warp.active & operands.predicate(2);
  for (const unsigned lane : EachLane{lanes}) {
    const Issuing issuing(warp, lane);
    warp.signal(op, {Signal::kCommitTensor, 1U << lane});
    const U32 address = operands.row<U32>(0)[lane] + AccessSite::offset_of(*op);
    for (const unsigned rank : EachLane{kIsMulticast ? operands.row<U32>(1)[lane] & 0xFFFF : 1}) {
      Found found;
      if (!find(warp, *op, lane, kIsMulticast ? Window::in_block(address, rank) : address, found))
        return nullptr;
      if (found.memory == nullptr) continue;
      warp.signal(op, found.signal(Signal::kTrack, 1U << lane));
      if (!apply(warp, *op, lane, found, {.arrivals = 1})) return nullptr;
    }
  }
  // On a GPU the work takes long enough for the other warps to see each phase.
  return lanes == 0 ? op + 1 : warp.stop(Warp::State::kPaused, op + 1);
}

void decode_tensor_commit(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const EffectBuilder::Address address = address_at(b, 0);
  const bool is_multicast = b.has("multicast::cluster");
  const Value blocks = is_multicast ? b.source(1, Type::kB16) : b.constant(0, Width::k32);
  b.emit_effect(Effect::kActs, is_multicast ? commit_tensor_work<true> : commit_tensor_work<false>,
                {}, {address.base, blocks, b.guard()}, add_mbarrier_access(b, address.offset));
}

}  // namespace

std::string Mbarrier::explain_deadlock() const {
  if (mark != kValid) return "threads wait for an mbarrier that is not initialised";
  const std::int64_t due = bytes;
  const std::string lacks =
      pending == expected && due == 0
          ? "nothing arrives on it, or it has run two phases ahead of them"
      : pending != 0
          ? fmt::format("{} of its {} never come", U64{pending}, counted(expected, "arrival"))
      : due > 0 ? fmt::format("{} that it expects never come", counted(due, "byte"))
                : fmt::format("it got {} more than it expects", counted(-due, "byte"));
  return fmt::format("threads wait for the phase of parity {} of an mbarrier, but {}", U64{phase},
                     lacks);
}

std::uint64_t add_mbarrier_access(EffectBuilder& b, std::int32_t offset) {
  // As a read, it races only with mbarrier.init and with other use of the memory.
  return b.add_access({.space = ptx::Space::kShared, .bytes = sizeof(Mbarrier), .is_staged = true},
                      offset);
}

bool deliver_bytes(Warp& warp, const Op& access, U32 address, U32 bytes) {
  Found found;
  if (!find(warp, access, warp.issuer, address, found)) return false;
  if (found.memory == nullptr) return true;
  warp.signal(&access, found.signal(Signal::kDeliver, 1U << warp.issuer));
  return apply(warp, access, warp.issuer, found, {.bytes = -static_cast<std::int32_t>(bytes)})
      .has_value();
}

void emit_completion_if_any(EffectBuilder& b, U32 bytes) {
  if (!b.has("mbarrier::complete_tx::bytes")) return;
  emit_update(b, 2, b.constant(0, Width::k32), b.constant(bytes, Width::k32), kCompletes);
}

void add_mbarrier_family(InstructionSet& set, VectorTarget) {
  set.add("mbarrier", decode_mbarrier);
  set.add("cp", decode_copy_arrival, [](const ptx::Instruction& i) { return i.has("mbarrier"); });
  set.add("tcgen05", decode_tensor_commit,
          [](const ptx::Instruction& i) { return i.has("commit"); });
}

}  // namespace kvet::vgpu
