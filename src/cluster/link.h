#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <limits>
#include <thread>

#include "support/interrupt.h"
#include "support/process.h"
#include "worker/protocol.h"

namespace kvet::cluster {

inline constexpr int kMomentMilliseconds = 100;

// A channel between two of kvet's own processes, whose waits an interrupt ends.
inline worker::Channel trusting_channel(FileDescriptor socket) {
  return {std::move(socket), std::numeric_limits<std::uint64_t>::max(),
          [](int descriptor, short events) {
            pollfd watched{.fd = descriptor, .events = events};
            do throw_if_interrupted();
            while (poll(&watched, 1, kMomentMilliseconds) <= 0);
          }};
}

// A child that serves its descriptor 3, and prints to our standard error.
class Link {
 public:
  explicit Link(const Command& command, SocketPair sockets = SocketPair(SOCK_STREAM))
      : process_(command, {STDERR_FILENO, STDERR_FILENO, sockets.far_end.get()}),
        socket_(sockets.near_end.get()),
        channel_(trusting_channel(std::move(sockets.near_end))) {}
  ~Link() { end(); }

  worker::Channel& channel() { return channel_; }
  pollfd readiness() const { return {.fd = socket_, .events = POLLIN}; }

  // The child leaves when its socket closes, and gets some time to clear up.
  void hang_up() const { shutdown(socket_, SHUT_RDWR); }
  ExitStatus end() {
    using namespace std::chrono_literals;
    hang_up();
    for (auto left = 15'000ms; !process_.has_exited() && left > 0ms; left -= 5ms)
      std::this_thread::sleep_for(5ms);
    return process_.kill();
  }

 private:
  Process process_;
  int socket_;
  worker::Channel channel_;
};

}  // namespace kvet::cluster
