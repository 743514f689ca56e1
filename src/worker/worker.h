#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "worker/host.h"
#include "worker/protocol.h"

namespace kvet::worker {

struct Limits {
  Seconds time{60};  // for one request
  std::uint64_t memory_bytes = std::uint64_t{8} << 30;
  int processes = 64;
  // NVIDIA's driver maps far more than it touches, so beside it only resident memory is limited.
  bool limits_mappings = true;
};

// With the limits that the system enforces.
Command limited(Command command, const Limits& limits);

// The process that served requests has ended in the middle of one.
class WorkerLost : public std::runtime_error {
 public:
  enum class Cause { crash, killed, time, memory, processes, protocol };

  WorkerLost(Cause cause, const std::string& what, std::string output)
      : std::runtime_error(what), cause(cause), output(std::move(output)) {}

  Cause cause;
  std::string output;  // the end of what it printed
};

// A process that answers requests, kept within limits on time, memory and descendants.
class Worker {
 public:
  // Answers a question that the worker asks before it replies. The clock stops meanwhile, as it
  // does between a worker's {"compiling": true} and {"compiling": false}, which get no answer.
  // Compiling has a limit of its own, of twice that time but at least two minutes.
  using Service = std::function<std::optional<Message>(const Message&)>;

  // Starts a process that prints to `output` and serves `socket`.
  using Start = std::function<std::unique_ptr<Host>(int output, int socket)>;

  // These return at once, so that several workers start side by side.
  Worker(const Command& command, Limits limits);
  Worker(const Start& start, Limits limits);
  ~Worker();

  // Throws EnvironmentError if it never got as far as reading requests.
  void wait_until_ready();
  Message ask(const Message& request, const Service& service = {});
  // False once it is lost for good. A worker may serve from a child process, and when that ends,
  // reply {"ended": {"code", "signal"}} and go on with a fresh one.
  bool is_running() const { return !process_->has_exited(); }
  // The end of what it printed since the last request began.
  const std::string& output() const { return output_; }

 private:
  template <class Step>
  Message supervise(Seconds time_limit, Step step);
  void wait(int socket, short events);
  void collect_output();
  void check_limits();
  void set_compiling(bool is_compiling);
  [[noreturn]] void lose_child(const nlohmann::json& status);
  ExitStatus stop();
  [[noreturn]] void lose(WorkerLost::Cause cause, const std::string& what);

  using Clock = std::chrono::steady_clock;

  Limits limits_;
  FileDescriptor output_pipe_;
  std::string output_;
  std::unique_ptr<Host> process_;
  std::optional<Channel> channel_;
  bool ready_ = false;
  Seconds time_limit_{};
  Clock::time_point started_;
  std::optional<Clock::time_point> compiling_since_;
  Seconds compiled_for_{};
  Clock::time_point next_census_;
};

}  // namespace kvet::worker
