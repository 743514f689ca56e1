#include "support/interrupt.h"

#include <atomic>
#include <csignal>

namespace kvet {
namespace {

std::atomic<int> pending_signal{0};

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { pending_signal = signal; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
}

void throw_if_interrupted() {
  if (const int signal = pending_signal) throw Interrupted{signal};
}

}  // namespace kvet
