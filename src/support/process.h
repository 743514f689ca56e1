#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/files.h"

namespace kvet {

using Seconds = std::chrono::duration<double>;

struct Command {
  std::vector<std::string> arguments;  // the first is a path, or a name on PATH
  std::map<std::string, std::string> environment;
  bool inherit_environment = true;
  fs::path folder;               // the working folder; empty keeps ours
  std::uint64_t data_limit = 0;  // bytes of private writable memory for each process; 0 is no limit
  std::uint64_t file_limit = 0;  // bytes in each file that it writes; 0 is no limit

  bool operator==(const Command&) const = default;
};

// As exec takes them, with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

struct ExitStatus {
  int code = 0;    // meaningful when signal is 0
  int signal = 0;  // the signal that ended it
  bool succeeded() const { return code == 0 && signal == 0; }
};

// A child in a process group of its own. The group is killed with this object, and the child also
// if the thread that started it ends first.
class Process {
 public:
  // `descriptors` become the child's 1, 2, 3, ...; its standard input is empty.
  Process(const Command& command, const std::vector<int>& descriptors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { kill(); }

  pid_t id() const { return id_; }
  bool has_exited() const;
  // Ends whatever is left of the group, and says how the child ended.
  ExitStatus kill();

 private:
  pid_t id_ = -1;
  std::optional<ExitStatus> status_;
};

struct Pipe {
  Pipe();
  FileDescriptor read_end;
  FileDescriptor write_end;
};

struct SocketPair {
  explicit SocketPair(int type);  // such as SOCK_STREAM
  FileDescriptor near_end;
  FileDescriptor far_end;
};

struct CommandResult {
  ExitStatus status;
  bool timed_out = false;  // or was stopped
  std::string output;      // the first mebibyte of standard output and error, interleaved
  bool succeeded() const { return !timed_out && status.succeeded(); }
};

// Runs a command to its end. Safe to call from several threads.
CommandResult run(const Command& command, Seconds time_limit, const std::stop_token& stop = {});

}  // namespace kvet
