#include "worker/nursery.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace kvet::worker {
namespace {

// The reference's, and a candidate's for each set of imports. A card doubles them.
constexpr std::size_t kMostParents = 6;
constexpr int kMillisecondsToEnd = 5000;
// Left alone, malloc hands tensors of a few megabytes back to the system between operators, and
// faulting their pages in again takes longer than the arithmetic.
constexpr const char* kMallocTunables =
    "glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x10000000";

}  // namespace

class Nursery::Parent {
 public:
  explicit Parent(Command command) : command_(std::move(command)) {
    SocketPair control(SOCK_SEQPACKET);
    const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    process_.emplace(command_, std::vector{nowhere.get(), nowhere.get(), control.far_end.get()});
    control_ = std::move(control.near_end);
  }

  const Command& command() const { return command_; }
  pid_t id() const { return process_->id(); }
  bool is_gone() const { return process_->has_exited(); }

  // If the parent is gone, the worker will find its socket closed.
  void lend(int output, int socket) {
    const std::array lent{output, socket};
    char word = 's';
    iovec text{&word, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof lent)> room{};
    msghdr message{.msg_iov = &text,
                   .msg_iovlen = 1,
                   .msg_control = room.data(),
                   .msg_controllen = room.size()};
    cmsghdr& rights = *CMSG_FIRSTHDR(&message);
    rights.cmsg_len = CMSG_LEN(sizeof lent);
    rights.cmsg_level = SOL_SOCKET;
    rights.cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(&rights), lent.data(), sizeof lent);
    sendmsg(control_.get(), &message, MSG_NOSIGNAL);
  }

  bool has_word(int milliseconds) const {
    pollfd watched{.fd = control_.get(), .events = POLLIN};
    return poll(&watched, 1, milliseconds) > 0;
  }

  // A parent that does not answer, or that could not undo all that its fork did, is ended too.
  ExitStatus end_fork() {
    struct {
      std::int32_t code, signal, is_clean;
    } word{};
    send(control_.get(), "e", 1, MSG_NOSIGNAL);
    if (!has_word(kMillisecondsToEnd) ||
        recv(control_.get(), &word, sizeof word, MSG_DONTWAIT) != sizeof word)
      return process_->kill();
    if (word.is_clean == 0) process_->kill();
    return {.code = word.code, .signal = word.signal};
  }

 private:
  Command command_;
  FileDescriptor control_;
  std::optional<Process> process_;
};

class Nursery::Fork : public Host {
 public:
  Fork(std::shared_ptr<Parent> parent, int generations_above)
      : parent_(std::move(parent)), generations_above_(generations_above) {}

  bool has_exited() override { return status_ || parent_->has_word(0); }
  ExitStatus kill() override {
    if (!status_) status_ = parent_->end_fork();
    parent_.reset();
    return *status_;
  }
  TreeUsage usage() const override {
    return parent_ ? usage_of_tree(parent_->id(), generations_above_) : TreeUsage();
  }

 private:
  std::shared_ptr<Parent> parent_;  // which is busy for as long as this holds it
  int generations_above_;
  std::optional<ExitStatus> status_;
};

Nursery::Nursery(bool is_confined) : is_confined_(is_confined) {}
Nursery::~Nursery() = default;

std::shared_ptr<Nursery::Parent> Nursery::parent_for(const Command& command) {
  parents_.remove_if(
      [](const auto& parent) { return parent.use_count() == 1 && parent->is_gone(); });
  const auto idle = std::ranges::find_if(parents_, [&](const auto& parent) {
    return parent.use_count() == 1 && parent->command() == command;
  });
  if (idle == parents_.end()) {
    parents_.push_front(std::make_shared<Parent>(command));
  } else {
    parents_.splice(parents_.begin(), parents_, idle);
  }
  if (parents_.size() > kMostParents) parents_.pop_back();
  return parents_.front();
}

std::unique_ptr<Worker> Nursery::start(Command command, const Limits& limits) {
  command.environment.emplace("GLIBC_TUNABLES", kMallocTunables);
  const auto fork = [&, parent = parent_for(limited(std::move(command), limits))](int output,
                                                                                  int socket) {
    parent->lend(output, socket);
    return std::make_unique<Fork>(parent, is_confined_ ? 2 : 1);
  };
  return std::make_unique<Worker>(fork, limits);
}

}  // namespace kvet::worker
