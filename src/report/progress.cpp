#include "report/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/style.h"

namespace kvet::report {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1b[K";

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress()
    : terminal_(is_terminal(STDERR_FILENO)), ticker_([this](const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        while (!wake_.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); })) draw();
      }) {}

Progress::~Progress() {
  ticker_.request_stop();
  ticker_.join();
  if (terminal_) std::fputs(kEraseLine, stderr);
}

void Progress::show(const std::string& step) {
  const std::lock_guard lock(mutex_);
  step_ = printable(step);
  next_line_ = Clock::now() + 3s;
}

void Progress::update(const std::string& step) {
  const std::lock_guard lock(mutex_);
  step_ = printable(step);
}

void Progress::draw() {
  if (step_.empty()) return;
  const auto now = Clock::now();
  const std::string line = fmt::format("kvet: {} s, {}", (now - start_) / 1s, step_);
  if (terminal_) {
    std::fputs((kEraseLine + line.substr(0, terminal_width() - 1)).c_str(), stderr);
  } else if (now >= next_line_) {
    std::fputs((line + "\n").c_str(), stderr);
    next_line_ = now + 30s;
  }
}

std::string Pace::bar(std::uint64_t done, std::uint64_t all) {
  constexpr std::uint64_t kWidth = 20;
  const auto now = std::chrono::steady_clock::now();
  if (!done_before_) {
    done_before_ = done;
    start_ = now;
  }
  const std::string filled(kWidth * done / std::max<std::uint64_t>(all, 1), '#');
  std::string text = fmt::format("[{:.<{}}] {} of {}", filled, kWidth, done, all);
  if (done == done_before_) return text;
  const double left = (now - start_) / 1.0s * static_cast<double>(all - done) /
                      static_cast<double>(done - *done_before_);
  if (left >= 7200) return fmt::format("{}, about {:.1f} h left", text, left / 3600);
  if (left >= 120) return fmt::format("{}, about {:.0f} min left", text, left / 60);
  return fmt::format("{}, about {:.0f} s left", text, left);
}

}  // namespace kvet::report
