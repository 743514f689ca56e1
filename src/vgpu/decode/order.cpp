// Puts segments in the order that makes a warp reconverge (see Segment in program.h). Compilers
// move cold paths to a function's end and loop tests before the body, so the PTX's order will not
// do.
#include <algorithm>
#include <numeric>

#include "vgpu/decode/ir.h"

namespace kvet::vgpu::ir {
namespace {

using Indices = std::vector<std::uint32_t>;

// Keeps the segments of `order`, in that order.
void rearrange(Function& function, const Indices& order) {
  Indices position(function.segments.size(), kNone);
  for (std::uint32_t i = 0; i < order.size(); ++i) position[order[i]] = i;
  std::vector<Segment> segments;
  segments.reserve(order.size());
  for (const std::uint32_t index : order) {
    segments.push_back(std::move(function.segments[index]));
    for (std::uint32_t& successor : segments.back().successors) {
      if (successor != kNone) successor = position[successor];
    }
  }
  function.segments = std::move(segments);
}

// A jump to a segment that only jumps, or only exits, need not go there.
void shorten_jumps(Function& function) {
  constexpr unsigned kMaxHops = 8;  // the chain may be a loop
  auto& segments = function.segments;
  for (Segment& segment : segments) {
    // Lanes that have waited enter their successor directly, and a loop must end in a real jump,
    // which is where a time slice ends.
    if (!segment.nodes.empty() && segment.nodes.back().effect == Effect::kWaits) continue;
    for (std::uint32_t& successor : segment.successors) {
      for (unsigned hop = 0; successor != kNone && hop < kMaxHops; ++hop) {
        const Segment& target = segments[successor];
        if (!target.nodes.empty() || target.end != Segment::End::kJump) break;
        if (segment.end == Segment::End::kJump && &segment != &target) {
          segment.instructions += target.instructions;
        }
        successor = target.successors[0];
      }
    }
    if (segment.end != Segment::End::kJump) continue;
    const Segment& target = segments[segment.successors[0]];
    if (target.nodes.empty() && target.end == Segment::End::kExit) {
      segment.end = Segment::End::kExit;
      segment.successors[0] = kNone;
    }
  }
}

Indices reverse_postorder(const Function& function) {
  Indices order;
  std::vector<bool> visited(function.segments.size());
  std::vector<std::pair<std::uint32_t, unsigned>> path = {{0, 0}};
  while (!path.empty()) {
    auto& [index, next] = path.back();
    if (next == 2) {
      order.push_back(index);
      path.pop_back();
      continue;
    }
    const std::uint32_t successor = function.segments[index].successors[next++];
    if (successor != kNone && !visited[successor]) {
      visited[successor] = true;
      path.emplace_back(successor, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

// For segments in reverse postorder: the headers of the loops around each, outermost first.
std::vector<Indices> enclosing_loops(const std::vector<Indices>& predecessors) {
  std::vector<Indices> loops(predecessors.size());
  for (std::uint32_t header = 0; header < predecessors.size(); ++header) {
    Indices pending = predecessors[header];
    while (!pending.empty()) {
      const std::uint32_t index = pending.back();
      pending.pop_back();
      if (index < header || (!loops[index].empty() && loops[index].back() == header)) continue;
      loops[index].push_back(header);
      pending.insert(pending.end(), predecessors[index].begin(), predecessors[index].end());
    }
  }
  return loops;
}

// Keeps each loop together, and ends it with its one backward jump, so that lanes that `continue`
// wait there for the rest.
void gather_loops(Function& function) {
  auto& segments = function.segments;
  std::vector<Indices> predecessors(segments.size());
  for (std::uint32_t index = 0; index < segments.size(); ++index) {
    for (const std::uint32_t successor : segments[index].successors) {
      if (successor != kNone) predecessors[successor].push_back(index);
    }
  }
  std::vector<Indices> keys = enclosing_loops(predecessors);
  for (std::uint32_t header = 0; header < predecessors.size(); ++header) {
    Indices latches = predecessors[header];
    std::erase_if(latches, [&](std::uint32_t index) { return index < header; });
    if (latches.empty() || (latches.size() == 1 && keys[latches[0]].back() == header)) continue;
    for (const std::uint32_t latch : latches) {
      std::ranges::replace(segments[latch].successors, header, segments.size());
    }
    segments.push_back({.end = Segment::End::kJump,
                        .successors = {header, kNone},
                        .site = segments[latches.back()].site});
    keys.push_back(keys[header]);
  }
  for (std::uint32_t index = 0; index < keys.size(); ++index) keys[index].push_back(index);
  Indices order(segments.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return keys[a] < keys[b]; });
  rearrange(function, order);
}

}  // namespace

void order_segments(Function& function) {
  shorten_jumps(function);
  rearrange(function, reverse_postorder(function));
  gather_loops(function);
}

}  // namespace kvet::vgpu::ir
