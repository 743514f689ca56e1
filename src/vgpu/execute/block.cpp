#include "vgpu/execute/block.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "vgpu/execute/cluster.h"
#include "vgpu/execute/mbarrier.h"

namespace kvet::vgpu {
namespace {

constexpr std::uint64_t kInstructionsBetweenPauses = 1 << 15;
constexpr std::int64_t kLongestWaitLoop = 96;  // instructions, with libcu++'s back-off

void run_ops(const Op* op, Warp& warp) {
  std::byte* const registers = warp.registers;
  while (op != nullptr) op = op->run(op, registers, warp);
}

}  // namespace

Block::Block(const LaunchContext& context, Cluster& cluster, unsigned rank,
             std::vector<std::unique_ptr<BlockWatcher>> watchers)
    : context(context),
      cluster(cluster),
      rank(rank),
      shared(context.program.shared.static_bytes() + context.launch.dynamic_shared_bytes +
             Window::kPadding),
      undefined_word(context.settings.fill_word_of(Unwritten::kAbsentLane)),
      watchers(std::move(watchers)),
      warps_(context.warps),
      spans_(context.program.accesses.size()) {
  for (unsigned i = 0; i < context.warps; ++i) {
    warps_[i].spans = spans_.data();
    warps_[i].block = this;
    warps_[i].program = &context.program;
    warps_[i].index = i;
  }
  if (context.settings.seed != 0) {
    std::minstd_rand random(context.settings.seed * 0x9E3779B97F4A7C15 >> 33);
    for (unsigned i = 1; i < context.warps; ++i) {
      std::swap(warps_[i].index, warps_[random() % (i + 1)].index);
    }
  }
  if (context.settings.order == BlockOrder::kReversed) std::ranges::reverse(warps_);
  for (unsigned i = 0; i < context.warps; ++i) positions_[warps_[i].index] = i;
  if (!this->watchers.empty()) watches.resize(spans_.size());
}

void Block::start(std::uint64_t block_index) {
  if (live_ != 0) {  // the last block was abandoned
    for (const unsigned i : EachLane{live_}) {
      warps_[i].groups.clear();
      if (warps_[i].registers != nullptr) end_warp(warps_[i]);
    }
  }
  if (barriers_in_use_ != 0) barriers_.fill({});
  index = block_index;
  id = context.block_at(block_index);
  instructions = slept = 0;
  has_polled = false;
  live_ = ready_ = kAllLanes >> (kWarpSize - context.warps);
  spinning_ = need_turn_ = round_ = barriers_in_use_ = 0;
  pause_at_ = kInstructionsBetweenPauses;
  std::ranges::fill(shared, std::byte{context.settings.fill_of(Unwritten::kShared)});
  tensor_memory.start();
  for (const auto& watcher : watchers) watcher->on_start(index);
}

Block::Outcome Block::run() {
  if (cluster.has_turn) ready_ |= std::exchange(need_turn_, 0);
  while (live_ != 0) {
    if ((ready_ & ~spinning_) == 0) {
      spinning_ = 0;
      if (need_turn_ != 0) return Outcome::kNeedsTurn;
      if (ready_ == 0) return report_deadlock();
      return Outcome::kStalled;
    }
    round_ &= ready_;
    if (round_ == 0) round_ = ready_;
    Warp& warp = warps_[std::countr_zero(round_)];
    const std::uint32_t bit = bit_of(warp);
    round_ &= ~bit;

    run_warp(warp);
    switch (warp.state) {
      case Warp::State::kDone:
        end_warp(warp);
        for (const unsigned barrier : EachLane{barriers_in_use_}) release_if_complete(barrier);
        break;
      case Warp::State::kFailed:
        return Outcome::kFailed;
      case Warp::State::kNeedsTurn:
        need_turn_ |= bit;
        [[fallthrough]];
      case Warp::State::kAtBarrier:
      case Warp::State::kDeadlocked:
        ready_ &= ~bit;
        break;
      case Warp::State::kReady:
        break;
      case Warp::State::kYielded:
      case Warp::State::kSpinning:
      case Warp::State::kPaused:
        paused_ = &warp;
        if (warp.state == Warp::State::kSpinning) spinning_ |= bit;
        if (instructions >= pause_at_) return pause();
        if (warp.state == Warp::State::kYielded) round_ |= bit;
    }
  }
  if (!tensor_memory.allocations().empty()) return report_leak();
  for (const auto& watcher : watchers) watcher->on_finish();
  return Outcome::kFinished;
}

// A loop may also poll between barriers, so that no one warp is seen to spin.
Block::Outcome Block::pause() {
  pause_at_ = instructions + kInstructionsBetweenPauses;
  if (!std::exchange(has_polled, false)) return Outcome::kPaused;
  if (cluster.has_turn) return Outcome::kStalled;
  return need_turn_ != 0 ? Outcome::kNeedsTurn : Outcome::kPaused;
}

void Block::run_warp(Warp& warp) {
  if (warp.registers == nullptr) begin_warp(warp);
  warp.granted = warp.fuel = static_cast<std::int64_t>(pause_at_ - instructions);
  warp.vain_wait = nullptr;
  run_ops(warp.resume, warp);
  const std::int64_t spent = warp.granted - warp.fuel;
  instructions += spent;
  log->instructions += spent;
  if (warp.vain_wait == nullptr || spent > kLongestWaitLoop) cluster.note_work();
}

void Block::begin_warp(Warp& warp) {
  const Program& program = context.program;
  if (free_registers_.empty()) {
    auto& file = register_files_.emplace_back(program.register_bytes / sizeof(CacheLine) + 1);
    warp.registers = file.front().bytes.data();
    run_ops(program.setup.data(), warp);
  } else {
    warp.registers = free_registers_.back();
    free_registers_.pop_back();
  }
  const unsigned threads = std::min(context.threads - warp.index * kWarpSize, kWarpSize);
  warp.active = warp.live = kAllLanes >> (kWarpSize - threads);
  warp.lowest_waiting = ptx::kNone;
  warp.polls = warp.committed_products = 0;
  warp.at_cluster_barrier = warp.past_cluster_barrier = 0;
  warp.resume = &program.ops[program.segments[program.entry].converged];
}

void Block::end_warp(Warp& warp) {
  live_ &= ~bit_of(warp);
  ready_ &= ~bit_of(warp);
  free_registers_.push_back(std::exchange(warp.registers, nullptr));
  if (Stacks* stacks = warp.stacks_if_any.get()) {
    for (auto& frames : stacks->frames) frames.clear();
    for (auto& saved : stacks->saved_registers) saved.clear();
    stacks->stack_bytes = {};
    stacks->local.clear();
  }
}

bool Block::is_running(unsigned warp) const {
  return warp < context.warps && (live_ >> positions_[warp] & 1) != 0;
}

std::uint32_t Block::products_committed_by(unsigned warp) const {
  if (warp >= context.warps) return 0;
  const Warp& found = warps_[positions_[warp]];
  return is_running(warp) && found.registers == nullptr ? 0 : found.committed_products;
}

std::size_t Block::digest_of_registers() const {
  std::size_t digest = 0;
  for (const Warp& warp : warps_) {
    if (warp.registers == nullptr) continue;
    digest =
        31 * digest + std::hash<std::string_view>()({reinterpret_cast<const char*>(warp.registers),
                                                     context.program.register_bytes});
  }
  return digest;
}

bool Block::is_at_cluster_barrier() const {
  for (const unsigned i : EachLane{live_}) {
    const Warp& warp = warps_[i];
    if (warp.registers == nullptr || (warp.live & ~warp.at_cluster_barrier) != 0) return false;
  }
  return true;
}

void Block::pass_cluster_barrier() {
  for (Warp& warp : warps_) warp.past_cluster_barrier |= std::exchange(warp.at_cluster_barrier, 0);
}

void Block::arrive(const Warp& warp, unsigned expected_warps, std::uint32_t votes) {
  Barrier& barrier = barriers_[warp.barrier];
  barriers_in_use_ |= 1U << warp.barrier;
  barrier.arrived |= bit_of(warp);
  ++barrier.arrivals;
  barrier.expected = expected_warps;
  barrier.votes += votes;
  if (!warp.groups.empty()) barrier.voters += std::popcount(warp.live);
  release_if_complete(warp.barrier);
}

void Block::release_if_complete(unsigned barrier_id) {
  Barrier& barrier = barriers_[barrier_id];
  // Warps that have exited count as arrived, once no other warp could still come.
  const bool all_came = (live_ & ~barrier.arrived) == 0 && barrier.expected <= context.warps;
  if (!all_came && (barrier.expected == 0 || barrier.arrivals < barrier.expected)) return;
  std::uint32_t released = 0;
  for (const unsigned i : EachLane{barrier.arrived & live_}) {
    Warp& warp = warps_[i];
    if (warp.state != Warp::State::kAtBarrier || warp.barrier != barrier_id) continue;
    warp.leave_barrier(barrier.votes, barrier.voters);
    ready_ |= 1U << i;
    released |= 1U << warp.index;
  }
  for (const auto& watcher : watchers) watcher->on_release(barrier_id, released);
  barrier = {};
  barriers_in_use_ &= ~(1U << barrier_id);
}

Block::Outcome Block::report_deadlock() {
  if (context.settings.probe) return Outcome::kAbandoned;
  for (Warp& warp : warps_) {
    if (warp.state != Warp::State::kDeadlocked) continue;
    // Blame a warp-wide operation if there is one: its mask is the likelier mistake.
    const Warp::Group& group = *std::ranges::min_element(warp.groups, {}, &Warp::Group::wait);
    const unsigned lane = std::countr_zero(group.lanes);
    warp.fail(
        group.op, FindingKind::kDeadlock, group.lanes,
        group.wait == Warp::Wait::kWholeWarp
            ? fmt::format("only lanes {:#010x} come to an instruction that the whole warp must run "
                          "together",
                          group.lanes)
        : group.wait == Warp::Wait::kBarrier
            ? std::string("threads of one warp wait at different barriers")
            : fmt::format("lanes {:#010x} wait for the member mask {:#010x}, but the other "
                          "members wait elsewhere or with another mask",
                          group.lanes, warp.row<LaneMask>(group.op->slots[kWaitMembers])[lane]));
    return Outcome::kFailed;
  }
  Warp& warp = warps_[std::countr_zero(live_)];
  const Barrier& barrier = barriers_[warp.barrier];
  const unsigned expected = barrier.expected != 0 ? barrier.expected : std::popcount(live_);
  warp.fail(warp.barrier_op, FindingKind::kDeadlock, warp.live,
            fmt::format("barrier {} waits for {} warps, but only {} can ever arrive", warp.barrier,
                        expected, barrier.arrivals));
  return Outcome::kFailed;
}

Block::Outcome Block::report_leak() {
  const TensorMemory::Allocation& leaked = tensor_memory.allocations().front();
  const Op allocating{.site = leaked.site};
  warps_[positions_[leaked.warp]].fail(
      &allocating, FindingKind::kTensorMemory, 1,
      fmt::format("a block exits without freeing all {} columns of tensor memory that this "
                  "tcgen05.alloc gave it",
                  leaked.columns));
  return Outcome::kFailed;
}

bool Block::report_vain_wait() {
  Warp* waiter = nullptr;
  for (const unsigned i : EachLane{live_ & ready_}) {
    // An mbarrier is the likelier mistake, and the others then wait for its warp.
    const bool is_better = waiter == nullptr || waiter->awaited_mbarrier == ptx::kNone;
    if (warps_[i].vain_wait != nullptr && is_better) waiter = &warps_[i];
  }
  if (waiter == nullptr) return false;
  const Site& site = context.program.sites[waiter->vain_wait->site];
  waiter->fail(waiter->vain_wait, FindingKind::kDeadlock, waiter->active,
               waiter->awaited_mbarrier != ptx::kNone
                   ? Mbarrier::at(&shared[waiter->awaited_mbarrier]).explain_deadlock()
               : site.function->body[site.instruction].opcode == "tcgen05"
                   ? "a warp waits for free tensor memory, or for its peer, which can never come"
                   : "a warp waits for others of its warpgroup or cluster that can never come");
  return true;
}

Finding Block::locate_pause(FindingKind kind) const {
  return paused_->locate(kind, paused_->paused_site, std::countr_zero(paused_->active));
}

}  // namespace kvet::vgpu
