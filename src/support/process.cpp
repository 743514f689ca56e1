#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet {
namespace {

constexpr std::size_t kOutputLimit = 1 << 20;
constexpr int kCannotExecute = 127;

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; command.inherit_environment && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!command.environment.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : command.environment) {
    entries.push_back(std::string(name).append("=").append(value));
  }
  return entries;
}

fs::path program_of(const Command& command) {
  const std::string& name = command.arguments.at(0);
  const auto program = name.find('/') == std::string::npos ? find_program(name) : fs::path(name);
  if (!program || access(program->c_str(), X_OK) != 0) {
    throw EnvironmentError("cannot run " + name + ": no such program");
  }
  return *program;
}

// Runs between vfork and exec, in the parent's memory, so it may only make system calls.
bool prepare_child(const Command& command, std::vector<int>& descriptors, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return false;
  const int count = static_cast<int>(descriptors.size());
  for (int& fd : descriptors) fd = fcntl(fd, F_DUPFD_CLOEXEC, count + 1);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  for (int i = 0; i < count; ++i) dup2(descriptors[i], i + 1);
  closefrom(count + 1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const rlimit data{command.data_limit, command.data_limit};
  if (command.data_limit != 0) setrlimit(RLIMIT_DATA, &data);
  const rlimit file{command.file_limit, command.file_limit};
  if (command.file_limit != 0) setrlimit(RLIMIT_FSIZE, &file);
  return command.folder.empty() || chdir(command.folder.c_str()) == 0;
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Process::Process(const Command& command, const std::vector<int>& descriptors) {
  const fs::path program = program_of(command);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_of(command);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  std::vector<int> inherited = descriptors;
  const pid_t parent = getpid();

  // A fork would copy the page tables of every tensor that we hold, for each compiler that we run.
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn sets no limits and no death signal
  const pid_t child = vfork();
  if (child == 0) {
    if (prepare_child(command, inherited, parent))
      execve(program.c_str(), argv.data(), envp.data());
    _exit(kCannotExecute);
  }
  if (child < 0) throw_errno("cannot start " + program.string());
  id_ = child;
}

bool Process::has_exited() const {
  if (status_) return true;
  // WNOWAIT keeps the id reserved, so that kill() cannot hit a stranger's group.
  siginfo_t info{};
  return waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

ExitStatus Process::kill() {
  if (status_) return *status_;
  ::kill(-id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  status_ = WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                                : ExitStatus{.code = WEXITSTATUS(status)};
  return *status_;
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  read_end = FileDescriptor(ends[0]);
  write_end = FileDescriptor(ends[1]);
}

SocketPair::SocketPair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot make a socket");
  near_end = FileDescriptor(ends[0]);
  far_end = FileDescriptor(ends[1]);
}

CommandResult run(const Command& command, Seconds time_limit, const std::stop_token& stop) {
  Pipe output;
  Process process(command, {output.write_end.get(), output.write_end.get()});
  output.write_end.close();

  CommandResult result;
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::array<char, 1 << 16> buffer{};
  while (true) {
    throw_if_interrupted();
    result.timed_out = stop.stop_requested() || std::chrono::steady_clock::now() > deadline;
    if (result.timed_out) break;
    const bool exited = process.has_exited();
    pollfd watched{.fd = output.read_end.get(), .events = POLLIN};
    if (poll(&watched, 1, exited ? 0 : (output.read_end ? 50 : 1)) <= 0) {
      if (exited) break;
      continue;
    }
    const ssize_t count = read(watched.fd, buffer.data(), buffer.size());
    if (count == 0) output.read_end.close();
    if (count > 0 && result.output.size() < kOutputLimit)
      result.output.append(buffer.data(), count);
  }
  result.status = process.kill();
  return result;
}

}  // namespace kvet
