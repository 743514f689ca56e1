// PTX names a new register for nearly every result. Sharing rows between values that are not live
// together keeps a warp's registers within a few kilobytes.
#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "vgpu/decode/ir.h"

namespace kvet::vgpu::ir {
namespace {

class RegisterFile {
 public:
  Slot add(Width width) {
    if (width != Width::kPredicate) return take(width == Width::k64 ? 256 : 128);
    if (next_predicate_ % 64 == 0) next_predicate_ = take(64);
    return std::exchange(next_predicate_, next_predicate_ + sizeof(LaneMask));
  }
  std::uint32_t bytes() const { return bytes_; }

 private:
  Slot take(std::uint32_t bytes) { return std::exchange(bytes_, bytes_ + bytes); }

  std::uint32_t bytes_ = 0;
  Slot next_predicate_ = 0;
};

using FreeSlots = std::array<std::vector<Slot>, 3>;  // by Width

// Any lanes may overwrite the whole of a temporary's row, so those never hold anything else.
SavedRegisters assign_own_values(Kernel& kernel, const Function& function, RegisterFile& file,
                                 FreeSlots& temporaries) {
  const Liveness liveness(kernel, function);
  std::vector<Value> values;
  for (Value value{function.first_value}; value.id < function.end_value; ++value.id) {
    if (liveness[value].first != kNone) values.push_back(value);
  }
  std::ranges::stable_sort(values, {}, [&](Value value) { return liveness[value].first; });

  FreeSlots lasting;
  const auto pool_of = [&](const ValueInfo& info) -> std::vector<Slot>& {
    return (info.is_temporary ? temporaries : lasting)[static_cast<int>(info.width)];
  };
  using Ending = std::pair<std::uint32_t, std::uint32_t>;  // a last position, and whose it is
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  const auto release_before = [&](std::uint32_t position) {
    for (; !live.empty() && live.top().first < position; live.pop()) {
      const ValueInfo& info = kernel.values[live.top().second];
      pool_of(info).push_back(info.slot);
    }
  };
  for (const Value value : values) {
    release_before(liveness[value].first);
    ValueInfo& info = kernel[value];
    info.is_temporary = !liveness[value].outlives_segment;
    std::vector<Slot>& pool = pool_of(info);
    if (pool.empty()) pool.push_back(file.add(info.width));
    info.slot = pool.back();
    pool.pop_back();
    live.emplace(liveness[value].last, value.id);
  }
  release_before(kNone);
  return {.rows32 = lasting[static_cast<int>(Width::k32)],
          .rows64 = lasting[static_cast<int>(Width::k64)],
          .predicates = lasting[static_cast<int>(Width::kPredicate)]};
}

void assign_shared_values(Kernel& kernel, RegisterFile& file) {
  const auto assign = [&](Value value) {
    if (kernel[value].slot == kNone) kernel[value].slot = file.add(kernel[value].width);
  };
  const auto assign_operands = [&](const Node& node) {
    std::ranges::for_each(node.results(), assign);
    std::ranges::for_each(node.sources(), assign);
  };
  for (const Function& function : kernel.functions) {
    for (const Segment& segment : function.segments) {
      std::ranges::for_each(segment.nodes, assign_operands);
      if (segment.end == Segment::End::kBranch) assign(segment.condition);
    }
  }
  const auto is_needed = [&](const Node& node) {
    return std::ranges::any_of(node.results(), [&](Value v) { return kernel[v].slot != kNone; });
  };
  for (auto node = kernel.setup.rbegin(); node != kernel.setup.rend(); ++node) {
    if (is_needed(*node)) assign_operands(*node);
  }
  std::erase_if(kernel.setup, std::not_fn(is_needed));
}

}  // namespace

void assign_slots(Kernel& kernel) {
  RegisterFile file;
  FreeSlots temporaries;
  for (const Function& function : kernel.functions) {
    kernel.program.saved_registers.push_back(
        assign_own_values(kernel, function, file, temporaries));
  }
  assign_shared_values(kernel, file);
  kernel.program.register_bytes = file.bytes();
}

}  // namespace kvet::vgpu::ir
