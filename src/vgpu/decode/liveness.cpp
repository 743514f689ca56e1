#include <algorithm>
#include <utility>

#include "vgpu/decode/ir.h"

namespace kvet::vgpu::ir {
namespace {

using Indices = std::vector<std::uint32_t>;

void cover(Liveness::Range& range, std::uint32_t position) {
  range.first = std::min(range.first, position);
  range.last = std::max(range.last, position);
}

}  // namespace

Liveness::Liveness(const Kernel& kernel, const Function& function)
    : first_value(function.first_value), ranges(function.end_value - function.first_value) {
  const auto& segments = function.segments;
  std::vector<Indices> predecessors(segments.size());
  std::vector<Indices> written_in(ranges.size());
  std::vector<Indices> read_first_in(ranges.size());
  Indices starts;
  std::uint32_t position = 0;
  for (std::uint32_t index = 0; index < segments.size(); ++index) {
    const auto is_here = [&](const Indices& list) { return !list.empty() && list.back() == index; };
    const auto read = [&](Value value) {
      if (!kernel.is_own(value)) return;
      const std::uint32_t id = value.id - first_value;
      cover(ranges[id], position);
      if (!is_here(written_in[id]) && !is_here(read_first_in[id]))
        read_first_in[id].push_back(index);
    };
    starts.push_back(position);
    position += 2;
    for (const Node& node : segments[index].nodes) {
      std::ranges::for_each(node.sources(), read);
      const bool may_overlap = node.result_count == 1 && node.effect != Effect::kWaits;
      for (const Value value : node.results()) {
        if (!kernel.is_own(value)) continue;
        const std::uint32_t id = value.id - first_value;
        cover(ranges[id], position + (may_overlap ? 1 : 0));
        ++ranges[id].definitions;
        if (!is_here(written_in[id])) written_in[id].push_back(index);
      }
      if (node.effect == Effect::kWaits) {
        for (const Value value :
             std::span(node.operands).first(node.result_count + node.source_count)) {
          if (kernel.is_own(value)) ranges[value.id - first_value].outlives_segment = true;
        }
      }
      position += 2;
    }
    if (segments[index].end == Segment::End::kBranch) read(segments[index].condition);
    position += 2;
    for (const std::uint32_t successor : segments[index].successors) {
      if (successor != kNone) predecessors[successor].push_back(index);
    }
  }
  starts.push_back(position);

  // Walk back from each value's uses to its definitions.
  Indices defines(segments.size(), kNone);
  Indices live_in(segments.size(), kNone);
  for (std::uint32_t id = 0; id < ranges.size(); ++id) {
    Range& range = ranges[id];
    for (const std::uint32_t index : written_in[id]) defines[index] = id;
    Indices& pending = read_first_in[id];
    range.outlives_segment |= !pending.empty();
    while (!pending.empty()) {
      const std::uint32_t index = pending.back();
      pending.pop_back();
      if (std::exchange(live_in[index], id) == id) continue;
      cover(range, starts[index]);
      range.is_read_unwritten |= index == 0;
      for (const std::uint32_t predecessor : predecessors[index]) {
        cover(range, starts[predecessor + 1] - 1);
        if (defines[predecessor] != id) pending.push_back(predecessor);
      }
    }
  }
}

}  // namespace kvet::vgpu::ir
