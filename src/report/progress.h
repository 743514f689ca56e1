#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace kvet::report {

// Shows on standard error what is under way: on a terminal as one line that is rewritten and at
// last erased, elsewhere as a line for each step that lasts.
class Progress {
 public:
  Progress();
  ~Progress();

  void show(const std::string& step);

 private:
  using Clock = std::chrono::steady_clock;

  void draw();

  const bool terminal_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_line_;
  std::string step_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::jthread ticker_;
};

}  // namespace kvet::report
