#include "worker/worker.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/errors.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace kvet::worker {
namespace {

using namespace std::chrono_literals;
using Cause = WorkerLost::Cause;

constexpr std::size_t kOutputKept = 8 << 10;
constexpr int kPollMilliseconds = 50;
constexpr auto kCensusInterval = 100ms;
constexpr auto kExitGrace = 2s;
constexpr Seconds kStartLimit = 10min;
constexpr Seconds kLeastCompileLimit = 2min;
constexpr const char* kKilled = "was killed, perhaps because the machine ran out of memory";

// Bubblewrap reports its child's signal as a shell does.
int signal_of(ExitStatus status) {
  constexpr int kShellSignalBase = 128;
  return status.signal != 0 ? status.signal : status.code - kShellSignalBase;
}

std::string describe(ExitStatus status) {
  const int signal = signal_of(status);
  if (signal <= 0 || signal >= SIGRTMIN) return fmt::format("exited with status {}", status.code);
  return fmt::format("crashed with SIG{} ({})", sigabbrev_np(signal), sigdescr_np(signal));
}

class OwnProcess : public Host {
 public:
  OwnProcess(const Command& command, int output, int socket)
      : process_(command, {output, output, socket}) {}

  bool has_exited() override { return process_.has_exited(); }
  ExitStatus kill() override { return process_.kill(); }
  TreeUsage usage() const override { return usage_of_tree(process_.id()); }

 private:
  Process process_;
};

}  // namespace

Command limited(Command command, const Limits& limits) {
  if (limits.limits_mappings) command.data_limit = limits.memory_bytes;
  return command;
}

Worker::Worker(const Command& command, Limits limits)
    : Worker(
          [&](int output, int socket) {
            return std::make_unique<OwnProcess>(limited(command, limits), output, socket);
          },
          limits) {}

Worker::Worker(const Start& start, Limits limits) : limits_(limits) {
  SocketPair sockets(SOCK_STREAM);
  channel_.emplace(std::move(sockets.near_end), limits.memory_bytes,
                   [this](int socket, short events) { wait(socket, events); });
  Pipe pipe;
  output_pipe_ = std::move(pipe.read_end);
  process_ = start(pipe.write_end.get(), sockets.far_end.get());
}

Worker::~Worker() { stop(); }

template <class Step>
Message Worker::supervise(Seconds time_limit, Step step) {
  time_limit_ = time_limit;
  started_ = Clock::now();
  compiling_since_.reset();
  compiled_for_ = {};
  try {
    return step();
  } catch (const ProtocolError& error) {
    lose(Cause::protocol, fmt::format("broke kvet's protocol: {}", error.what()));
  } catch (const ChannelClosed&) {
    // Let it finish dying, so that the status is its own and not our kill's.
    for (const auto end = Clock::now() + kExitGrace;
         !process_->has_exited() && Clock::now() < end;) {
      std::this_thread::sleep_for(2ms);
    }
    const bool ended_unaided = process_->has_exited();
    const ExitStatus status = process_->kill();
    if (ended_unaided && signal_of(status) == SIGKILL) {
      lose(Cause::killed, kKilled);
    }
    lose(Cause::crash, describe(status));
  }
}

void Worker::wait_until_ready() {
  if (std::exchange(ready_, true)) return;
  try {
    supervise(kStartLimit, [&] { return channel_->receive(); });
  } catch (const WorkerLost& lost) {
    throw EnvironmentError(
        fmt::format("a worker {} while starting; try `kvet doctor`. It said:\n{}", lost.what(),
                    trimmed(lost.output)));
  }
}

Message Worker::ask(const Message& request, const Service& service) {
  wait_until_ready();
  output_.clear();
  return supervise(limits_.time, [&] {
    channel_->send(request);
    while (true) {
      Message reply = channel_->receive();
      if (const auto ended = reply.body.find("ended"); ended != reply.body.end())
        lose_child(*ended);
      if (const auto notice = reply.body.find("compiling"); notice != reply.body.end()) {
        set_compiling(*notice == true);
        continue;
      }
      const auto paused = Clock::now();
      const std::optional<Message> answer = service ? service(reply) : std::nullopt;
      if (!answer) return reply;
      started_ += Clock::now() - paused;
      channel_->send(*answer);
    }
  });
}

void Worker::wait(int socket, short events) {
  while (true) {
    throw_if_interrupted();
    check_limits();
    std::array<pollfd, 2> watched = {
        {{.fd = socket, .events = events}, {.fd = output_pipe_.get(), .events = POLLIN}}};
    poll(watched.data(), watched.size(), kPollMilliseconds);
    if (watched[1].revents != 0) collect_output();
    if (watched[0].revents != 0) return;
    // A descendant may hold the socket open after the worker itself has died.
    if (watched[1].revents == 0 && process_->has_exited()) throw ChannelClosed();
  }
}

void Worker::collect_output() {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(output_pipe_.get(), buffer.data(), buffer.size());
  if (count == 0) output_pipe_.close();
  if (count > 0) output_.append(buffer.data(), count);
  if (output_.size() > kOutputKept) output_.erase(0, output_.size() - kOutputKept);
}

void Worker::set_compiling(bool is_compiling) {
  check_limits();
  const auto now = Clock::now();
  if (compiling_since_) compiled_for_ += now - *compiling_since_;
  compiling_since_ = is_compiling ? std::optional(now) : std::nullopt;
}

void Worker::check_limits() {
  const auto now = Clock::now();
  const Seconds compiling = compiled_for_ + (now - compiling_since_.value_or(now));
  if (const Seconds most = std::max(kLeastCompileLimit, 2 * time_limit_); compiling > most) {
    lose(Cause::time, fmt::format("did not finish compiling within {:g} s", most.count()));
  }
  if (now - started_ - compiling > time_limit_) {
    lose(Cause::time, fmt::format("did not finish within {:g} s", time_limit_.count()));
  }
  if (now < next_census_) return;
  next_census_ = now + kCensusInterval;
  const TreeUsage usage = process_->usage();
  if (usage.processes > limits_.processes) {
    lose(Cause::processes, fmt::format("started more than {} processes", limits_.processes));
  }
  if (usage.resident_bytes > limits_.memory_bytes) {
    lose(Cause::memory,
         fmt::format("used more than {} of memory", byte_size(limits_.memory_bytes)));
  }
}

void Worker::lose_child(const nlohmann::json& status) {
  const auto field = [&](const char* name) {
    if (!status.contains(name) || !status[name].is_number_integer()) {
      throw ProtocolError("an exit status is malformed");
    }
    return status[name].get<int>();
  };
  const ExitStatus ended{.code = field("code"), .signal = field("signal")};
  if (pollfd watched{.fd = output_pipe_.get(), .events = POLLIN}; poll(&watched, 1, 0) > 0) {
    collect_output();
  }
  if (ended.signal == SIGKILL) throw WorkerLost(Cause::killed, kKilled, output_);
  throw WorkerLost(Cause::crash, describe(ended), output_);
}

ExitStatus Worker::stop() {
  const ExitStatus status = process_->kill();
  // The pipe ends when the last of the tree is gone.
  for (const auto end = Clock::now() + kExitGrace; output_pipe_ && Clock::now() < end;) {
    pollfd watched{.fd = output_pipe_.get(), .events = POLLIN};
    if (poll(&watched, 1, kPollMilliseconds) > 0) collect_output();
  }
  return status;
}

void Worker::lose(Cause cause, const std::string& what) {
  stop();
  throw WorkerLost(cause, what, output_);
}

}  // namespace kvet::worker
