#include "cluster/lane.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include "cluster/link.h"

namespace kvet::cluster {
namespace {

constexpr int kLaneSocket = 3;

void interrupt_on_hang_up(const std::stop_token& stop) {
  pollfd watched{.fd = kLaneSocket, .events = POLLRDHUP};
  while (!stop.stop_requested()) {
    if (poll(&watched, 1, kMomentMilliseconds) <= 0) continue;
    kill(getpid(), SIGTERM);
    return;
  }
}

void check_version(const nlohmann::json& request) {
  const std::string wanted = request.value("version", KVET_VERSION);
  if (wanted == KVET_VERSION) return;
  utsname machine{};
  uname(&machine);
  throw InputError(fmt::format("this is kvet {}, and the node {} has kvet {}", wanted,
                               machine.nodename, KVET_VERSION));
}

worker::Message refusal(const std::exception& error, const char* cause) {
  worker::Message reply{{{"refusal", error.what()}}};
  if (cause != nullptr) reply.body[cause] = true;
  return reply;
}

}  // namespace

void serve_lane(const std::function<worker::Message(worker::Message)>& answer) try {
  if (fcntl(kLaneSocket, F_SETFD, FD_CLOEXEC) != 0)
    throw InputError("this command is for kvet's own use");
  // Each lane has a core. Nor may a result's last bits follow how many its machine has.
  for (const char* variable : {"OMP_NUM_THREADS", "KVET_ONE_CORE"}) setenv(variable, "1", 1);
  worker::Channel channel = trusting_channel(FileDescriptor(kLaneSocket));
  const std::jthread watcher(interrupt_on_hang_up);
  const auto reply_to = [&](worker::Message request) {
    try {
      check_version(request.body);
      return answer(std::move(request));
    } catch (const InputError& error) {
      return refusal(error, "bad_input");
    } catch (const DiskFull& error) {
      return refusal(error, "disk_full");
    } catch (const std::exception& error) {
      return refusal(error, nullptr);
    }
  };
  while (true) channel.send(reply_to(channel.receive()));
} catch (const worker::ChannelClosed&) {
  return;
}

}  // namespace kvet::cluster
