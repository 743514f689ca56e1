#include "cluster/crew.h"
#include "cluster/link.h"
#include "support/errors.h"
#include "worker/python.h"

namespace kvet::cluster {
namespace {

// Only what finds kvet: the rest of a worker's environment is not for Ray's own processes.
Command bridge_command(const Installation& installation) {
  Command command = worker::python_command(installation, "kvet.cluster");
  std::erase_if(command.environment, [](const auto& entry) { return entry.first != "PYTHONPATH"; });
  return command;
}

// python/kvet/cluster is the other end, which gives each lane an actor.
class RayCrew : public Crew {
 public:
  RayCrew(const Installation& installation, const Staffing& staffing)
      : bridge_(bridge_command(installation)) {
    tell({{{"address", staffing.ray},
           {"command", staffing.command},
           {"lanes", staffing.lanes},
           {"most_lanes", staffing.most_lanes},
           {"needs_gpu", staffing.needs_gpu}}});
    if (const auto answer = hear().body; answer.contains("refusal"))
      throw InputError(answer.at("refusal").get<std::string>());
  }

  void send(Lane lane, const worker::Message& request) override {
    tell({{{"lane", lane}, {"body", request.body}}, request.blobs});
  }

  std::optional<Event> wait() override {
    if (pollfd watched = bridge_.readiness(); poll(&watched, 1, kMomentMilliseconds) <= 0)
      return std::nullopt;
    worker::Message news = hear();
    const Lane lane = news.body.at("lane");
    if (news.body.contains("lost")) return Event{Event::Kind::lost, lane, {}, news.body["lost"]};
    if (!news.body.contains("body")) return Event{Event::Kind::joined, lane};
    return Event{Event::Kind::replied, lane, {news.body["body"], std::move(news.blobs)}};
  }

 private:
  static EnvironmentError cut_off() {
    return EnvironmentError(
        "the connection to Ray has ended. What was finished is kept, and the same command goes on "
        "from there");
  }

  void tell(const worker::Message& message) try {
    bridge_.channel().send(message);
  } catch (const worker::ChannelClosed&) {
    throw cut_off();
  }

  worker::Message hear() try {
    return bridge_.channel().receive();
  } catch (const worker::ChannelClosed&) {
    throw cut_off();
  }

  Link bridge_;
};

}  // namespace

std::unique_ptr<Crew> ray_crew(const Installation& installation, const Staffing& staffing) {
  return std::make_unique<RayCrew>(installation, staffing);
}

}  // namespace kvet::cluster
