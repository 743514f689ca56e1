// bar, barrier, fences and nanosleep.
#include <algorithm>

#include "vgpu/execute/block.h"
#include "vgpu/execute/control.h"
#include "vgpu/words.h"

namespace kvet::vgpu {
namespace {

using ptx::Type;

const Op* wait_at_barrier(const Op* op, std::byte*, Warp& warp) { return warp.wait_at_barrier(op); }

BarrierKind kind_of(const Builder& b) {
  if (b.has("cluster")) throw Unsupported();
  if (b.has("sync")) return BarrierKind::kSync;
  if (b.has("arrive")) return BarrierKind::kArrive;
  if (b.has("popc")) return BarrierKind::kCount;
  if (b.has("and")) return BarrierKind::kAll;
  if (b.has("or")) return BarrierKind::kAny;
  throw Unsupported();
}

void decode_barrier(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const BarrierKind kind = kind_of(b);
  b.branch_on_guard();
  const bool reduces = kind >= BarrierKind::kCount;
  const std::size_t first = reduces ? 1 : 0;
  const std::size_t count = b.instruction().operands.size();
  const Value id = b.source(first, Type::kU32);
  const bool has_threads = count > (reduces ? 3 : 1);
  const Value threads = has_threads ? b.source(first + 1, Type::kU32) : b.constant(0, Width::k32);
  const Value vote = reduces ? b.source(count - 1, Type::kPred) : b.constant(0, Width::kPredicate);
  const Value result = b.temporary(Width::k32);
  b.emit_effect(Effect::kWaits, wait_at_barrier, {result}, {id, threads, vote},
                static_cast<std::uint64_t>(kind));
  if (kind == BarrierKind::kCount) {
    b.copy(b.result(0, Type::kU32), result);
  } else if (reduces) {
    b.emit(b.primitives().equals, {b.result(0, Type::kPred)}, {result}, 1);
  }
}

const Op* device_fence(const Op* op, std::byte* registers, Warp& warp) {
  if ((Operands{op, registers}.predicate(0) & warp.active) != 0) {
    for (const auto& watcher : warp.block->watchers) watcher->on_device_fence({warp, op->site});
  }
  return op + 1;
}

// Every access takes effect at once, so a fence matters only to watchers. But it marks a block that
// talks to others, perhaps by plain loads in a loop.
void decode_fence(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (b.has("proxy")) return;
  emit_ordering(b, b.has("cta") ? ptx::Space::kShared : ptx::Space::kGlobal, true);
  if (!b.has("cta")) b.emit_effect(Effect::kActs, device_fence, {}, {b.guard()});
}

const Op* sleep(const Op* op, std::byte* registers, Warp& warp) {
  constexpr std::uint32_t kLongestSleep = 1'000'000;
  const std::uint32_t time = warp.row<std::uint32_t>(op->slots[0])[std::countr_zero(warp.active)];
  warp.block->slept += std::min(time, kLongestSleep);
  return control::poll(op, registers, warp);
}

void decode_nanosleep(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  b.branch_on_guard();
  b.emit_effect(Effect::kActs, sleep, {}, {b.source(0, Type::kU32)});
}

}  // namespace

void add_barrier_family(InstructionSet& set, VectorTarget) {
  set.add("bar", decode_barrier);
  set.add("barrier", decode_barrier);
  set.add("fence", decode_fence);
  set.add("membar", decode_fence);
  set.add("nanosleep", decode_nanosleep);
}

}  // namespace kvet::vgpu
