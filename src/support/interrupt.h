#pragma once

namespace kvet {

// Unwinds the stack after SIGINT, SIGTERM or SIGHUP, so that destructors end child processes and
// remove temporary files. Not a std::exception: handlers of ordinary errors must not swallow it.
struct Interrupted {
  int signal;
};

void catch_interrupts();

// Every loop that waits calls this.
void throw_if_interrupted();

}  // namespace kvet
