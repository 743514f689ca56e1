// Lanes that wait for each other: in a warp-wide operation, or at a block barrier.
#include <fmt/format.h>

#include <algorithm>

#include "vgpu/execute/block.h"
#include "vgpu/execute/warp.h"

namespace kvet::vgpu {
namespace {

using Row = std::array<std::uint32_t, kWarpSize>;

BarrierKind barrier_kind(const Op* op) { return static_cast<BarrierKind>(op->immediate); }

}  // namespace

void Warp::block_active_lanes(const Op* op, Wait wait) {
  const Op& end = op[1];
  fuel -= end.slots[kInstructions];
  groups.push_back({active, end.slots[kTaken], wait, op});
}

const Op* Warp::wait_for_members(const Op* op) {
  block_active_lanes(op, Wait::kCollective);
  return schedule();
}

void Warp::complete_collectives() {
  // NOLINTNEXTLINE(modernize-loop-convert): completing one adds groups
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].wait == Wait::kCollective && groups[i].lanes != 0) {
      complete_collective(reinterpret_cast<Collective>(groups[i].op->immediate));
    }
  }
  std::erase_if(groups, [](const Group& group) { return group.lanes == 0; });
}

// Members may have come by different instructions, so their operands are first brought together.
void Warp::complete_collective(Collective collective) {
  const auto takes_part = [&](const Group& group) {
    return group.wait == Wait::kCollective &&
           reinterpret_cast<Collective>(group.op->immediate) == collective;
  };
  alignas(64) Row a{};
  alignas(64) Row b{};
  alignas(64) Row members{};
  alignas(64) Row result{};
  LaneMask waiting = 0;
  for (const Group& group : groups) {
    if (!takes_part(group)) continue;
    waiting |= group.lanes;
    for (const unsigned lane : EachLane{group.lanes}) {
      a[lane] = row<std::uint32_t>(group.op->slots[kWaitA])[lane];
      b[lane] = row<std::uint32_t>(group.op->slots[kWaitB])[lane];
      members[lane] = row<LaneMask>(group.op->slots[kWaitMembers])[lane] & live;
    }
  }
  LaneMask ready = 0;
  for (LaneMask rest = waiting; rest != 0;) {
    const LaneMask wanted = members[std::countr_zero(rest)];
    LaneMask alike = 0;
    for (const unsigned lane : EachLane{rest}) alike |= LaneMask{members[lane] == wanted} << lane;
    if ((wanted & ~alike) == 0) ready |= alike;
    rest &= ~alike;
  }
  if (ready == 0) return;

  const Exchange met{ready,          a.data(),      b.data(),
                     members.data(), result.data(), block->undefined_word};
  const Group& first =
      *std::ranges::find_if(groups, [&](const Group& group) { return (group.lanes & ready) != 0; });
  for (const auto& watcher : block->watchers) watcher->on_exchange({*this, first.op->site}, met);
  collective(met);
  for (std::size_t i = 0, count = groups.size(); i < count; ++i) {
    const Group group = groups[i];
    if (!takes_part(group) || (group.lanes & ready) == 0) continue;
    for (const unsigned lane : EachLane{group.lanes & ready}) {
      row<std::uint32_t>(group.op->slots[kWaitResult])[lane] = result[lane];
    }
    groups[i].lanes &= ~ready;
    groups.push_back({group.lanes & ready, group.segment, Wait::kNone, nullptr});
    lowest_waiting = std::min(lowest_waiting, group.segment);
  }
}

const Op* Warp::wait_at_barrier(const Op* op) {
  if (is_converged() && barrier_kind(op) == BarrierKind::kSync) return arrive(op);
  block_active_lanes(op, Wait::kBarrier);
  return schedule();
}

// No lane can run. If they all wait at one barrier, the warp has arrived there.
const Op* Warp::arrive(const Op* op) {
  const auto operand = [&](const Op* at, BarrierOperand which, LaneMask lanes) {
    return row<std::uint32_t>(at->slots[which])[std::countr_zero(lanes)];
  };
  const LaneMask lanes = groups.empty() ? active : groups.front().lanes;
  const std::uint32_t id = operand(op, kBarrierId, lanes);
  std::uint32_t votes = 0;
  for (const Group& group : groups) {
    if (group.wait != Wait::kBarrier || operand(group.op, kBarrierId, group.lanes) != id) {
      return stop(State::kDeadlocked, nullptr);
    }
    votes += std::popcount(*row<LaneMask>(group.op->slots[kBarrierVote]) & group.lanes);
  }
  const std::uint32_t threads = operand(op, kBarrierThreads, lanes);
  if (id >= Block::kBarriers || threads % kWarpSize != 0) {
    return fail(op, FindingKind::kTrap, lanes,
                fmt::format("barrier {} for {} threads: the number must be below {}, and the count "
                            "a multiple of 32",
                            id, threads, Block::kBarriers));
  }
  for (const auto& watcher : block->watchers) {
    if (groups.empty()) watcher->on_arrival({*this, op->site}, {id, lanes, threads != 0});
    for (const Group& group : groups) {
      watcher->on_arrival({*this, group.op->site}, {id, group.lanes, threads != 0});
    }
  }
  barrier = id;
  barrier_op = op;
  const bool waits = barrier_kind(op) != BarrierKind::kArrive;
  stop(State::kAtBarrier, op + 1);
  if (!waits) leave_barrier(0, 0);
  block->arrive(*this, threads / kWarpSize, votes);
  return nullptr;
}

void Warp::leave_barrier(std::uint32_t votes, std::uint32_t voters) {
  state = State::kReady;
  if (groups.empty()) return;
  for (Group& group : groups) {
    const BarrierKind kind = barrier_kind(group.op);
    const std::uint32_t result = kind == BarrierKind::kAll   ? votes == voters
                                 : kind == BarrierKind::kAny ? votes != 0
                                                             : votes;
    for (const unsigned lane : EachLane{group.lanes}) {
      row<std::uint32_t>(group.op->slots[kWaitResult])[lane] = result;
    }
    group.wait = Wait::kNone;
  }
  resume = schedule();
}

}  // namespace kvet::vgpu
