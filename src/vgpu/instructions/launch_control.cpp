// clusterlaunchcontrol, by which a cluster takes over the work of one that has not started.
#include "vgpu/arithmetic/form.h"
#include "vgpu/execute/bulk_transfer.h"
#include "vgpu/execute/cluster.h"
#include "vgpu/execute/mbarrier.h"

namespace kvet::vgpu {
namespace {

using U32 = std::uint32_t;

// What the 16 opaque bytes hold here.
struct Response {
  Dim3 first_block{0, 0, 0};
  U32 is_cancelled = 0;
};

Response cancel_a_cluster(const Block& block) {
  const auto index = block.cluster.cancel_next ? block.cluster.cancel_next() : std::nullopt;
  if (!index) return {};
  return {block.context.block_at(block.context.block_of(*index, 0)), 1};
}

// Sources: the guard, the response's address and the mbarrier's.
template <bool kTellsAll>
const Op* try_to_cancel(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  Block& block = *warp.block;
  const Op completion = later_access(*op, 1);
  for (const unsigned lane : EachLane{warp.active & operands.predicate(0)}) {
    const Issuing issuing(warp, lane);
    const Response response = cancel_a_cluster(block);
    const U32 ranks = kTellsAll ? (1U << block.context.cluster_blocks) - 1 : 1U << block.rank;
    for (const unsigned rank : EachLane{ranks}) {
      const auto address = [&](std::size_t operand) {
        return Window::in_block(operands.row<std::uint64_t>(operand)[lane], rank);
      };
      std::memcpy(block.staged.data(), &response, sizeof response);
      if (!unstage_lanes(warp, *op, 1, {address(1)}) ||
          !deliver_bytes(warp, completion, address(2), sizeof response)) {
        return nullptr;
      }
    }
  }
  return op + 1;
}

void decode_query(EffectBuilder& b) {
  const std::array<Value, 2> halves = b.halves(b.operand(1));
  const auto word = [&](std::size_t index) {
    const Primitives& ops = b.primitives();
    return b.compute(index % 2 == 0 ? ops.low_half : ops.high_half, Width::k32,
                     {halves[index / 2]});
  };
  Form form(b);
  const std::size_t query = form.take_one({"get_first_ctaid::x", "get_first_ctaid::y",
                                           "get_first_ctaid::z", "is_canceled", "get_first_ctaid"});
  if (query == 3)
    return b.emit(b.primitives().equals, {b.result(0, ptx::Type::kPred)}, {word(3)}, 1);
  if (query < 3) return b.copy(b.result(0, ptx::Type::kB32), word(query));
  const std::vector<ptx::Operand>& results = b.operand(0).elements;
  if (results.size() != 4) throw Unsupported();
  for (std::size_t i = 0; i < results.size(); ++i)
    b.copy(b.result(results[i], ptx::Type::kB32), word(i));
}

void decode_launch_control(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (b.has("query_cancel")) return decode_query(b);
  if (!b.has("try_cancel")) throw Unsupported();
  b.program().cancels_clusters = true;
  const Value response = whole_address(b, 0, ptx::Space::kShared);
  const Value mbarrier = whole_address(b, 1, ptx::Space::kShared);
  const std::uint64_t first =
      add_piece_access(b, ptx::Space::kShared, AccessKind::kWrite, Queue::kBulk);
  b.program().accesses.back().ends_on_mbarrier = true;
  add_mbarrier_access(b, 0);
  b.emit_effect(Effect::kActs,
                b.has("multicast::cluster::all") ? try_to_cancel<true> : try_to_cancel<false>, {},
                {b.guard(), response, mbarrier}, first);
}

}  // namespace

void add_launch_control_family(InstructionSet& set, VectorTarget) {
  set.add("clusterlaunchcontrol", decode_launch_control);
}

}  // namespace kvet::vgpu
