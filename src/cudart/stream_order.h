#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cudart/abi.h"
#include "observers/footprints.h"

namespace kvet::cudart {

// Work runs as it is submitted, which is only one of the orders that streams allow. This keeps the
// order that the program has really asked for, and finds work that relies on more.
class StreamOrder {
 public:
  struct Party {
    std::string work;
    Stream stream;
    vgpu::AccessKind access;
    vgpu::SourceLine source;
  };
  struct Conflict {
    Party earlier;
    Party later;
    std::uint64_t allocation;
    std::uint64_t offset;
  };

  // Until a program makes a stream, all its work is in order.
  bool has_streams() const { return has_streams_; }
  void add_stream(Stream stream, bool waits_for_default);
  void remove(Stream stream);
  void remove(Event event) { events_.erase(event); }

  std::vector<Conflict> submit(Stream stream, const std::string& work,
                               std::vector<observers::Footprint> footprints);
  void record(Event event, Stream stream) { events_[event] = advance(stream); }
  void wait(Stream stream, Event event);

  // The host waits.
  void synchronize(Stream stream) { merge(host_, advance(stream)); }
  void synchronize(Event event) { merge(host_, events_[event]); }
  void synchronize();

  void forget(std::uint64_t allocation) { pending_.erase(allocation); }

 private:
  using Clock = std::map<Stream, std::uint64_t>;

  struct Queue {
    Clock clock;
    bool waits_for_default = false;  // and the default stream for it
  };
  struct Pending {
    std::string work;
    Stream stream;
    std::uint64_t time;
    observers::Footprint footprint;
  };

  static void merge(Clock& into, const Clock& other);
  static bool covers(const Clock& clock, Stream stream, std::uint64_t time);
  const Clock& advance(Stream stream);

  bool has_streams_ = false;
  std::uint64_t now_ = 0;
  Clock host_;
  std::map<Stream, Queue> queues_;
  std::map<Event, Clock> events_;
  std::map<std::uint64_t, std::deque<Pending>> pending_;  // by allocation
};

}  // namespace kvet::cudart
