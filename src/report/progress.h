#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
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
  // The same step, further on.
  void update(const std::string& step);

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

// The time that is left of many like jobs, from the pace since the first was under way.
class Pace {
 public:
  // "[#####.....] 50 of 100, about 3 min left". Those that are done at the first call were so
  // before.
  std::string bar(std::uint64_t done, std::uint64_t all);

 private:
  std::optional<std::uint64_t> done_before_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace kvet::report
