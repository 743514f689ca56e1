#include "cudart/stream_order.h"

#include <algorithm>

namespace kvet::cudart {
namespace {

// Each holds a bit for every byte of its allocation.
constexpr std::size_t kMostPendingFootprints = 16;

// A per-thread default stream is taken for the legacy one, which orders more.
Stream canonical(Stream stream) { return stream <= Stream::kPerThread ? Stream::kDefault : stream; }

vgpu::SourceLine source_at(const observers::Footprint& footprint, std::uint64_t offset) {
  for (const auto& [instruction, range] : footprint.ranges) {
    if (offset >= range.first && offset < range.end) return range.source;
  }
  return {};
}

}  // namespace

void StreamOrder::merge(Clock& into, const Clock& other) {
  for (const auto& [stream, time] : other) into[stream] = std::max(into[stream], time);
}

bool StreamOrder::covers(const Clock& clock, Stream stream, std::uint64_t time) {
  const auto known = clock.find(stream);
  return known != clock.end() && known->second >= time;
}

void StreamOrder::add_stream(Stream stream, bool waits_for_default) {
  has_streams_ = true;
  queues_[stream] = {.waits_for_default = waits_for_default};
}

void StreamOrder::remove(Stream stream) {
  const auto queue = queues_.extract(stream);
  if (queue && queue.mapped().waits_for_default) {
    merge(queues_[Stream::kDefault].clock, queue.mapped().clock);
  }
}

const StreamOrder::Clock& StreamOrder::advance(Stream stream) {
  stream = canonical(stream);
  Queue& queue = queues_[stream];
  merge(queue.clock, host_);
  if (queue.waits_for_default) merge(queue.clock, queues_[Stream::kDefault].clock);
  if (stream == Stream::kDefault) {
    for (const auto& [handle, other] : queues_) {
      if (other.waits_for_default) merge(queue.clock, other.clock);
    }
  }
  queue.clock[stream] = ++now_;
  return queue.clock;
}

void StreamOrder::wait(Stream stream, Event event) {
  merge(queues_[canonical(stream)].clock, events_[event]);
}

void StreamOrder::synchronize() {
  pending_.clear();
  host_.clear();
  events_.clear();
  for (auto& [stream, queue] : queues_) queue.clock.clear();
}

std::vector<StreamOrder::Conflict> StreamOrder::submit(
    Stream stream, const std::string& work, std::vector<observers::Footprint> footprints) {
  stream = canonical(stream);
  const Clock& clock = advance(stream);
  std::vector<Conflict> conflicts;
  for (observers::Footprint& own : footprints) {
    std::deque<Pending>& pending = pending_[own.allocation];
    for (const Pending& other : pending) {
      const bool commute = own.kind == other.footprint.kind && own.kind != vgpu::AccessKind::kWrite;
      if (commute || covers(clock, other.stream, other.time)) continue;
      if (const auto offset = own.bytes.first_shared_with(other.footprint.bytes)) {
        conflicts.push_back(
            {{other.work, other.stream, other.footprint.kind, source_at(other.footprint, *offset)},
             {work, stream, own.kind, source_at(own, *offset)},
             own.allocation,
             *offset});
      }
    }
    if (pending.size() == kMostPendingFootprints) pending.pop_front();
    pending.push_back({work, stream, now_, std::move(own)});
  }
  return conflicts;
}

}  // namespace kvet::cudart
