#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cluster/crew.h"
#include "cluster/link.h"
#include "support/machine.h"

namespace kvet::cluster {
namespace {

// What an ordinary solution's workers and compiler take together.
constexpr std::uint64_t kMemoryOfALane = std::uint64_t{3} << 30;

std::uint64_t lanes_that_fit() {
  return std::clamp<std::uint64_t>(physical_memory() / kMemoryOfALane, 1, usable_cores());
}

class LocalCrew : public Crew {
 public:
  LocalCrew(const Installation& installation, const Staffing& staffing)
      : command_{.arguments = {installation.package / "bin/kvet", staffing.command},
                 .environment = {{"KVET_PYTHON", installation.python}}},
        size_(std::min(staffing.lanes > 0 ? staffing.lanes : lanes_that_fit(),
                       staffing.most_lanes)) {}
  ~LocalCrew() override {
    for (const auto& [lane, link] : links_) link.hang_up();
  }

  void send(Lane lane, const worker::Message& request) override try {
    links_.at(lane).channel().send(request);
  } catch (const worker::ChannelClosed&) {
    return;  // wait() will find it lost
  }

  std::optional<Event> wait() override {
    if (links_.size() < size_) {
      links_.try_emplace(next_, command_);
      return Event{Event::Kind::joined, next_++};
    }
    std::vector<pollfd> watched;
    watched.reserve(links_.size());
    for (const auto& [lane, link] : links_) watched.push_back(link.readiness());
    poll(watched.data(), watched.size(), kMomentMilliseconds);
    auto link = links_.begin();
    for (const pollfd& socket : watched) {
      if (socket.revents != 0) return hear(link->first);
      ++link;
    }
    return std::nullopt;
  }

 private:
  Event hear(Lane lane) try {
    return {Event::Kind::replied, lane, links_.at(lane).channel().receive()};
  } catch (const worker::ChannelClosed&) {
    const ExitStatus status = links_.extract(lane).mapped().end();
    return {.kind = Event::Kind::lost,
            .lane = lane,
            .why = status.signal != 0
                       ? fmt::format("kvet's process was ended by signal {}", status.signal)
                       : fmt::format("kvet's process exited with {}", status.code)};
  }

  Command command_;
  std::size_t size_;
  Lane next_ = 0;
  std::map<Lane, Link> links_;
};

}  // namespace

std::unique_ptr<Crew> local_crew(const Installation& installation, const Staffing& staffing) {
  return std::make_unique<LocalCrew>(installation, staffing);
}

}  // namespace kvet::cluster
